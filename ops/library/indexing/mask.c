/* Operators that work on the positions of a mask's true elements. */
#include "ops/tensor/copy.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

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
    TSVM_TRY(tsvm_compact_into(call, mask, found));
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
    tsvm_pairs selection;
    TSVM_TRY(tsvm_flatten(call, source, 0, -1, &source));
    TSVM_TRY(tsvm_contiguous_copy(call, x, &target));
    TSVM_TRY(tsvm_select_slices(call, target, -1, positions, TSVM_FROM_START, &selection));
    TSVM_TRY(tsvm_scatter_from(call, &selection, source, TSVM_COMBINE_ASSIGN));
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
     TSVM_OP_SYNCHRONISES, .dtypes = TSVM_ALL_DTYPES},
    {"aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor", op_masked_scatter,
     TSVM_OP_SYNCHRONISES},
    {0},
};
