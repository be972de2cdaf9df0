/* The inputs of `run --each`, and the names of their outputs. */
#include "tools/runmodel/commands/jobs.h"

#include <ctype.h>
#include <errno.h>

#include "tools/runmodel/commands/overwrite.h"
#include "tools/runmodel/inputs/folder.h"
#include "tools/runmodel/text.h"

void job_free(job *j) {
    if (!j)
        return;
    free(j->input.text);
    free(j->output);
    free(j->printed.bytes);
    tsvm_status_free(j->status);
    free(j);
}

void jobs_close(job_source *source) {
    for (size_t i = 0; i < source->listed.count; i++)
        job_free(source->listed.items[i]);
    free(source->listed.items);
    close_input(source->lines);
}

/* Puts `name`, without its extension, in place of the {} of -o. */
static tsvm_status *name_output(const request *asked, const char *name, job *j) {
    const char *pattern = asked->flags[FLAG_OUTPUT];
    if (!pattern)
        return NULL;
    const char *gap = strstr(pattern, "{}"), *dot = strrchr(name, '.');
    int length = (int)(dot && dot > basename(name) ? (size_t)(dot - name) : strlen(name));
    if (asprintf(&j->output, "%.*s%.*s%s", (int)(gap - pattern), pattern, length, name, gap + 2) >=
        0)
        return NULL;
    j->output = NULL;
    return out_of_memory();
}

typedef struct {
    job_source *source;
    const char *folder; /* that the paths are in, or NULL for operands */
} listing;

static tsvm_status *add_job(void *user, const char *text) {
    const listing *l = user;
    TRY(APPEND(&l->source->listed, calloc(1, sizeof(job))));
    job *j = l->source->listed.items[l->source->listed.count - 1];
    if (!j || !(j->input.text = strdup(text)))
        return out_of_memory();
    const char *name = l->folder ? text + strlen(l->folder) : basename(text);
    return name_output(l->source->asked, name + strspn(name, "/"), j);
}

static int by_output(const void *a, const void *b) {
    return strcmp((*(job *const *)a)->output, (*(job *const *)b)->output);
}

static tsvm_status *check_outputs_differ(const job_source *source) {
    size_t count = source->listed.count;
    job **sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return out_of_memory();
    memcpy(sorted, source->listed.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_output);
    tsvm_status *status = NULL;
    for (size_t i = 1; i < count && !status; i++)
        if (by_output(&sorted[i - 1], &sorted[i]) == 0)
            status = failure(ERR_USAGE, "%s and %s would both be saved as %s",
                             sorted[i - 1]->input.text, sorted[i]->input.text, sorted[i]->output);
    free(sorted);
    return status;
}

/* The files of folders count as operands here. */
static tsvm_status *check_nothing_is_lost(const job_source *source) {
    TRY(check_outputs_differ(source));
    request expanded = *source->asked;
    size_t count = source->listed.count;
    const char **outputs = calloc(2 * count + expanded.operand_count, sizeof *outputs);
    if (!outputs)
        return out_of_memory();
    expanded.operands =
        memcpy(outputs + count, expanded.operands, expanded.operand_count * sizeof *outputs);
    for (size_t i = 0; i < count; i++) {
        outputs[i] = source->listed.items[i]->output;
        expanded.operands[expanded.operand_count++] = source->listed.items[i]->input.text;
    }
    tsvm_status *status = check_outputs(&expanded, expanded.operand_count, outputs, count);
    free(outputs);
    return status;
}

/* Where the parameter takes plain text or numbers, an operand is never a folder or a file. */
static bool takes_files(const request *asked, const tsvm_method *method) {
    size_t parameter = 0;
    while (is_named(asked, method, parameter))
        parameter++;
    const tsvm_type *type = tsvm_method_type_of_parameter(method, parameter);
    return !is_type(type, TSVM_STRING) && !is_type(type, TSVM_INT) && !is_type(type, TSVM_FLOAT);
}

tsvm_status *jobs_open(const session *opened, job_source *out) {
    const request *asked = out->asked = opened->asked;
    const char *pattern = asked->flags[FLAG_OUTPUT];
    if (pattern && !strstr(pattern, "{}"))
        return failure(ERR_USAGE,
                       "with --each, -o needs {} for each input's name, as in out/{}.npy");
    const tsvm_method *method;
    TRY(tsvm_module_method(opened->module, asked->flags[FLAG_METHOD], &method));
    bool files = takes_files(asked, method);
    for (size_t i = 1, parameter; i < asked->operand_count; i++) {
        const char *text = asked->operands[i];
        if (!named_value(method, text, &parameter))
            TRY(files && is_folder(text) ? visit_folder(text, add_job, &(listing){out, text})
                                         : add_job(&(listing){out}, text));
    }
    const char *path = out->listed.count > 0 ? out->listed.items[0]->input.text : "-";
    if (out->listed.count > 1 || !(strcmp(path, "-") == 0 || names_json_lines(path)))
        return pattern ? check_nothing_is_lost(out) : NULL;
    if (out->listed.count == 0 && is_terminal(stdin))
        return failure(ERR_USAGE, "--each needs inputs that have no name, or - for JSON Lines");
    TRY(about(path, open_input(path, &out->lines)));
    while (out->listed.count > 0)
        job_free(out->listed.items[--out->listed.count]);
    return NULL;
}

/* Leaves the job's text NULL at the end. A line that is no text is that job's own failure. */
static tsvm_status *read_line(job_source *source, job *j) {
    char *line = NULL;
    size_t capacity = 0;
    tsvm_status *status = NULL;
    for (ssize_t size;
         !status && !j->input.text && (size = getline(&line, &capacity, source->lines)) > 0;) {
        buffer content = {line, (size_t)size};
        j->input.line = ++source->taken;
        if (source->taken == 1 &&
            (starts_with(content, "\xFF\xFE") || starts_with(content, "\xFE\xFF")))
            status = failure(TSVM_ERR_FORMAT, "the lines are in UTF-16; save them as UTF-8");
        while (content.size > 0 && isspace((unsigned char)line[content.size - 1]))
            content.size--;
        if (!status && content.size > 0)
            j->status = decode_text(content, &j->input.text);
    }
    free(line);
    if (status || j->input.text || feof(source->lines))
        return status;
    const char *reason = strerror(errno);
    TRY(check_interrupt());
    return failure(TSVM_ERR_IO, "cannot read the lines: %s", reason);
}

tsvm_status *jobs_take(job_source *source, job **out) {
    *out = NULL;
    if (!source->lines) {
        if (source->taken < source->listed.count) {
            *out = source->listed.items[source->taken];
            source->listed.items[source->taken++] = NULL;
        }
        return NULL;
    }
    job *j = *out = calloc(1, sizeof *j);
    TRY(j ? read_line(source, j) : out_of_memory());
    if (!j->input.text) {
        job_free(j);
        *out = NULL;
        return NULL;
    }
    char number[24];
    snprintf(number, sizeof number, "%zu", j->input.line);
    TRY(name_output(source->asked, number, j));
    if (source->lines == stdin)
        TRY(check_outputs(&(request){.operands = (const char *[]){"-"}}, 1,
                          (const char *[]){j->output}, 1));
    return check_outputs(source->asked, source->asked->operand_count, (const char *[]){j->output},
                         1);
}
