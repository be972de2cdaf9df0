/* Views that repeat elements, with strides of 0. */
#include "ops/library/views/forms.h"

static tsvm_status *op_expand(tsvm_op_call *call) {
    tsvm_ints shape;
    tsvm_tensor *view;
    TSVM_TRY(tsvm_arg_shape(call, 1, &shape));
    TSVM_TRY(tsvm_expand(call, tsvm_arg_tensor(call, 0), shape.count, shape.at, &view));
    return tsvm_return_view(call, view);
}

static tsvm_status *op_broadcast_tensors(tsvm_op_call *call) {
    tsvm_list *tensors = tsvm_arg_list(call, 0), *views;
    tsvm_ints shape = {0};
    for (size_t i = 0; i < tensors->count; i++)
        TSVM_TRY(tsvm_broadcast_with(&shape, tensors->items[i].tensor));
    TSVM_TRY(tsvm_return_new_list(call, tensors->count, &views));
    for (size_t i = 0; i < tensors->count; i++) {
        tsvm_tensor *view;
        TSVM_TRY(tsvm_expand(call, tensors->items[i].tensor, shape.count, shape.at, &view));
        tsvm_set_tensor_item(views, i, view);
    }
    return NULL;
}

static tsvm_status *op_meshgrid(tsvm_op_call *call) {
    tsvm_list *vectors = tsvm_arg_list(call, 0), *views;
    int is_xy = 0;
    if (call->arg_count > 1)
        TSVM_TRY(tsvm_arg_choice(call, 1, (const char *const[]){"ij", "xy", NULL}, &is_xy));
    tsvm_value grids[TSVM_MAX_RANK];
    TSVM_TRY(tsvm_meshgrid(call, vectors->items, vectors->count, grids));
    TSVM_TRY(tsvm_return_new_list(call, vectors->count, &views));
    for (size_t i = 0; i < vectors->count; i++) {
        tsvm_tensor *grid = grids[i].tensor;
        if (is_xy && grid->rank > 1)
            TSVM_TRY(tsvm_transpose(call, grid, 0, 1, &grid));
        tsvm_set_tensor_item(views, i, grid);
    }
    return NULL;
}

const tsvm_op_def tsvm_broadcast_ops[] = {
    {"aten::expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)", op_expand,
     TSVM_VIEW_ROW, .gives = TSVM_GIVES_LISTED_SIZES, .role = TSVM_IS_EXPAND,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::expand_as(Tensor(a) self, Tensor other) -> Tensor(a)", op_expand, TSVM_VIEW_ROW,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::expand_copy(Tensor self, SymInt[] size, *, bool implicit=False) -> Tensor", op_expand,
     TSVM_COPY_ROW, .canonical = "aten::clone(aten::expand($0, $1), 0)", .dtypes = TSVM_ALL_DTYPES},
    {"aten::broadcast_to(Tensor(a) self, SymInt[] size) -> Tensor(a)", op_expand, TSVM_VIEW_ROW,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::broadcast_tensors(Tensor[] tensors) -> Tensor[]", op_broadcast_tensors,
     TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_ANY},
    {"aten::meshgrid(Tensor[] tensors) -> Tensor[]", op_meshgrid, TSVM_OP_MAY_ALIAS_ANY},
    {"aten::meshgrid.indexing(Tensor[] tensors, *, str indexing) -> Tensor[]", op_meshgrid,
     TSVM_OP_MAY_ALIAS_ANY},
    {0},
};
