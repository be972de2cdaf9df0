/* Reads X.py.debug_pkl. Its entries are (offset, (source, start, end), tag), sorted by offset, and
 * a source is (text, file name, first line). In the newer form, the entries come after a table of
 * strings: the file name is a position in that, and the text a list of positions. */
#include "loader/script/source_map.h"

#include "loader/script/syntax/source.h"
#include "serialize/unpickle.h"

typedef struct {
    tsvm_source_map base;
    tsvm_zip *zip;
    /* Each file's record, once it has been read. The first thread to store one wins. */
    _Atomic(tsvm_list *) records[];
} debug_map;

/* Item `at` of a list or a tuple, or None where there is none. */
static tsvm_value item(tsvm_value sequence, int64_t at) {
    bool present = (sequence.kind == TSVM_TUPLE || sequence.kind == TSVM_LIST) && at >= 0 &&
                   (uint64_t)at < sequence.list->count;
    return present ? sequence.list->items[at] : tsvm_none();
}

static int64_t int_of(tsvm_value value) {
    return value.kind == TSVM_INT ? value.i : -1;
}

static tsvm_status *read_record(const debug_map *map, uint32_t file, tsvm_value *out) {
    tsvm_text name = {0};
    tsvm_storage *storage = NULL;
    tsvm_text_printf(&name, "%s.debug_pkl", tsvm_zip_name(map->zip, file));
    tsvm_status *status = tsvm_text_check(&name);
    if (!status)
        status = tsvm_zip_read(map->zip, name.bytes, &storage);
    tsvm_text_free(&name);
    TSVM_TRY(status);
    status = tsvm_unpickle_plain(storage->data, storage->bytes, out);
    tsvm_ref_release(&storage->ref);
    return status;
}

/* An empty tuple stands for a record that is missing or damaged, so that it is tried only once. */
static tsvm_list *load_record(const debug_map *map, uint32_t file) {
    tsvm_value record;
    tsvm_status *status = read_record(map, file, &record);
    if (!status && (record.kind == TSVM_TUPLE || record.kind == TSVM_LIST))
        return record.list;
    if (!status)
        tsvm_release(record);
    if (!status || !tsvm_status_is_fatal(status)) {
        tsvm_status_free(status);
        status = tsvm_tuple_new(0, &record);
    }
    tsvm_list *empty = status ? NULL : record.list;
    tsvm_status_free(status);
    return empty;
}

static tsvm_value record_of(debug_map *map, uint32_t file) {
    tsvm_list *known = atomic_load(&map->records[file]);
    if (!known) {
        /* It outlives the call that wanted it, and so must not count as that context's memory. */
        tsvm_heap *heap = tsvm_heap_enter(NULL);
        tsvm_list *loaded = load_record(map, file);
        tsvm_heap_enter(heap);
        if (!loaded)
            return tsvm_none();
        if (atomic_compare_exchange_strong(&map->records[file], &known, loaded))
            known = loaded;
        else
            tsvm_ref_release(&loaded->ref);
    }
    return tsvm_of_ref(&known->ref);
}

/* The (source, start, end) of the last entry at or before `offset`. */
static tsvm_value find_range(tsvm_value entries, uint32_t offset) {
    int64_t low = 0, high = item(entries, 0).kind == TSVM_NONE ? 0 : (int64_t)entries.list->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (int_of(item(item(entries, middle), 0)) <= (int64_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    return item(item(entries, low - 1), 1);
}

static tsvm_name text_of(tsvm_value value, tsvm_value strings) {
    if (value.kind == TSVM_INT)
        value = item(strings, value.i);
    if (value.kind != TSVM_STRING)
        return tsvm_name_of("");
    return (tsvm_name){value.string->bytes, value.string->length};
}

/* Takes the first line off `text`, and returns it without its indentation or its end. */
static tsvm_name take_line(tsvm_name *text) {
    const char *newline = memchr(text->bytes, '\n', text->length);
    tsvm_name line = {text->bytes, newline ? (size_t)(newline - text->bytes) : text->length};
    *text = tsvm_name_after(*text, line.length + (newline != NULL));
    while (line.length && (line.bytes[0] == ' ' || line.bytes[0] == '\t'))
        line = tsvm_name_after(line, 1);
    if (line.length && line.bytes[line.length - 1] == '\r')
        line.length--;
    return line;
}

/* Reads "path(12): function", and gives the line's number, or 0 for any other text. */
static int64_t read_frame(tsvm_name frame, tsvm_name *path) {
    const char *end = memmem(frame.bytes, frame.length, "): ", 3);
    const char *open = end ? memrchr(frame.bytes, '(', (size_t)(end - frame.bytes)) : NULL;
    int64_t line = 0;
    if (!open || end - open > 10)
        return 0;
    for (const char *digit = open + 1; digit < end; digit++) {
        if (*digit < '0' || *digit > '9')
            return 0;
        line = line * 10 + *digit - '0';
    }
    *path = (tsvm_name){frame.bytes, (size_t)(open - frame.bytes)};
    return line;
}

static bool is_in_pytorch(tsvm_name path) {
    static const char *const folders[] = {"-packages/torch/", "-packages\\torch\\"};
    for (size_t at = 0; at < TSVM_COUNT_OF(folders); at++)
        if (memmem(path.bytes, path.length, folders[at], strlen(folders[at])))
            return true;
    return false;
}

/* Traced code has a stack for its text, innermost frame first. This finds the author's innermost,
 * or else PyTorch's; 0 where the text is no stack. */
static int64_t find_frame(tsvm_name stack, tsvm_name *path) {
    int64_t innermost = read_frame(take_line(&stack), path);
    while (innermost && is_in_pytorch(*path) && stack.length) {
        tsvm_name outer;
        int64_t line = read_frame(take_line(&stack), &outer);
        if (line && !is_in_pytorch(outer)) {
            *path = outer;
            return line;
        }
    }
    return innermost;
}

static int64_t find_line(tsvm_name text, int64_t start, int64_t line, tsvm_text *line_text) {
    const char *target = text.bytes + start;
    tsvm_name shown = take_line(&text);
    for (; text.length && text.bytes <= target; line++)
        shown = take_line(&text);
    tsvm_text_add(line_text, shown.bytes, shown.length);
    return line;
}

static void join_text(tsvm_value pieces, tsvm_value strings, tsvm_text *out) {
    enum { LONGEST = 1 << 24 }; /* a damaged record could repeat one long string many times */
    tsvm_name piece = text_of(pieces, tsvm_none());
    tsvm_text_add(out, piece.bytes, piece.length);
    for (int64_t at = 0; item(pieces, at).kind == TSVM_INT && out->length < LONGEST; at++) {
        piece = text_of(item(pieces, at), strings);
        tsvm_text_add(out, piece.bytes, piece.length);
    }
}

static int64_t locate(const tsvm_source_map *base, uint32_t file, uint32_t offset,
                      tsvm_text *file_name, tsvm_text *line_text) {
    debug_map *map = (debug_map *)base;
    if (file >= tsvm_zip_count(map->zip))
        return 0;
    tsvm_value entries = record_of(map, file), strings = tsvm_none();
    if (item(entries, 0).kind == TSVM_STRING) {
        strings = item(entries, 1);
        entries = item(entries, 2);
    }
    tsvm_value range = find_range(entries, offset), source = item(range, 0);
    tsvm_name path = text_of(item(source, 1), strings);
    int64_t start = int_of(item(range, 1)), first_line = int_of(item(source, 2)), line = 0;

    tsvm_text joined = {0};
    join_text(item(source, 0), strings, &joined);
    tsvm_name text = {tsvm_text_string(&joined), joined.length};
    if (start == 0)
        line = find_frame(text, &path);
    bool known = path.length && !tsvm_name_is(path, "<string>");
    if (!line && known && start >= 0 && (size_t)start < text.length && first_line >= 0 &&
        first_line < INT32_MAX)
        line = find_line(text, start, first_line, line_text);
    if (line)
        tsvm_text_add(file_name, path.bytes, path.length);
    tsvm_text_free(&joined);
    return line;
}

static void free_map(tsvm_source_map *base) {
    debug_map *map = (debug_map *)base;
    for (size_t file = 0; file < tsvm_zip_count(map->zip); file++) {
        tsvm_list *record = atomic_load(&map->records[file]);
        if (record)
            tsvm_ref_release(&record->ref);
    }
    tsvm_zip_release(map->zip);
    tsvm_free(map);
}

tsvm_status *tsvm_debug_map_new(tsvm_zip *zip, tsvm_source_map **out) {
    debug_map *map;
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *map + tsvm_zip_count(zip) * sizeof *map->records, &map));
    map->base = (tsvm_source_map){.locate = locate, .free = free_map};
    map->zip = zip;
    tsvm_zip_retain(zip);
    *out = &map->base;
    return NULL;
}
