/* Turns indices into a selection, and gathers from it or scatters to it. */
#include "ops/tensor/gather.h"

#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"

#include <math.h>

tsvm_status *tsvm_add_selection_dim(tsvm_pairs *selection, int64_t size, int64_t table,
                                    int64_t offsets) {
    if (selection->rank == TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "a tensor may have at most %d dimensions", TSVM_MAX_RANK);
    selection->dim[selection->rank++] =
        (tsvm_pair_dim){.size = size, .table = table, .offsets = offsets};
    return NULL;
}

tsvm_status *tsvm_expect_index_dtype(const tsvm_tensor *index) {
    if (index->dtype != TSVM_INT64 && index->dtype != TSVM_INT32)
        return tsvm_error(TSVM_ERR_TYPE, "expected indices of int64 or int32, but got %s",
                          tsvm_show_tensor(index).text);
    return NULL;
}

/* An index that was expanded, as that of a gather of whole rows is, needs only one check a row. */
static tsvm_status *without_repeats(tsvm_op_call *call, const tsvm_tensor *index,
                                    tsvm_tensor **out) {
    *out = (tsvm_tensor *)index;
    for (int d = 0; d < index->rank; d++)
        if (index->stride[d] == 0 && index->size[d] > 1)
            TSVM_TRY(tsvm_narrow(call, *out, d, 0, 1, out));
    return NULL;
}

tsvm_status *tsvm_offsets_along(tsvm_op_call *call, const tsvm_tensor *x, int dim,
                                const tsvm_tensor *index, tsvm_index_rule rule, tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_index_dtype(index));
    tsvm_tensor *plain;
    TSVM_TRY(without_repeats(call, index, &plain));
    TSVM_TRY(tsvm_contiguous_as(call, plain, TSVM_INT64, &plain));
    TSVM_TRY(tsvm_empty(call, TSVM_INT64, plain->rank, plain->size, out));
    tsvm_locate job = {
        .index = tsvm_data(plain),
        .offsets = tsvm_data(*out),
        .count = tsvm_numel(plain),
        .stride = dim < 0 || x->rank == 0 ? 1 : x->stride[dim],
        .range = {.size = dim < 0 ? tsvm_numel(x) : tsvm_size_along(x, dim),
                  .dim = dim,
                  .from_end = rule == TSVM_FROM_EITHER_END,
                  .index_rank = plain->rank},
    };
    memcpy(job.range.index_size, plain->size, sizeof plain->size);
    return job.count ? tsvm_run_locate(call, &job) : NULL;
}

tsvm_status *tsvm_select_slices(tsvm_op_call *call, const tsvm_tensor *x, int dim,
                                const tsvm_tensor *index, tsvm_index_rule rule,
                                tsvm_pairs *selection) {
    tsvm_tensor *offsets;
    TSVM_TRY(tsvm_offsets_along(call, x, dim, index, rule, &offsets));
    tsvm_start_selection(selection, x, offsets);
    for (int d = 0; d < dim; d++)
        TSVM_TRY(tsvm_add_selection_dim(selection, x->size[d], x->stride[d], 0));
    for (int d = 0; d < index->rank; d++)
        TSVM_TRY(tsvm_add_selection_dim(selection, index->size[d], 0,
                                        tsvm_broadcast_stride(offsets, index->rank, d)));
    for (int d = dim + 1; dim >= 0 && d < x->rank; d++)
        TSVM_TRY(tsvm_add_selection_dim(selection, x->size[d], x->stride[d], 0));
    return NULL;
}

tsvm_status *tsvm_select_elements(tsvm_op_call *call, const tsvm_tensor *x, int dim,
                                  const tsvm_tensor *index, tsvm_index_rule rule,
                                  tsvm_pairs *selection) {
    if (tsvm_numel(index) == 0) {
        tsvm_start_selection(selection, x, NULL);
        for (int d = 0; d < index->rank; d++)
            TSVM_TRY(tsvm_add_selection_dim(selection, index->size[d], 0, 0));
        return NULL;
    }
    bool fits = tsvm_max(index->rank, 1) == tsvm_max(x->rank, 1);
    for (int d = 0; fits && d < index->rank; d++)
        fits = d == dim || index->size[d] <= x->size[d];
    if (!fits)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected an index that fits within %s outside dimension %d, but got %s",
                          tsvm_show_sizes(x).text, dim, tsvm_show_sizes(index).text);
    tsvm_tensor *offsets;
    TSVM_TRY(tsvm_offsets_along(call, x, dim, index, rule, &offsets));
    tsvm_start_selection(selection, x, offsets);
    for (int d = 0; d < index->rank; d++)
        TSVM_TRY(tsvm_add_selection_dim(selection, index->size[d], d == dim ? 0 : x->stride[d],
                                        tsvm_broadcast_stride(offsets, index->rank, d)));
    return NULL;
}

static void pair_with(tsvm_pairs *pairs, const tsvm_tensor *plain) {
    pairs->plain = tsvm_data(plain);
    for (int d = 0; d < pairs->rank; d++)
        pairs->dim[d].plain = tsvm_broadcast_stride(plain, pairs->rank, d);
}

tsvm_status *tsvm_gather_into(tsvm_op_call *call, const tsvm_pairs *selection,
                              const tsvm_tensor *target) {
    if (tsvm_is_recording(call))
        return tsvm_record_gather(call, selection, target);
    tsvm_gather job = {*selection};
    pair_with(&job.pairs, target);
    return tsvm_numel(target) ? tsvm_run_gather(call, &job) : NULL;
}

tsvm_status *tsvm_gather_new(tsvm_op_call *call, const tsvm_pairs *selection, tsvm_tensor **out) {
    int64_t size[TSVM_MAX_RANK];
    tsvm_selection_sizes(selection, size);
    TSVM_TRY(tsvm_empty(call, selection->dtype, selection->rank, size, out));
    return tsvm_gather_into(call, selection, *out);
}

/* A complex sum is two real ones, each over every other number. */
static tsvm_status *as_real_sum(tsvm_op_call *call, tsvm_pairs *pairs) {
    int64_t count = 1;
    for (int d = 0; d < pairs->rank; d++) {
        count += (pairs->dim[d].size - 1) * pairs->dim[d].offsets;
        pairs->dim[d].table *= 2;
        pairs->dim[d].plain *= 2;
    }
    pairs->dtype = tsvm_dtype_to_real(pairs->dtype);
    TSVM_TRY(tsvm_add_selection_dim(pairs, 2, 1, 0));
    pairs->dim[pairs->rank - 1].plain = 1;
    if (!pairs->offsets)
        return NULL;
    tsvm_pairs offsets = {.dtype = TSVM_INT64, .table = (int64_t *)pairs->offsets};
    tsvm_tensor *doubled;
    TSVM_TRY(tsvm_add_selection_dim(&offsets, count, 1, 0));
    TSVM_TRY(tsvm_gather_new(call, &offsets, &doubled));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, doubled, doubled, &doubled));
    pairs->offsets = tsvm_data(doubled);
    return NULL;
}

tsvm_status *tsvm_scatter_from(tsvm_op_call *call, const tsvm_pairs *selection,
                               const tsvm_tensor *source, tsvm_combine combine) {
    if (tsvm_is_recording(call))
        return tsvm_record_scatter(call, selection, source, combine);
    tsvm_scatter job = {*selection, combine};
    int64_t size[TSVM_MAX_RANK], count;
    pair_with(&job.pairs, source);
    tsvm_selection_sizes(selection, size);
    TSVM_TRY(tsvm_check_sizes(selection->rank, size, &count));
    if (count == 0)
        return NULL;
    if (tsvm_dtype_is_complex(selection->dtype) && combine != TSVM_COMBINE_ASSIGN) {
        if (combine != TSVM_COMBINE_ADD)
            return tsvm_error(TSVM_ERR_UNSUPPORTED,
                              "complex numbers can only be scattered as sums");
        TSVM_TRY(as_real_sum(call, &job.pairs));
    }
    return tsvm_run_scatter(call, &job);
}

tsvm_dtype tsvm_combining_dtype(tsvm_dtype dtype, tsvm_combine combine) {
    return combine == TSVM_COMBINE_ASSIGN ? dtype : tsvm_compute_dtype(dtype);
}

tsvm_status *tsvm_begin_writing(tsvm_op_call *call, tsvm_combine combine, tsvm_tensor **source,
                                tsvm_tensor **target) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_dtype dtype = tsvm_combining_dtype(x->dtype, combine);
    TSVM_TRY(tsvm_expect_dtype(*source, "the source", x->dtype));
    TSVM_TRY(tsvm_cast(call, *source, dtype, source));
    if (dtype != x->dtype)
        return tsvm_cast(call, x, dtype, target);
    if (x != call->destination)
        return tsvm_clone(call, x, target);
    *target = x;
    if (tsvm_is_recording(call) && tsvm_may_overlap(x, *source) &&
        (x == *source || (tsvm_is_dense(x) && tsvm_is_dense(*source))))
        return tsvm_error(TSVM_ERR_VALUE,
                          "some elements of the written tensor and of the source lie at the same "
                          "memory location; clone the source first");
    return tsvm_may_overlap(x, *source) ? tsvm_clone(call, *source, source) : NULL;
}

tsvm_status *tsvm_return_written(tsvm_op_call *call, const tsvm_tensor *target) {
    tsvm_tensor *result;
    TSVM_TRY(tsvm_cast(call, target, tsvm_arg_tensor(call, 0)->dtype, &result));
    return tsvm_return_tensor(call, result);
}

/* Divides each element of `*target` by how many went into it. */
static tsvm_status *divide_by_counts(tsvm_op_call *call, const tsvm_pairs *selection,
                                     bool include_self, tsvm_tensor **target) {
    const tsvm_tensor *sums = *target;
    tsvm_tensor *counts, *one;
    tsvm_dtype dtype = tsvm_dtype_to_real(sums->dtype);
    TSVM_TRY(tsvm_empty_strided(call, dtype, sums->rank, sums->size, sums->stride, &counts));
    TSVM_TRY(tsvm_fill_with(call, counts, tsvm_of_int(include_self)));
    TSVM_TRY(tsvm_one_number(call, dtype, tsvm_of_int(1), &one));
    tsvm_pairs tally = *selection;
    tally.dtype = dtype;
    tally.table = tsvm_data(counts);
    tally.table_tensor = counts;
    TSVM_TRY(tsvm_scatter_from(call, &tally, one, TSVM_COMBINE_ADD));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MAXIMUM, counts, one, &counts));
    return tsvm_binary(call, sums->dtype == TSVM_INT64 ? TSVM_MAP_FLOOR_DIVIDE : TSVM_MAP_DIV, sums,
                       counts, target);
}

tsvm_status *tsvm_merge_into(tsvm_op_call *call, const tsvm_pairs *selection,
                             const tsvm_tensor *source, tsvm_merge merge, bool include_self,
                             tsvm_tensor **target) {
    static const tsvm_combine combines[] = {TSVM_COMBINE_ADD, TSVM_COMBINE_MULTIPLY,
                                            TSVM_COMBINE_ADD, TSVM_COMBINE_MAX, TSVM_COMBINE_MIN};
    if (!include_self) {
        /* A maximum or a minimum can start from any of its elements. */
        tsvm_tensor *start = (tsvm_tensor *)source;
        if (merge < TSVM_MERGE_AMAX)
            TSVM_TRY(tsvm_one_number(call, source->dtype, tsvm_of_int(merge == TSVM_MERGE_PROD),
                                     &start));
        else if (tsvm_is_recording(call) && tsvm_dtype_is_floating(source->dtype))
            /* That element would count twice among those that share a gradient. */
            TSVM_TRY(tsvm_one_number(call, source->dtype,
                                     tsvm_of_float(merge == TSVM_MERGE_AMAX ? -INFINITY : INFINITY),
                                     &start));
        TSVM_TRY(tsvm_scatter_from(call, selection, start, TSVM_COMBINE_ASSIGN));
    }
    TSVM_TRY(tsvm_scatter_from(call, selection, source, combines[merge]));
    return merge == TSVM_MERGE_MEAN ? divide_by_counts(call, selection, include_self, target)
                                    : NULL;
}
