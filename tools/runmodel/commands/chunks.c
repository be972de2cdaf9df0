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

static tsvm_status *feed(tsvm_context *context, call *prepared, const tsvm_value *whole, char *rows,
                         size_t length, values *results) {
    TRY(tsvm_value_read(whole, tsvm_value_dtype(whole), rows, tsvm_value_count(whole)));
    size_t total = (size_t)tsvm_value_sizes(whole)[tsvm_value_rank(whole) - 1];
    for (size_t start = 0; start < total; start += length) {
        tsvm_value *result;
        tsvm_value_free(prepared->args.items[0]);
        TRY(cut(whole, rows, start, length, &prepared->args.items[0]));
        TRY(call_and_copy(context, prepared, &result));
        TRY(values_add(results, result));
    }
    return NULL;
}

static bool can_stack(const values *results) {
    for (size_t i = 0; i < results->count; i++)
        if (!is_tensor(results->items[i]) || !same_layout(results->items[i], results->items[0]))
            return false;
    return tsvm_value_rank(results->items[0]) < MOST_RANK;
}

static tsvm_status *stack(const values *results, tsvm_value **out) {
    const tsvm_value *first = results->items[0];
    tsvm_dtype dtype = tsvm_value_dtype(first);
    int64_t sizes[MOST_RANK] = {(int64_t)results->count};
    for (size_t d = 0; d < tsvm_value_rank(first); d++)
        sizes[d + 1] = tsvm_value_sizes(first)[d];
    TRY(tsvm_value_new_tensor(dtype, sizes, tsvm_value_rank(first) + 1, NULL, out));
    size_t count = tsvm_value_count(first);
    tsvm_status *status = NULL;
    for (size_t i = 0; i < results->count && !status; i++)
        status = tsvm_value_read(results->items[i], dtype,
                                 (char *)tsvm_value_data(*out) + i * count * tsvm_dtype_size(dtype),
                                 count);
    return drop_on_failure(status, out);
}

tsvm_status *call_in_chunks(tsvm_context *context, call *prepared, size_t length,
                            tsvm_value **out) {
    tsvm_value *whole = prepared->args.count > 0 ? prepared->args.items[0] : NULL;
    if (!is_tensor(whole) || tsvm_value_rank(whole) == 0 || tsvm_value_count(whole) == 0)
        return failure(
            TSVM_ERR_TYPE,
            "--chunk cuts the first input, which must be a tensor with elements along a last dimension");
    prepared->args.items[0] = NULL;
    values results = {0};
    char *rows = calloc(tsvm_value_count(whole), tsvm_dtype_size(tsvm_value_dtype(whole)));
    tsvm_status *status =
        rows ? feed(context, prepared, whole, rows, length, &results) : out_of_memory();
    free(rows);
    tsvm_value_free(whole);
    if (status || !can_stack(&results))
        return values_to_list(status, &results, out);
    status = stack(&results, out);
    values_free(&results);
    return status;
}
