/* Reads a node's metadata: the Python stack trace that made it, and the layers that it ran in. */
#include "loader/export/translator.h"
#include "vm/ir/source_lines.h"

/* Of a trace, counted from the innermost. */
enum { MOST_FRAMES = 12, LONGEST_TEXT = 1000 };

static const char frame_start[] = "File \"";

/* "" where it is missing. Metadata only serves messages, so none is ever an error. */
static const char *metadata(const json_object *node, const char *key) {
    json_object *text = tsvm_json_find(tsvm_json_find(node, "metadata"), key);
    return json_object_is_type(text, json_type_string) ? json_object_get_string(text) : "";
}

static tsvm_status *keep(tsvm_translator *t, const char *text, size_t length, const char **out) {
    return tsvm_arena_string(&t->program->arena, text,
                             length < LONGEST_TEXT ? length : LONGEST_TEXT, out);
}

static const char *skip_line(const char *text) {
    text += strcspn(text, "\n");
    return text + strspn(text, "\n \t");
}

static bool starts_frame(const char *line) {
    return strncmp(line, frame_start, strlen(frame_start)) == 0;
}

/* The first line at or after `line` that starts a frame, or the end. */
static const char *find_frame(const char *line) {
    while (*line && !starts_frame(line))
        line = skip_line(line);
    return line;
}

/* A frame is `File "path", line N, in f`, and then perhaps its source. */
static tsvm_status *add_frame(tsvm_translator *t, const char *frame, tsvm_site caller,
                              tsvm_site *out) {
    static const char before_number[] = "\", line ";
    const char *path = frame + strlen(frame_start), *source = skip_line(frame);
    const char *digit = path + strcspn(path, "\"\n");
    tsvm_source_line line = {0};
    TSVM_TRY(keep(t, path, (size_t)(digit - path), &line.file));
    TSVM_TRY(keep(t, source, starts_frame(source) ? 0 : strcspn(source, "\n"), &line.text));
    if (strncmp(digit, before_number, strlen(before_number)) == 0)
        for (digit += strlen(before_number);
             *digit >= '0' && *digit <= '9' && line.line < INT32_MAX; digit++)
            line.line = line.line * 10 + *digit - '0';
    return tsvm_program_add_line(t->program, line, (tsvm_site_entry){.caller = caller}, out);
}

/* Traces that start alike share the sites of those frames. */
static tsvm_status *translate_trace(tsvm_translator *t, const char *trace, tsvm_site *out) {
    trace += strspn(trace, "\n \t");
    size_t count = 0;
    for (const char *frame = find_frame(trace); *frame; frame = find_frame(skip_line(frame)))
        count++;
    for (trace = find_frame(trace); count > MOST_FRAMES; count--)
        trace = find_frame(skip_line(trace));
    *out = (tsvm_site)(uintptr_t)tsvm_map_get(&t->frames, trace, strlen(trace));
    for (const char *frame = *out ? "" : trace, *next; *frame; frame = next) {
        next = find_frame(skip_line(frame));
        tsvm_site known =
            (tsvm_site)(uintptr_t)tsvm_map_get(&t->frames, trace, (size_t)(next - trace));
        if (!known) {
            TSVM_TRY(add_frame(t, frame, *out, &known));
            TSVM_TRY(
                tsvm_map_put(&t->frames, trace, (size_t)(next - trace), (void *)(uintptr_t)known));
        }
        *out = known;
    }
    return NULL;
}

/* Takes `key,path,class` off a stack of layers, whose entries end at semicolons. A strict export
 * of an old release writes the path fc as L['self'].fc. */
static bool next_layer(const char **stack, tsvm_name *path, const char **class_name) {
    size_t length = strcspn(*stack, ";");
    const char *first = memchr(*stack, ',', length), *last = memrchr(*stack, ',', length);
    if (first == last)
        return false;
    *stack += length + ((*stack)[length] == ';');
    *path = (tsvm_name){first + 1, (size_t)(last - first - 1)};
    *class_name = last + 1;
    if (tsvm_name_starts(*path, "L[")) {
        const char *dot = memchr(path->bytes, '.', path->length);
        *path = tsvm_name_after(*path, dot ? (size_t)(dot + 1 - path->bytes) : path->length);
    }
    return true;
}

tsvm_status *tsvm_translate_site(tsvm_translator *t, const json_object *node, tsvm_site *out) {
    TSVM_TRY(translate_trace(t, metadata(node, "stack_trace"), out));
    const char *stack = metadata(node, "nn_module_stack"), *class_name;
    tsvm_name path = tsvm_name_of("");
    while (next_layer(&stack, &path, &class_name)) {
    }
    if (t->package->has_several) {
        const char *whole;
        TSVM_TRY(tsvm_scratch_text(t, &whole, "%s%s%.*s", t->name, path.length ? "." : "",
                                   TSVM_SHOW_NAME(path)));
        path = tsvm_name_of(whole);
    }
    if (path.length == 0)
        return NULL;
    tsvm_site_entry entry = *out ? t->program->sites.items[*out - 1] : (tsvm_site_entry){0};
    TSVM_TRY(keep(t, path.bytes, path.length, &entry.layer));
    return *out ? tsvm_program_add_site(t->program, entry, out)
                : tsvm_program_add_line(t->program, (tsvm_source_line){"", ""}, entry, out);
}

tsvm_status *tsvm_find_layer_classes(tsvm_translator *t, const json_object *graph) {
    const json_object *nodes = tsvm_json_find(graph, "nodes");
    for (size_t at = 0; at < tsvm_json_count(nodes); at++) {
        const char *stack = metadata(tsvm_json_item(nodes, at), "nn_module_stack"), *class_name;
        for (tsvm_name path; next_layer(&stack, &path, &class_name);)
            TSVM_TRY(tsvm_map_put(&t->layer_classes, path.bytes, path.length, (void *)class_name));
    }
    return NULL;
}
