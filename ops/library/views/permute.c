/* Views that reorder dimensions. */
#include "ops/library/views/forms.h"

static tsvm_status *op_permute(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_ints order;
    TSVM_TRY(tsvm_arg_ints(call, 1, &order));
    if (order.count != x->rank)
        return tsvm_error(TSVM_ERR_SHAPE, "expected an order of %d dimensions, but got %s", x->rank,
                          tsvm_show_ints(order.at, order.count).text);
    TSVM_TRY(tsvm_permute(call, x, order.at, &x));
    return tsvm_return_view(call, x);
}

static tsvm_status *op_transpose(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_transpose(call, x, tsvm_arg_int(call, 1), tsvm_arg_int(call, 2), &x));
    return tsvm_return_view(call, x);
}

static tsvm_status *op_t(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(x, "input", 0, 2));
    TSVM_TRY(tsvm_transpose(call, x, 0, -1, &x));
    return tsvm_return_view(call, x);
}

static tsvm_status *op_reverse_dims(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int64_t order[TSVM_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        order[d] = x->rank - 1 - d;
    TSVM_TRY(tsvm_permute(call, x, order, &x));
    return tsvm_return_tensor(call, x);
}

enum { CONJUGATE = 1, ONE_MATRIX = 2 };

/* tsvm has no lazy conjugates, so that of a complex tensor is a copy. */
static tsvm_status *op_transpose_matrices(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    if (x->rank == 0)
        return tsvm_return_tensor(call, x);
    TSVM_TRY(tsvm_expect_rank(x, "input", 2, call->op->variant & ONE_MATRIX ? 2 : TSVM_MAX_RANK));
    TSVM_TRY(tsvm_transpose(call, x, -2, -1, &x));
    if (call->op->variant & CONJUGATE)
        TSVM_TRY(tsvm_conjugate(call, x, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_movedim(tsvm_op_call *call) {
    tsvm_ints from, to;
    TSVM_TRY(tsvm_arg_ints(call, 1, &from));
    TSVM_TRY(tsvm_arg_ints(call, 2, &to));
    if (from.count != to.count)
        return tsvm_error(TSVM_ERR_VALUE, "expected %d destinations, but got %d", from.count,
                          to.count);
    tsvm_tensor *view;
    TSVM_TRY(tsvm_move_dims(call, tsvm_arg_tensor(call, 0), from.count, from.at, to.at, &view));
    return tsvm_return_tensor(call, view);
}

const tsvm_op_def tsvm_permute_ops[] = {
    {"aten::permute(Tensor(a) self, int[] dims) -> Tensor(a)", op_permute, TSVM_VIEW_ROW,
     .gives = TSVM_GIVES_LISTED_SIZES, .role = TSVM_IS_PERMUTE, .quantised = TSVM_MOVES_LEVELS},
    {"aten::permute_copy(Tensor self, int[] dims) -> Tensor", op_permute, TSVM_COPY_ROW,
     .canonical = "aten::clone(aten::permute($0, $1), 0)", .dtypes = TSVM_ALL_DTYPES},
    {"aten::transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", op_transpose,
     TSVM_VIEW_ROW, .role = TSVM_IS_TRANSPOSE, .gives = TSVM_GIVES_SAME,
     .quantised = TSVM_MOVES_LEVELS, .sparse = TSVM_SPARSE_TRANSPOSES},
    {"aten::transpose_(Tensor(a!) self, int dim0, int dim1) -> Tensor(a!)", op_transpose,
     TSVM_IN_PLACE_ROW, .quantised = TSVM_MOVES_LEVELS},
    {"aten::transpose_copy.int(Tensor self, int dim0, int dim1) -> Tensor", op_transpose,
     TSVM_COPY_ROW, .canonical = "aten::clone(aten::transpose.int($0, $1, $2), 0)",
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)", op_transpose,
     TSVM_VIEW_ROW, .quantised = TSVM_MOVES_LEVELS},
    {"aten::swapaxes_(Tensor(a!) self, int axis0, int axis1) -> Tensor(a!)", op_transpose,
     TSVM_IN_PLACE_ROW},
    {"aten::swapdims(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", op_transpose, TSVM_VIEW_ROW,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::swapdims_(Tensor(a!) self, int dim0, int dim1) -> Tensor(a!)", op_transpose,
     TSVM_IN_PLACE_ROW},
    {"aten::t(Tensor(a) self) -> Tensor(a)", op_t, TSVM_VIEW_ROW, .gives = TSVM_GIVES_SAME,
     .role = TSVM_IS_T, .quantised = TSVM_MOVES_LEVELS, .sparse = TSVM_SPARSE_TRANSPOSES},
    {"aten::t_(Tensor(a!) self) -> Tensor(a!)", op_t, TSVM_IN_PLACE_ROW,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::t_copy(Tensor self) -> Tensor", op_t, TSVM_COPY_ROW,
     .canonical = "aten::clone(aten::t($0), 0)", .dtypes = TSVM_ALL_DTYPES},
    {"aten::numpy_T(Tensor(a) self) -> Tensor(a)", op_reverse_dims, TSVM_VIEW_ROW,
     .quantised = TSVM_MOVES_LEVELS, .sparse = TSVM_SPARSE_TRANSPOSES},
    {"aten::mT(Tensor(a) self) -> Tensor(a)", op_transpose_matrices, TSVM_OP_ANY_DEVICE,
     .gives = TSVM_GIVES_SAME, .quantised = TSVM_MOVES_LEVELS, .sparse = TSVM_SPARSE_TRANSPOSES},
    {"aten::mH(Tensor(a) self) -> Tensor(a)", op_transpose_matrices, 0, CONJUGATE,
     .gives = TSVM_GIVES_SAME},
    {"aten::adjoint(Tensor(a) self) -> Tensor(a)", op_transpose_matrices, 0, CONJUGATE},
    {"aten::matrix_H(Tensor(a) self) -> Tensor(a)", op_transpose_matrices, 0,
     CONJUGATE | ONE_MATRIX},
    {"aten::movedim.int(Tensor(a) self, int source, int destination) -> Tensor(a)", op_movedim,
     TSVM_VIEW_ROW, .gives = TSVM_GIVES_SAME, .quantised = TSVM_MOVES_LEVELS},
    {"aten::movedim.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
     op_movedim, TSVM_VIEW_ROW, .gives = TSVM_GIVES_SAME, .quantised = TSVM_MOVES_LEVELS},
    {"aten::moveaxis.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
     op_movedim, TSVM_VIEW_ROW, .quantised = TSVM_MOVES_LEVELS},
    {"aten::moveaxis.int(Tensor(a) self, int source, int destination) -> Tensor(a)", op_movedim,
     TSVM_VIEW_ROW, .quantised = TSVM_MOVES_LEVELS},
    {0},
};
