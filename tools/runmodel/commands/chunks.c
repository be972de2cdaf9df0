/* Feeds a long input to a model that keeps state, a chunk at a time. */
#include "tools/runmodel/commands/chunks.h"

#include <stdlib.h>
#include <string.h>

/* Each chunk is new, since the model may keep it. `rows` holds all of `whole` in row-major order.
 */
static tsvm_status *cut(const tsvm_value *whole, const char *rows, size_t start, size_t length,
                        tsvm_value **out) {
    int64_t sizes[MOST_RANK];
    size_t rank = tsvm_value_rank(whole), width = tsvm_dtype_size(tsvm_value_dtype(whole));
    memcpy(sizes, tsvm_value_sizes(whole), rank * sizeof *sizes);
    size_t total = (size_t)sizes[rank - 1], taken = total - start < length ? total - start : length;
    sizes[rank - 1] = (int64_t)length;
    TRY(tsvm_value_new_tensor(tsvm_value_dtype(whole), sizes, rank, NULL, out));
    char *target = tsvm_value_data(*out);
    for (size_t row = 0; row < tsvm_value_count(whole) / total; row++)
        memcpy(target + row * length * width, rows + (row * total + start) * width, taken * width);
    return NULL;
}

typedef struct {
    tsvm_context *context;
    call *prepared;
    size_t length;
    chunk_visitor *visit;
    void *user;
} feeder;

static size_t last_size(const tsvm_value *tensor) {
    return (size_t)tsvm_value_sizes(tensor)[tsvm_value_rank(tensor) - 1];
}

static tsvm_status *feed_rows(const feeder *f, const tsvm_value *whole, char *rows) {
    TRY(tsvm_value_read(whole, tsvm_value_dtype(whole), rows, tsvm_value_count(whole)));
    tsvm_value **argument = &f->prepared->args.items[0];
    for (size_t start = 0, total = last_size(whole); start < total; start += f->length) {
        tsvm_value *result;
        tsvm_value_free(*argument);
        TRY(cut(whole, rows, start, f->length, argument));
        TRY(call_and_copy(f->context, f->prepared, &result));
        tsvm_status *status =
            f->visit(f->user, result, start + f->length > total ? start + f->length - total : 0);
        tsvm_value_free(result);
        TRY(status);
    }
    return NULL;
}

static tsvm_status *feed(const feeder *f, const tsvm_value *whole) {
    char *rows = calloc(tsvm_value_count(whole), tsvm_dtype_size(tsvm_value_dtype(whole)));
    tsvm_status *status = rows ? feed_rows(f, whole, rows) : out_of_memory();
    free(rows);
    return status;
}

static tsvm_status *feed_from_pipe(const feeder *f, tsvm_dtype dtype) {
    tsvm_status *status = NULL;
    for (bool more = true; more && !status;) {
        tsvm_value *frames, *cast = NULL;
        TRY(audio_read(f->prepared->audio.live, f->length, &frames));
        more = last_size(frames) > 0;
        status = conform_tensor(frames, dtype, &cast);
        if (!status && more)
            status = feed(f, cast);
        tsvm_value_free(cast);
        tsvm_value_free(frames);
    }
    return status;
}

tsvm_status *call_in_chunks(tsvm_context *context, call *prepared, size_t length,
                            chunk_visitor *visit, void *user) {
    tsvm_value *whole = prepared->args.count > 0 ? prepared->args.items[0] : NULL;
    bool live = prepared->audio.live;
    if (!is_tensor(whole) || tsvm_value_rank(whole) == 0 || (tsvm_value_count(whole) == 0 && !live))
        return failure(
            TSVM_ERR_TYPE,
            "--chunk cuts the first input, which must be a tensor with elements along a last dimension");
    prepared->args.items[0] = NULL;
    feeder f = {context, prepared, length, visit, user};
    tsvm_status *status = live ? feed_from_pipe(&f, tsvm_value_dtype(whole)) : feed(&f, whole);
    tsvm_value_free(whole);
    return status;
}

tsvm_status *gather_chunks(const values *results, tsvm_value **out) {
    bool alike = true;
    for (size_t i = 0; alike && i < results->count; i++)
        alike = is_tensor(results->items[i]) && same_layout(results->items[i], results->items[0]);
    return alike && tsvm_value_rank(results->items[0]) < MOST_RANK
               ? stack_tensors((const tsvm_value *const *)results->items, results->count, false,
                               out)
               : tsvm_value_new_list(results->items, results->count, out);
}
