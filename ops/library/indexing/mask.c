/* Operators that work on the positions of a mask's true elements. */
#include "ops/library/elementwise/copy.h"
#include "ops/library/indexing/places.h"
#include "ops/library/reduce/reduce.h"
#include "ops/library/views/views.h"

/* Fills out[rank, capacity] from a contiguous bool tensor. */
static tsvm_status *compact_into(tsvm_op_call *call, const tsvm_tensor *mask,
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
    return compact_into(call, mask, *out);
}

tsvm_status *tsvm_nonzero_positions(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    TSVM_TRY(tsvm_flatten(call, x, 0, -1, out));
    TSVM_TRY(tsvm_nonzero_columns(call, *out, out));
    return tsvm_select(call, *out, 0, 0, out);
}

static tsvm_status *op_nonzero(tsvm_op_call *call) {
    tsvm_tensor *found;
    TSVM_TRY(tsvm_nonzero_columns(call, tsvm_arg_tensor(call, 0), &found));
    TSVM_TRY(tsvm_transpose(call, found, 0, 1, &found));
    return tsvm_return_tensor(call, found);
}

static tsvm_status *op_nonzero_as_list(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *found, *row;
    tsvm_list *rows;
    if (x->rank == 0)
        TSVM_TRY(tsvm_unsqueeze(call, x, 0, &x));
    TSVM_TRY(tsvm_nonzero_columns(call, x, &found));
    TSVM_TRY(tsvm_return_new_list(call, x->rank, &rows));
    for (int d = 0; d < x->rank; d++) {
        TSVM_TRY(tsvm_select(call, found, 0, d, &row));
        rows->items[d] = tsvm_retain(tsvm_of_tensor(row));
    }
    return NULL;
}

static tsvm_status *op_nonzero_static(tsvm_op_call *call) {
    tsvm_tensor *mask, *found;
    TSVM_TRY(tsvm_contiguous_as(call, tsvm_arg_tensor(call, 0), TSVM_BOOL8, &mask));
    int64_t size[] = {mask->rank, tsvm_arg_int(call, 1)};
    TSVM_TRY(tsvm_full(call, TSVM_INT64, 2, size, call->args[2], &found));
    TSVM_TRY(compact_into(call, mask, found));
    TSVM_TRY(tsvm_transpose(call, found, 0, 1, &found));
    TSVM_TRY(tsvm_contiguous(call, found, &found));
    return tsvm_return_tensor(call, found);
}

/* For the arguments (self, mask): self broadcast with the mask, and the true positions in that. */
static tsvm_status *apply_mask(tsvm_op_call *call, tsvm_tensor **x, tsvm_tensor **positions) {
    tsvm_tensor *mask = tsvm_arg_tensor(call, 1);
    tsvm_ints shape = {0};
    TSVM_TRY(tsvm_expect_dtype(mask, "mask", TSVM_BOOL8));
    TSVM_TRY(tsvm_broadcast_with(&shape, tsvm_arg_tensor(call, 0)));
    TSVM_TRY(tsvm_broadcast_with(&shape, mask));
    TSVM_TRY(tsvm_expand(call, tsvm_arg_tensor(call, 0), shape.count, shape.at, x));
    TSVM_TRY(tsvm_expand(call, mask, shape.count, shape.at, &mask));
    return tsvm_nonzero_positions(call, mask, positions);
}

static tsvm_status *op_masked_select(tsvm_op_call *call) {
    tsvm_tensor *x, *positions;
    TSVM_TRY(apply_mask(call, &x, &positions));
    TSVM_TRY(tsvm_take(call, x, positions, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_masked_scatter(tsvm_op_call *call) {
    tsvm_tensor *x, *positions, *source = tsvm_arg_tensor(call, 2), *target;
    TSVM_TRY(apply_mask(call, &x, &positions));
    TSVM_TRY(tsvm_expect_dtype(source, "source", x->dtype));
    if (tsvm_numel(source) < positions->size[0])
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected a source of at least %" PRId64 " elements, but got %s",
                          positions->size[0], tsvm_show_sizes(source).text);
    tsvm_pairs places;
    TSVM_TRY(tsvm_flatten(call, source, 0, -1, &source));
    TSVM_TRY(tsvm_contiguous_copy(call, x, &target));
    TSVM_TRY(tsvm_slice_places(call, target, -1, positions, TSVM_FROM_START, &places));
    TSVM_TRY(tsvm_write_places(call, &places, source, TSVM_COMBINE_ASSIGN));
    return tsvm_return_tensor(call, target);
}

const tsvm_op_def tsvm_mask_ops[] = {
    {"aten::nonzero(Tensor self) -> Tensor", op_nonzero, TSVM_OP_SYNCHRONISES},
    {"aten::argwhere(Tensor self) -> Tensor", op_nonzero, TSVM_OP_SYNCHRONISES},
    {"aten::nonzero_numpy(Tensor self) -> Tensor[]", op_nonzero_as_list, TSVM_OP_SYNCHRONISES},
    {"aten::where(Tensor condition) -> Tensor[]", op_nonzero_as_list, TSVM_OP_SYNCHRONISES},
    {"aten::nonzero_static(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor",
     op_nonzero_static},
    {"aten::masked_select(Tensor self, Tensor mask) -> Tensor", op_masked_select,
     TSVM_OP_SYNCHRONISES},
    {"aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor", op_masked_scatter,
     TSVM_OP_SYNCHRONISES},
    {0},
};
