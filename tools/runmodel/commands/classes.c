/* Reads a result's first tensor as the scores of classes. */
#include "tools/runmodel/commands/classes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/text.h"
#include "tools/runmodel/values.h"

static char *trim_end(char *text) {
    for (size_t end = strlen(text); end > 0 && strchr(" \t\n", text[end - 1]); end--)
        text[end - 1] = 0;
    return text;
}

static tsvm_status *split_lines(char *text, tsvm_value **out) {
    if (!*trim_end(text))
        return failure(TSVM_ERR_FORMAT, "the file is empty");
    values lines = {0};
    tsvm_status *status = NULL;
    for (char *line; !status && (line = strsep(&text, "\n"));)
        status = values_add_text(&lines, trim_end(line));
    return values_to_list(status, &lines, out);
}

static tsvm_status *parse_labels(buffer content, const char *name, tsvm_value **out) {
    char *text;
    const char *dot = strrchr(name, '.');
    tsvm_status *status = decode_text(content, &text);
    if (!status && !is_utf8(text))
        status = failure(TSVM_ERR_FORMAT, "the text is not UTF-8; save it as that");
    if (!status)
        status =
            dot && strcasecmp(dot, ".json") == 0 ? json_decode(text, out) : split_lines(text, out);
    free(text);
    bool sound = !status && is_sequence(*out);
    for (size_t i = 0; sound && i < tsvm_value_count(*out); i++)
        sound = tsvm_value_kind(tsvm_value_item(*out, i)) == TSVM_STRING;
    return status || sound ? status : failure(TSVM_ERR_FORMAT, "expected a list of strings");
}

/* From a file, or else from the model's extra file of that name. */
static tsvm_status *load_labels(const tsvm_module *module, const char *name, tsvm_value **out) {
    buffer content;
    for (size_t i = 0; i < tsvm_module_extra_file_count(module) && access(name, F_OK) != 0; i++) {
        if (strcmp(name, tsvm_module_extra_file_name(module, i)) == 0) {
            const char *bytes;
            TRY(tsvm_module_extra_file(module, name, &bytes, &content.size));
            return parse_labels((buffer){(void *)bytes, content.size}, name, out);
        }
    }
    tsvm_status *status = read_file(name, &content);
    if (!status)
        status = parse_labels(content, name, out);
    free(content.bytes);
    return status;
}

tsvm_status *ranking_from_flags(const session *opened, ranking *out) {
    const char *labels = opened->asked->flags[FLAG_LABELS];
    *out = (ranking){.softmax = opened->asked->flags[FLAG_SOFTMAX]};
    out->top = labels || out->softmax ? 5 : 0;
    TRY(request_count(opened->asked, FLAG_TOP, INT32_MAX, &out->top));
    return labels ? about(labels, load_labels(opened->module, labels, &out->labels)) : NULL;
}

typedef struct {
    double score;
    size_t index;
} entry;

/* As in PyTorch, NaN is above every number. */
static bool beats(double score, double other) {
    return score > other || (isnan(score) && !isnan(other));
}

static int best_first(const void *a, const void *b) {
    const entry *x = a, *y = b;
    return beats(x->score, y->score)   ? -1
           : beats(y->score, x->score) ? 1
                                       : (x->index > y->index) - (x->index < y->index);
}

static void rank_row(const elements *all, size_t start, entry *row, size_t classes, bool softmax) {
    for (size_t i = 0; i < classes; i++)
        row[i] = (entry){real_element(all, start + i), i};
    qsort(row, classes, sizeof *row, best_first);
    double best = row[0].score, sum = 0;
    for (size_t i = 0; softmax && i < classes; i++)
        sum += row[i].score = exp(row[i].score - best);
    for (size_t i = 0; softmax && i < classes; i++)
        row[i].score /= sum;
}

static const char *label_of(const ranking *how, entry e) {
    return as_text(tsvm_value_item(how->labels, e.index));
}

/* The best entries of each row, one row after another. */
typedef struct {
    entry *entries;
    size_t rows, width;
} podium;

static tsvm_status *rank_rows(const ranking *how, const elements *all, size_t classes,
                              podium *out) {
    *out = (podium){NULL, all->count / classes, how->top < classes ? how->top : classes};
    /* A row is sorted whole where it belongs, and the next one takes the place of its losers. */
    out->entries = calloc(out->rows * out->width + classes, sizeof *out->entries);
    for (size_t i = 0; out->entries && i < out->rows; i++)
        rank_row(all, i * classes, out->entries + i * out->width, classes, how->softmax);
    return out->entries ? NULL : out_of_memory();
}

static tsvm_status *find_scores(const tsvm_value *result, size_t least_rank,
                                const tsvm_value **out) {
    TRY(first_tensor(result, out));
    tsvm_dtype dtype = tsvm_value_dtype(*out);
    if (tsvm_value_rank(*out) >= least_rank && tsvm_value_count(*out) > 0 &&
        widened(dtype) != TSVM_COMPLEX128)
        return NULL;
    return failure(TSVM_ERR_SHAPE, "expected real scores of rank %zu or more, but got %s%s",
                   least_rank, tsvm_dtype_name(dtype), show_sizes(*out).text);
}

static tsvm_status *rank_result(const ranking *how, const tsvm_value *result, podium *out) {
    const tsvm_value *scores;
    TRY(find_scores(result, 1, &scores));
    size_t classes = (size_t)tsvm_value_sizes(scores)[tsvm_value_rank(scores) - 1];
    if (how->labels && tsvm_value_count(how->labels) != classes)
        return failure(TSVM_ERR_SHAPE, "the result %s has %zu classes, but there are %zu labels",
                       show_sizes(scores).text, classes, tsvm_value_count(how->labels));
    elements all;
    tsvm_status *status = read_elements(scores, &all);
    if (!status)
        status = rank_rows(how, &all, classes, out);
    free(all.data);
    return status;
}

tsvm_status *print_ranking(FILE *stream, const ranking *how, const tsvm_value *result) {
    podium best = {0};
    TRY(rank_result(how, result, &best));
    for (size_t i = 0; i < best.rows * best.width; i++) {
        entry e = best.entries[i];
        if (best.rows > 1 && i % best.width == 0)
            fprintf(stream, "row %zu:\n", i / best.width);
        fprintf(stream, "%10.4f  %5zu%s", e.score, e.index, how->labels ? "  " : "");
        print_name(stream, how->labels ? label_of(how, e) : "", 0);
        fputc('\n', stream);
    }
    free(best.entries);
    return NULL;
}

void add_ranking(document *d, const ranking *how, const tsvm_value *result) {
    podium best = {0};
    json_object *rows = add_array(d, d->root, "top"), *row = NULL;
    if (d->status || (d->status = rank_result(how, result, &best)))
        return;
    for (size_t i = 0; i < best.rows * best.width; i++) {
        row = i % best.width == 0 ? add_array(d, rows, NULL) : row;
        json_object *object = add_object(d, row, NULL);
        add_int(d, object, "index", (int64_t)best.entries[i].index);
        add_float(d, object, "score", best.entries[i].score);
        if (how->labels)
            add_text(d, object, "label", label_of(how, best.entries[i]));
    }
    free(best.entries);
}

tsvm_status *best_classes(const tsvm_value *result, tsvm_value **out) {
    const tsvm_value *scores;
    TRY(find_scores(result, 3, &scores));
    int64_t sizes[MOST_RANK];
    size_t rank = tsvm_value_rank(scores);
    memcpy(sizes, tsvm_value_sizes(scores), rank * sizeof *sizes);
    size_t classes = (size_t)sizes[rank - 3], pixels = (size_t)(sizes[rank - 2] * sizes[rank - 1]);
    sizes[rank - 3] = 1;
    TRY(tsvm_value_new_tensor(TSVM_INT64, sizes, rank, NULL, out));
    int64_t *best = tsvm_value_data(*out);
    elements all;
    tsvm_status *status = read_elements(scores, &all);
    for (size_t i = 0; !status && i < all.count / classes; i++) {
        size_t start = i / pixels * classes * pixels + i % pixels;
        for (size_t c = 1; c < classes; c++)
            if (beats(real_element(&all, start + c * pixels),
                      real_element(&all, start + (size_t)best[i] * pixels)))
                best[i] = (int64_t)c;
    }
    free(all.data);
    return drop_on_failure(status, out);
}
