/* Indexing, sorting and searching, as composites use them. */
#include "ops/tensor/indexing.h"

#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

tsvm_status *tsvm_one_number(tsvm_op_call *call, tsvm_dtype dtype, tsvm_value number,
                             tsvm_tensor **out) {
    return tsvm_full(call, dtype, 0, (int64_t[]){1}, number, out);
}

tsvm_status *tsvm_arg_as_tensor(tsvm_op_call *call, int at, const tsvm_tensor *other,
                                tsvm_tensor **out) {
    tsvm_value value = call->args[at];
    if (value.kind == TSVM_TENSOR) {
        *out = value.tensor;
        return NULL;
    }
    tsvm_dtype dtype = tsvm_result_dtype((tsvm_value[]){tsvm_of_tensor(other), value}, 2);
    return tsvm_one_number(call, tsvm_dtype_is_integer(dtype) ? TSVM_INT64 : dtype, value, out);
}

tsvm_status *tsvm_laid_out_like(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *like,
                                tsvm_tensor **out) {
    if (!memcmp(x->stride, like->stride, x->rank * sizeof *x->stride)) {
        *out = (tsvm_tensor *)x;
        return NULL;
    }
    TSVM_TRY(tsvm_empty_like(call, like, x->dtype, out));
    return tsvm_copy_into(call, *out, x);
}

tsvm_status *tsvm_where(tsvm_op_call *call, const tsvm_tensor *condition, tsvm_value yes,
                        tsvm_value no, tsvm_tensor **out) {
    tsvm_value operands[] = {tsvm_of_tensor(condition), yes, no};
    return tsvm_elementwise(call, TSVM_MAP_WHERE, operands, 3, out);
}

/* A contiguous tensor of a dtype that sort and search take, with the order that `x` has. */
static tsvm_status *comparable(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    if (tsvm_dtype_is_complex(x->dtype))
        return tsvm_error(TSVM_ERR_TYPE, "expected numbers that have an order, but got %s",
                          tsvm_show_tensor(x).text);
    TSVM_TRY(tsvm_detached(call, x, out));
    return tsvm_contiguous_as(call, *out, tsvm_compute_dtype(x->dtype), out);
}

tsvm_status *tsvm_index_as_vector(tsvm_op_call *call, const tsvm_tensor *x,
                                  const tsvm_tensor *index, tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_rank(index, "index", 0, 1));
    *out = (tsvm_tensor *)index;
    if (index->rank == 0 && x->rank > 0)
        return tsvm_unsqueeze(call, index, 0, out);
    if (index->rank == 1 && x->rank == 0)
        return tsvm_squeeze(call, index, 0, out);
    return NULL;
}

tsvm_status *tsvm_index_select(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                               const tsvm_tensor *index, tsvm_tensor **out) {
    int at;
    tsvm_tensor *vector;
    tsvm_pairs selection;
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank, &at));
    TSVM_TRY(tsvm_index_as_vector(call, x, index, &vector));
    if (x->rank == 0 && vector->rank > 0)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected one index into a tensor with no dimensions, but got %" PRId64,
                          vector->size[0]);
    TSVM_TRY(tsvm_select_slices(call, x, at, vector, TSVM_FROM_START, &selection));
    return tsvm_gather_new(call, &selection, out);
}

tsvm_status *tsvm_gather_along(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                               const tsvm_tensor *index, tsvm_tensor **out) {
    int at;
    tsvm_pairs selection;
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank, &at));
    TSVM_TRY(tsvm_select_elements(call, x, at, index, TSVM_FROM_START, &selection));
    return tsvm_gather_new(call, &selection, out);
}

tsvm_status *tsvm_take(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *index,
                       tsvm_tensor **out) {
    tsvm_tensor *run;
    tsvm_pairs selection;
    TSVM_TRY(tsvm_expect_dtype(index, "index", TSVM_INT64));
    TSVM_TRY(tsvm_contiguous(call, x, &run));
    TSVM_TRY(tsvm_select_slices(call, run, -1, index, TSVM_FROM_EITHER_END, &selection));
    return tsvm_gather_new(call, &selection, out);
}

tsvm_status *tsvm_expect_source_covers(const tsvm_tensor *source, const tsvm_tensor *index) {
    bool covers = tsvm_max(source->rank, 1) == tsvm_max(index->rank, 1);
    for (int d = 0; covers && d < tsvm_max(index->rank, 1); d++)
        covers = tsvm_size_along(index, d) <= tsvm_size_along(source, d);
    if (!covers && tsvm_numel(index) > 0)
        return tsvm_error(TSVM_ERR_SHAPE, "expected a source of at least %s, but got %s",
                          tsvm_show_sizes(index).text, tsvm_show_sizes(source).text);
    return NULL;
}

tsvm_status *tsvm_scatter_along(tsvm_op_call *call, const tsvm_tensor *target, int64_t dim,
                                const tsvm_tensor *index, const tsvm_tensor *source, bool add) {
    tsvm_combine combine = add ? TSVM_COMBINE_ADD : TSVM_COMBINE_ASSIGN;
    tsvm_dtype dtype = tsvm_combining_dtype(target->dtype, combine);
    int at;
    tsvm_tensor *table, *plain;
    tsvm_pairs selection;
    TSVM_TRY(tsvm_wrap_dim(dim, target->rank, &at));
    TSVM_TRY(tsvm_expect_source_covers(source, index));
    TSVM_TRY(tsvm_cast(call, target, dtype, &table));
    TSVM_TRY(tsvm_cast(call, source, dtype, &plain));
    TSVM_TRY(tsvm_select_elements(call, table, at, index, TSVM_FROM_START, &selection));
    TSVM_TRY(tsvm_scatter_from(call, &selection, plain, combine));
    return table == target ? NULL : tsvm_copy_into(call, target, table);
}

tsvm_status *tsvm_compact_into(tsvm_op_call *call, const tsvm_tensor *mask,
                               const tsvm_tensor *out) {
    tsvm_compact job = {.mask = tsvm_data(mask),
                        .out = tsvm_data(out),
                        .count = tsvm_numel(mask),
                        .capacity = out->size[1],
                        .rank = mask->rank};
    memcpy(job.size, mask->size, sizeof job.size);
    return job.count && tsvm_numel(out) ? tsvm_run_compact(call, &job) : NULL;
}

tsvm_status *tsvm_nonzero_columns(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_tensor *mask, *sum;
    tsvm_value count;
    TSVM_TRY(tsvm_contiguous_as(call, x, TSVM_BOOL8, &mask));
    TSVM_TRY(tsvm_sum(call, mask, TSVM_ALL_DIMS, false, &sum));
    TSVM_TRY(tsvm_item(call, sum, &count));
    TSVM_TRY(tsvm_zeros(call, TSVM_INT64, 2, (int64_t[]){mask->rank, count.i}, out));
    return tsvm_compact_into(call, mask, *out);
}

tsvm_status *tsvm_nonzero_positions(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    TSVM_TRY(tsvm_flatten(call, x, 0, -1, out));
    TSVM_TRY(tsvm_nonzero_columns(call, *out, out));
    return tsvm_select(call, *out, 0, 0, out);
}

tsvm_status *tsvm_tally(tsvm_op_call *call, const tsvm_tensor *bins, const tsvm_tensor *index,
                        const tsvm_tensor *weights) {
    tsvm_tensor *source;
    tsvm_pairs selection;
    TSVM_TRY(weights ? tsvm_cast(call, weights, bins->dtype, &source)
                     : tsvm_one_number(call, bins->dtype, tsvm_of_int(1), &source));
    TSVM_TRY(tsvm_select_slices(call, bins, 0, index, TSVM_FROM_START, &selection));
    return tsvm_scatter_from(call, &selection, source, TSVM_COMBINE_ADD);
}

tsvm_status *tsvm_search_sorted(tsvm_op_call *call, const tsvm_tensor *sorted,
                                const tsvm_tensor *values, bool right, tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_rank(sorted, "the sorted sequence", 1, TSVM_MAX_RANK));
    int last = sorted->rank - 1;
    if (last > 0 && (values->rank != sorted->rank ||
                     memcmp(values->size, sorted->size, last * sizeof *sorted->size) != 0))
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected values with a row for each of the sorted %s, but got %s",
                          tsvm_show_sizes(sorted).text, tsvm_show_sizes(values).text);
    tsvm_value both[] = {tsvm_of_tensor(sorted), tsvm_of_tensor(values)};
    tsvm_dtype dtype = tsvm_result_dtype(both, 2);
    for (int i = 0; i < 2; i++) {
        TSVM_TRY(tsvm_cast(call, both[i].tensor, dtype, &both[i].tensor));
        TSVM_TRY(comparable(call, both[i].tensor, &both[i].tensor));
    }
    TSVM_TRY(tsvm_empty(call, TSVM_INT64, values->rank, values->size, out));
    int64_t total = tsvm_numel(values), count = last > 0 ? values->size[last] : total;
    if (total == 0)
        return NULL;
    return tsvm_run_search(call, &(tsvm_search){.dtype = both[0].tensor->dtype,
                                                .right = right,
                                                .sorted = tsvm_data(both[0].tensor),
                                                .values = tsvm_data(both[1].tensor),
                                                .out = tsvm_data(*out),
                                                .rows = total / count,
                                                .length = sorted->size[last],
                                                .count = count});
}

static tsvm_status *order_along(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t kept,
                                bool descending, bool only_last, tsvm_tensor **out) {
    int at, last = tsvm_max(x->rank - 1, 0);
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank, &at));
    tsvm_tensor *rows = (tsvm_tensor *)x;
    if (at != last)
        TSVM_TRY(tsvm_transpose(call, x, at, last, &rows));
    TSVM_TRY(comparable(call, rows, &rows));
    int64_t size[TSVM_MAX_RANK];
    memcpy(size, rows->size, sizeof size);
    size[last] = kept;
    TSVM_TRY(tsvm_empty(call, TSVM_INT64, rows->rank, size, out));
    if (tsvm_numel(*out) > 0) {
        tsvm_sort job = {.dtype = rows->dtype,
                         .descending = descending,
                         .only_last = only_last,
                         .values = tsvm_data(rows),
                         .order = tsvm_data(*out),
                         .length = tsvm_size_along(rows, last),
                         .kept = x->rank ? kept : 1};
        job.rows = tsvm_numel(rows) / job.length;
        TSVM_TRY(tsvm_run_sort(call, &job));
    }
    return at == last ? NULL : tsvm_transpose(call, *out, at, last, out);
}

tsvm_status *tsvm_order_along(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t kept,
                              bool descending, tsvm_tensor **out) {
    return order_along(call, x, dim, kept, descending, false, out);
}

tsvm_status *tsvm_position_of_rank(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                                   int64_t rank, tsvm_tensor **out) {
    TSVM_TRY(order_along(call, x, dim, rank + 1, false, true, out));
    return x->rank > 0 ? tsvm_narrow(call, *out, dim, rank, 1, out) : NULL;
}

tsvm_status *tsvm_length_along(const tsvm_tensor *x, int64_t dim, int64_t *length) {
    int at;
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank, &at));
    *length = tsvm_size_along(x, at);
    return NULL;
}

tsvm_status *tsvm_sort_along(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, bool descending,
                             tsvm_tensor **values, tsvm_tensor **indices) {
    int64_t length;
    TSVM_TRY(tsvm_length_along(x, dim, &length));
    TSVM_TRY(tsvm_order_along(call, x, dim, length, descending, indices));
    return values ? tsvm_gather_along(call, x, dim, *indices, values) : NULL;
}
