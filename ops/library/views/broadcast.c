/* Views that repeat elements, with strides of 0. */
#include "ops/library/views/forms.h"

static tsvm_status *cannot_expand(const tsvm_tensor *x, int rank, const int64_t *size) {
    return tsvm_error(TSVM_ERR_SHAPE, "sizes %s can't be expanded to %s", tsvm_show_sizes(x).text,
                      tsvm_show_ints(size, rank).text);
}

tsvm_status *tsvm_expand(tsvm_op_call *call, const tsvm_tensor *x, int rank, const int64_t *size,
                         tsvm_tensor **out) {
    int added = rank - x->rank;
    if (added < 0 || rank > TSVM_MAX_RANK)
        return cannot_expand(x, rank, size);
    tsvm_tensor *view;
    TSVM_TRY(tsvm_alias(call, x, &view));
    view->rank = rank;
    for (int d = rank - 1; d >= 0; d--) {
        int64_t had = 1, stride = 0;
        if (d >= added) {
            had = x->size[d - added];
            stride = x->stride[d - added];
        } else if (x->rank > 0) {
            stride = tsvm_stride_times(view->stride[d + 1], view->size[d + 1]);
        }
        view->size[d] = size[d] == -1 && d >= added ? had : size[d];
        if (view->size[d] != had && had != 1)
            return cannot_expand(x, rank, size);
        view->stride[d] = view->size[d] == had ? stride : 0;
    }
    int64_t count;
    TSVM_TRY(tsvm_check_sizes(rank, view->size, &count));
    *out = view;
    return NULL;
}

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

tsvm_status *tsvm_meshgrid(tsvm_op_call *call, const tsvm_value *vectors, size_t count,
                           tsvm_value *grids) {
    if (count == 0 || count > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_VALUE, "expected 1 to %d tensors, but got %zu", TSVM_MAX_RANK,
                          count);
    int64_t size[TSVM_MAX_RANK], alone[TSVM_MAX_RANK];
    for (size_t i = 0; i < count; i++) {
        TSVM_TRY(tsvm_expect_rank(vectors[i].tensor, "each tensor", 0, 1));
        TSVM_TRY(tsvm_expect_dtype(vectors[i].tensor, "each tensor", vectors[0].tensor->dtype));
        size[i] = tsvm_numel(vectors[i].tensor);
        alone[i] = 1;
    }
    for (size_t i = 0; i < count; i++) {
        tsvm_tensor *grid;
        alone[i] = size[i];
        TSVM_TRY(tsvm_reshape(call, vectors[i].tensor, count, alone, &grid));
        TSVM_TRY(tsvm_expand(call, grid, count, size, &grid));
        grids[i] = tsvm_of_tensor(grid);
        alone[i] = 1;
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
     TSVM_VIEW_ROW},
    {"aten::expand_as(Tensor(a) self, Tensor other) -> Tensor(a)", op_expand, TSVM_VIEW_ROW},
    {"aten::expand_copy(Tensor self, SymInt[] size, *, bool implicit=False) -> Tensor", op_expand,
     TSVM_COPY_ROW},
    {"aten::broadcast_to(Tensor(a) self, SymInt[] size) -> Tensor(a)", op_expand, TSVM_VIEW_ROW},
    {"aten::broadcast_tensors(Tensor[] tensors) -> Tensor[]", op_broadcast_tensors,
     TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_ANY},
    {"aten::meshgrid(Tensor[] tensors) -> Tensor[]", op_meshgrid, TSVM_OP_MAY_ALIAS_ANY},
    {"aten::meshgrid.indexing(Tensor[] tensors, *, str indexing) -> Tensor[]", op_meshgrid,
     TSVM_OP_MAY_ALIAS_ANY},
    {0},
};
