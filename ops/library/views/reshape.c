/* Views that keep the order of the elements and change the sizes. */
#include "ops/library/views/forms.h"
#include "ops/tensor/copy.h"

/* The second argument is a list of sizes, or a tensor that has them. */
static tsvm_status *return_with_sizes(tsvm_op_call *call, bool may_copy) {
    tsvm_ints shape;
    tsvm_tensor *view;
    TSVM_TRY(tsvm_arg_shape(call, 1, &shape));
    TSVM_TRY(
        tsvm_with_sizes(call, tsvm_arg_tensor(call, 0), shape.count, shape.at, may_copy, &view));
    return tsvm_return_view(call, view);
}

static tsvm_status *op_view(tsvm_op_call *call) {
    return return_with_sizes(call, false);
}

static tsvm_status *op_reshape(tsvm_op_call *call) {
    return return_with_sizes(call, true);
}

static tsvm_status *op_reshape_from_tensor(tsvm_op_call *call) {
    tsvm_tensor *shape = tsvm_arg_tensor(call, 1), *view;
    TSVM_TRY(tsvm_expect_rank(shape, "shape", 1, 1));
    TSVM_TRY(tsvm_expect_dtype(shape, "shape", TSVM_INT64));
    TSVM_TRY(tsvm_read_on_host(call, shape, &shape));
    int rank = tsvm_min(shape->size[0], INT32_MAX);
    TSVM_TRY(tsvm_reshape(call, tsvm_arg_tensor(call, 0), rank, tsvm_data(shape), &view));
    return tsvm_return_tensor(call, view);
}

static tsvm_status *op_flatten(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *flat;
    TSVM_TRY(tsvm_flatten(call, x, tsvm_arg_int(call, 1), tsvm_arg_int(call, 2), &flat));
    return tsvm_return_tensor(call, flat->rank == x->rank ? x : flat);
}

static tsvm_status *op_ravel(tsvm_op_call *call) {
    tsvm_tensor *x;
    TSVM_TRY(tsvm_contiguous(call, tsvm_arg_tensor(call, 0), &x));
    TSVM_TRY(tsvm_reshape(call, x, 1, (int64_t[]){-1}, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_unflatten(tsvm_op_call *call) {
    tsvm_ints sizes;
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_arg_ints(call, 2, &sizes));
    TSVM_TRY(tsvm_unflatten(call, x, tsvm_arg_int(call, 1), sizes.count, sizes.at, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_squeeze(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    uint32_t mask = UINT32_MAX;
    if (call->arg_count > 1) {
        tsvm_ints dims;
        TSVM_TRY(tsvm_arg_ints(call, 1, &dims));
        TSVM_TRY(tsvm_dim_mask(&dims, x->rank, &mask));
    }
    TSVM_TRY(tsvm_squeeze_dims(call, x, mask, &x));
    return tsvm_return_view(call, x);
}

static tsvm_status *op_unsqueeze(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_unsqueeze(call, tsvm_arg_tensor(call, 0), tsvm_arg_int(call, 1), &view));
    return tsvm_return_view(call, view);
}

static tsvm_status *op_at_least(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_at_least(call, tsvm_arg_tensor(call, 0), call->op->variant, &view));
    return tsvm_return_tensor(call, view);
}

static tsvm_status *op_each_at_least(tsvm_op_call *call) {
    tsvm_list *tensors = tsvm_arg_list(call, 0), *views;
    TSVM_TRY(tsvm_return_new_list(call, tensors->count, &views));
    for (size_t i = 0; i < tensors->count; i++) {
        tsvm_tensor *view;
        TSVM_TRY(tsvm_at_least(call, tensors->items[i].tensor, call->op->variant, &view));
        tsvm_set_tensor_item(views, i, view);
    }
    return NULL;
}

enum {
    ALIAS_SELF = TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_SELF,
    ALIAS_ANY = TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_ANY,
};

const tsvm_op_def tsvm_reshape_ops[] = {
    {"aten::view(Tensor(a) self, SymInt[] size) -> Tensor(a)", op_view, TSVM_VIEW_ROW,
     .role = TSVM_IS_VIEW, .gives = TSVM_GIVES_LISTED_SIZES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::view_as(Tensor(a) self, Tensor other) -> Tensor(a)", op_view, TSVM_VIEW_ROW,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::view_copy(Tensor self, SymInt[] size) -> Tensor", op_reshape, TSVM_COPY_ROW,
     .canonical = "aten::clone(aten::reshape($0, $1), 0)", .dtypes = TSVM_ALL_DTYPES},
    {"aten::_unsafe_view(Tensor self, SymInt[] size) -> Tensor", op_view, ALIAS_SELF,
     .canonical = "aten::view($0, $1)", .quantised = TSVM_MOVES_LEVELS},
    {"aten::reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)", op_reshape,
     .role = TSVM_IS_RESHAPE, .gives = TSVM_GIVES_LISTED_SIZES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)", op_reshape,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::_reshape_copy(Tensor self, SymInt[] size) -> Tensor", op_reshape, TSVM_COPY_ROW,
     .canonical = "aten::clone(aten::reshape($0, $1), 0)", .dtypes = TSVM_ALL_DTYPES},
    {"aten::_reshape_from_tensor(Tensor self, Tensor shape) -> Tensor", op_reshape_from_tensor,
     ALIAS_SELF},
    {"aten::flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)",
     op_flatten, .gives = TSVM_GIVES_SAME_DTYPE, .quantised = TSVM_MOVES_LEVELS,
     .layout = TSVM_LAYOUT_PASSES_ON},
    {"aten::ravel(Tensor(a) self) -> Tensor(a)", op_ravel, .quantised = TSVM_MOVES_LEVELS},
    {"aten::unflatten.int(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)", op_unflatten,
     TSVM_VIEW_ROW, .gives = TSVM_GIVES_SAME_DTYPE, .quantised = TSVM_MOVES_LEVELS,
     .layout = TSVM_LAYOUT_PASSES_ON},
    {"aten::squeeze(Tensor(a) self) -> Tensor(a)", op_squeeze, TSVM_VIEW_ROW,
     .gives = TSVM_GIVES_SAME_DTYPE, .quantised = TSVM_MOVES_LEVELS},
    {"aten::squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)", op_squeeze, TSVM_VIEW_ROW,
     .gives = TSVM_GIVES_SAME_DTYPE, .quantised = TSVM_MOVES_LEVELS,
     .layout = TSVM_LAYOUT_PASSES_ON},
    {"aten::squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)", op_squeeze, TSVM_VIEW_ROW,
     .gives = TSVM_GIVES_SAME_DTYPE, .quantised = TSVM_MOVES_LEVELS,
     .layout = TSVM_LAYOUT_PASSES_ON},
    {"aten::squeeze_(Tensor(a!) self) -> Tensor(a!)", op_squeeze, TSVM_IN_PLACE_ROW,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::squeeze_.dim(Tensor(a!) self, int dim) -> Tensor(a!)", op_squeeze, TSVM_IN_PLACE_ROW,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::squeeze_.dims(Tensor(a!) self, int[] dim) -> Tensor(a!)", op_squeeze,
     TSVM_IN_PLACE_ROW},
    {"aten::squeeze_copy(Tensor self) -> Tensor", op_squeeze, TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::squeeze_copy.dim(Tensor self, int dim) -> Tensor", op_squeeze, TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::squeeze_copy.dims(Tensor self, int[] dim) -> Tensor", op_squeeze, TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::unsqueeze(Tensor(a) self, int dim) -> Tensor(a)", op_unsqueeze, TSVM_VIEW_ROW,
     .gives = TSVM_GIVES_ONE_MORE, .quantised = TSVM_MOVES_LEVELS, .layout = TSVM_LAYOUT_PASSES_ON},
    {"aten::unsqueeze_(Tensor(a!) self, int dim) -> Tensor(a!)", op_unsqueeze, TSVM_IN_PLACE_ROW,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::unsqueeze_copy(Tensor self, int dim) -> Tensor", op_unsqueeze, TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::atleast_1d(Tensor self) -> Tensor", op_at_least, ALIAS_SELF, 1},
    {"aten::atleast_1d.Sequence(Tensor[] tensors) -> Tensor[]", op_each_at_least, ALIAS_ANY, 1},
    {"aten::atleast_2d(Tensor self) -> Tensor", op_at_least, ALIAS_SELF, 2},
    {"aten::atleast_2d.Sequence(Tensor[] tensors) -> Tensor[]", op_each_at_least, ALIAS_ANY, 2},
    {"aten::atleast_3d(Tensor self) -> Tensor", op_at_least, ALIAS_SELF, 3},
    {"aten::atleast_3d.Sequence(Tensor[] tensors) -> Tensor[]", op_each_at_least, ALIAS_ANY, 3},
    {0},
};
