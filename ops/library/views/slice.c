/* Views of a part of a tensor, and the operators that write such a part of a copy. */
#include "ops/library/views/forms.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/record.h"

/* Each of these takes its part of `x`, as the arguments from `at` onwards say. */
typedef tsvm_status *part_fn(tsvm_op_call *call, const tsvm_tensor *x, int at, tsvm_tensor **out);

static tsvm_status *selected(tsvm_op_call *call, const tsvm_tensor *x, int at, tsvm_tensor **out) {
    return tsvm_select(call, x, tsvm_arg_int(call, at), tsvm_arg_int(call, at + 1), out);
}

static tsvm_status *sliced(tsvm_op_call *call, const tsvm_tensor *x, int at, tsvm_tensor **out) {
    return tsvm_slice(call, x, tsvm_arg_int(call, at), tsvm_arg_int_or(call, at + 1, 0),
                      tsvm_arg_int_or(call, at + 2, INT64_MAX), tsvm_arg_int(call, at + 3), out);
}

static tsvm_status *diagonal(tsvm_op_call *call, const tsvm_tensor *x, int at, tsvm_tensor **out) {
    return tsvm_diagonal(call, x, tsvm_arg_int(call, at), tsvm_arg_int(call, at + 1),
                         tsvm_arg_int(call, at + 2), out);
}

static tsvm_status *strided(tsvm_op_call *call, const tsvm_tensor *x, int at, tsvm_tensor **out) {
    tsvm_ints size, stride;
    TSVM_TRY(tsvm_arg_ints(call, at, &size));
    TSVM_TRY(tsvm_arg_ints(call, at + 1, &stride));
    if (size.count != stride.count)
        return tsvm_error(TSVM_ERR_SHAPE, "expected %d strides, but got %d", size.count,
                          stride.count);
    int64_t offset =
        (int)call->arg_count > at + 2 ? tsvm_arg_int_or(call, at + 2, x->offset) : x->offset;
    return tsvm_as_strided(call, x, size.count, size.at, stride.at, offset, out);
}

/* Writes the second argument over a part of `copy`. */
static tsvm_status *overwrite(tsvm_op_call *call, part_fn *part, const tsvm_tensor *copy) {
    tsvm_tensor *source = tsvm_arg_tensor(call, 1), *view;
    TSVM_TRY(part(call, copy, 2, &view));
    TSVM_TRY(tsvm_expect_sizes(source, "src", view->rank, view->size));
    TSVM_TRY(tsvm_copy_into(call, view, source));
    return tsvm_return_tensor(call, copy);
}

/* With any gaps between its elements, unless it was expanded. */
static tsvm_status *clone_with_strides(tsvm_op_call *call, const tsvm_tensor *x,
                                       tsvm_tensor **out) {
    for (int d = 0; d < x->rank; d++)
        if (x->stride[d] == 0 && x->size[d] > 1)
            return tsvm_clone(call, x, out);
    TSVM_TRY(tsvm_empty_strided(call, x->dtype, x->rank, x->size, x->stride, out));
    return tsvm_copy_into(call, *out, x);
}

static inline tsvm_status *return_part(tsvm_op_call *call, part_fn *part) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    if (call->op->variant == TSVM_FORM_SCATTER) {
        TSVM_TRY(clone_with_strides(call, x, &x));
        return overwrite(call, part, x);
    }
    TSVM_TRY(part(call, x, 1, &x));
    return tsvm_return_view(call, x);
}

static tsvm_status *op_select(tsvm_op_call *call) {
    return return_part(call, selected);
}

static tsvm_status *op_slice(tsvm_op_call *call) {
    return return_part(call, sliced);
}

static tsvm_status *op_diagonal(tsvm_op_call *call) {
    return return_part(call, diagonal);
}

static tsvm_status *op_as_strided(tsvm_op_call *call) {
    return return_part(call, strided);
}

/* The strides refer to the storage, so all of that is copied. */
static tsvm_status *op_as_strided_scatter(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *copy;
    int64_t count = x->storage->bytes / tsvm_element_size(x->dtype);
    TSVM_TRY(tsvm_as_strided(call, x, 1, &count, NULL, 0, &copy));
    TSVM_TRY(tsvm_clone(call, copy, &copy));
    TSVM_TRY(tsvm_as_strided(call, copy, x->rank, x->size, x->stride, x->offset, &copy));
    return overwrite(call, strided, copy);
}

static tsvm_status *op_narrow(tsvm_op_call *call) {
    tsvm_value start = call->args[2];
    if (start.kind == TSVM_TENSOR) {
        if (start.tensor->rank != 0 || !tsvm_dtype_is_integer(start.tensor->dtype))
            return tsvm_error(TSVM_ERR_TYPE, "expected start to be one integer, but got %s",
                              tsvm_show_tensor(start.tensor).text);
        TSVM_TRY(tsvm_item(call, start.tensor, &start));
    }
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_narrow(call, x, tsvm_arg_int(call, 1), start.i, tsvm_arg_int(call, 3), &x));
    return tsvm_return_view(call, x);
}

static tsvm_status *op_unfold(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_unfold(call, tsvm_arg_tensor(call, 0), tsvm_arg_int(call, 1),
                         tsvm_arg_int(call, 2), tsvm_arg_int(call, 3), &view));
    return tsvm_return_view(call, view);
}

static tsvm_status *op_alias(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_alias(call, tsvm_arg_tensor(call, 0), &view));
    return tsvm_return_view(call, view);
}

static tsvm_status *op_detach(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_detached(call, tsvm_arg_tensor(call, 0), &view));
    return tsvm_return_view(call, view);
}

const tsvm_op_def tsvm_slice_ops[] = {
    {"aten::select.int(Tensor(a) self, int dim, SymInt index) -> Tensor(a)", op_select,
     TSVM_VIEW_ROW, .role = TSVM_IS_SELECT, .gives = TSVM_GIVES_ONE_FEWER,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::select_copy.int(Tensor self, int dim, SymInt index) -> Tensor", op_select,
     TSVM_COPY_ROW, .canonical = "aten::clone(aten::select.int($0, $1, $2), 0)",
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::select_scatter(Tensor self, Tensor src, int dim, SymInt index) -> Tensor", op_select,
     TSVM_SCATTER_ROW, .dtypes = TSVM_ALL_DTYPES, .role = TSVM_IS_SELECT_SCATTER},
    {"aten::slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor(a)",
     op_slice, TSVM_VIEW_ROW, .role = TSVM_IS_SLICE, .gives = TSVM_GIVES_SAME,
     .layout = TSVM_LAYOUT_NARROWS, .quantised = TSVM_MOVES_LEVELS},
    {"aten::slice_copy.Tensor(Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor",
     op_slice, TSVM_COPY_ROW, .canonical = "aten::clone(aten::slice.Tensor($0, $1, $2, $3, $4), 0)",
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor",
     op_slice, TSVM_SCATTER_ROW, .role = TSVM_IS_SLICE_SCATTER, .dtypes = TSVM_ALL_DTYPES},
    {"aten::narrow(Tensor(a) self, int dim, SymInt start, SymInt length) -> Tensor(a)", op_narrow,
     TSVM_VIEW_ROW, .gives = TSVM_GIVES_SAME, .layout = TSVM_LAYOUT_NARROWS,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::narrow.Tensor(Tensor(a) self, int dim, Tensor start, SymInt length) -> Tensor(a)",
     op_narrow, TSVM_OP_SYNCHRONISES | TSVM_VIEW_ROW, .gives = TSVM_GIVES_SAME,
     .layout = TSVM_LAYOUT_NARROWS, .quantised = TSVM_MOVES_LEVELS},
    {"aten::narrow_copy(Tensor self, int dim, SymInt start, SymInt length) -> Tensor", op_narrow,
     TSVM_COPY_ROW, .dtypes = TSVM_ALL_DTYPES},
    {"aten::diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)",
     op_diagonal, TSVM_VIEW_ROW, .gives = TSVM_GIVES_SAME_DTYPE, .quantised = TSVM_MOVES_LEVELS},
    {"aten::linalg_diagonal(Tensor(a) A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor(a)",
     op_diagonal, TSVM_VIEW_ROW},
    {"aten::diagonal_copy(Tensor self, int offset=0, int dim1=0, int dim2=1) -> Tensor",
     op_diagonal, TSVM_COPY_ROW, .dtypes = TSVM_ALL_DTYPES},
    {"aten::diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor",
     op_diagonal, TSVM_SCATTER_ROW},
    {"aten::unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)", op_unfold,
     TSVM_VIEW_ROW, .quantised = TSVM_MOVES_LEVELS},
    {"aten::unfold_copy(Tensor self, int dimension, int size, int step) -> Tensor", op_unfold,
     TSVM_COPY_ROW, .dtypes = TSVM_ALL_DTYPES},
    {"aten::as_strided(Tensor(a) self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor(a)",
     op_as_strided, TSVM_OP_SEES_STORAGE | TSVM_VIEW_ROW, .quantised = TSVM_MOVES_LEVELS},
    {"aten::as_strided_(Tensor(a!) self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor(a!)",
     op_as_strided, TSVM_OP_SEES_STORAGE | TSVM_IN_PLACE_ROW},
    {"aten::as_strided_copy(Tensor self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor",
     op_as_strided, TSVM_OP_SEES_STORAGE | TSVM_COPY_ROW, .dtypes = TSVM_ALL_DTYPES},
    {"aten::as_strided_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor",
     op_as_strided_scatter, TSVM_OP_SEES_STORAGE},
    {"aten::_reshape_alias(Tensor(a) self, SymInt[] size, SymInt[] stride) -> Tensor(a)",
     op_as_strided, TSVM_OP_SEES_STORAGE | TSVM_VIEW_ROW, .quantised = TSVM_MOVES_LEVELS},
    {"aten::alias(Tensor(a) self) -> Tensor(a)", op_alias, TSVM_VIEW_ROW, .role = TSVM_IS_ALIAS,
     .quantised = TSVM_COPIES_LEVELS, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::alias_copy(Tensor self) -> Tensor", op_alias, TSVM_COPY_ROW, .dtypes = TSVM_ALL_DTYPES},
    {"aten::detach(Tensor(a) self) -> Tensor(a)", op_detach, TSVM_OP_SEES_HISTORY | TSVM_VIEW_ROW,
     .gives = TSVM_GIVES_SAME, .quantised = TSVM_COPIES_LEVELS, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::detach_(Tensor(a!) self) -> Tensor(a!)", op_detach,
     TSVM_OP_SEES_HISTORY | TSVM_IN_PLACE_ROW},
    {"aten::detach_copy(Tensor self) -> Tensor", op_detach, TSVM_OP_SEES_HISTORY | TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::lift_fresh(Tensor(a) self) -> Tensor(a)", op_alias, TSVM_VIEW_ROW,
     .sparse = TSVM_SPARSE_LINEAR},
    {"aten::lift_fresh_copy(Tensor self) -> Tensor", op_alias, TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES, .sparse = TSVM_SPARSE_LINEAR},
    {"prim::data(Tensor(a) a) -> Tensor(a)", op_detach, TSVM_OP_SEES_HISTORY | TSVM_VIEW_ROW,
     .gives = TSVM_GIVES_SAME, .quantised = TSVM_COPIES_LEVELS},
    {"aten::data(Tensor self) -> Tensor", op_detach,
     TSVM_OP_SEES_HISTORY | TSVM_OP_MAY_ALIAS_SELF | TSVM_VIEW_ROW,
     .quantised = TSVM_COPIES_LEVELS},
    {"aten::lift(Tensor self) -> Tensor", op_alias, TSVM_OP_MAY_ALIAS_SELF | TSVM_VIEW_ROW},
    {0},
};
