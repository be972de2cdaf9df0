/* Running reductions along a dimension, and the differences and integrals between neighbours. */
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"

/* The variant is the kind of reduction. */
static tsvm_status *op_running(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *out, *indices = NULL;
    bool with_indices = call->op->schema.result_count == 2;
    tsvm_dtype dtype = x->dtype;
    int dim;
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 1), x->rank, &dim));
    if (call->arg_count > 2)
        TSVM_TRY(
            tsvm_arg_dtype(call, 2, call->destination ? dtype : tsvm_sum_dtype(dtype), &dtype));
    if (call->destination)
        TSVM_TRY(tsvm_expect_dtype(x, "a tensor that is written in place", dtype));
    if (call->op->variant == TSVM_REDUCE_LOG_SUM_EXP && !tsvm_dtype_is_complex(x->dtype))
        TSVM_TRY(tsvm_expect_floating(x, "the input"));
    TSVM_TRY(
        tsvm_running(call, call->op->variant, x, dim, dtype, &out, with_indices ? &indices : NULL));
    TSVM_TRY(tsvm_return_tensor(call, out));
    return with_indices ? tsvm_return_tensor(call, indices) : NULL;
}

/* Gives formula(x[i + 1], x[i]) along a dimension. */
static tsvm_status *of_neighbours(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *x,
                                  int64_t dim, tsvm_tensor **out) {
    tsvm_tensor *later, *earlier;
    TSVM_TRY(tsvm_slice(call, x, dim, 1, INT64_MAX, 1, &later));
    TSVM_TRY(tsvm_slice(call, x, dim, 0, -1, 1, &earlier));
    return tsvm_binary(call, formula, later, earlier, out);
}

static tsvm_status *op_diff(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int64_t order = tsvm_arg_int(call, 1);
    int dim;
    TSVM_TRY(tsvm_expect_rank(x, "the input", 1, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 2), x->rank, &dim));
    if (order < 0)
        return tsvm_error(TSVM_ERR_VALUE, "expected n of at least 0, but got %" PRId64, order);
    const tsvm_tensor *pieces[] = {tsvm_arg_optional_tensor(call, 3), x,
                                   tsvm_arg_optional_tensor(call, 4)};
    tsvm_value given[3];
    size_t count = 0;
    for (size_t i = 0; i < 3; i++) {
        if (!pieces[i])
            continue;
        TSVM_TRY(tsvm_expect_rank(pieces[i], "what is prepended or appended", x->rank, x->rank));
        given[count++] = tsvm_of_tensor(pieces[i]);
    }
    if (count > 1)
        TSVM_TRY(tsvm_cat(call, given, count, dim, &x));
    if (order == 0 || x->size[dim] == 0)
        TSVM_TRY(tsvm_clone(call, tsvm_arg_tensor(call, 0), &x));
    size_t mark = tsvm_exec_mark(call->exec);
    for (; order > 0 && x->size[dim] > 0; order--) {
        TSVM_TRY(
            of_neighbours(call, x->dtype == TSVM_BOOL8 ? TSVM_MAP_NE : TSVM_MAP_SUB, x, dim, &x));
        /* Only the latest order is kept. */
        tsvm_ref_retain(&x->ref);
        tsvm_exec_release_to(call->exec, mark);
        TSVM_TRY(tsvm_exec_hold(call->exec, &x->ref));
    }
    return tsvm_return_tensor(call, x);
}

/* The distances between the points `x` at which `y` was sampled, ready to broadcast with it. */
static tsvm_status *widths_of(tsvm_op_call *call, tsvm_tensor *x, const tsvm_tensor *y, int dim,
                              tsvm_tensor **out) {
    bool along_dim = x->rank == 1;
    if (along_dim)
        TSVM_TRY(tsvm_expect_sizes(x, "the coordinates", 1, &y->size[dim]));
    while (x->rank < y->rank)
        TSVM_TRY(tsvm_unsqueeze(call, x, along_dim && x->rank > dim ? -1 : 0, &x));
    return of_neighbours(call, TSVM_MAP_SUB, x, dim, out);
}

/* The variant says whether to give every partial integral. */
static tsvm_status *op_trapezoid(tsvm_op_call *call) {
    tsvm_tensor *y = tsvm_arg_tensor(call, 0), *x = tsvm_arg_optional_tensor(call, 1), *areas;
    int dim;
    TSVM_TRY(tsvm_expect_rank(y, "the input", 1, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 2), y->rank, &dim));
    if (y->dtype == TSVM_BOOL8)
        return tsvm_error(TSVM_ERR_TYPE, "expected a tensor of numbers, but got bool");
    if (y->size[dim] == 0 && !call->op->variant) {
        TSVM_TRY(tsvm_accumulate(call, TSVM_REDUCE_SUM, y, 1U << dim, false, y->dtype, 1, &areas));
        return tsvm_return_tensor(call, areas);
    }
    if (x)
        TSVM_TRY(widths_of(call, x, y, dim, &x));
    TSVM_TRY(of_neighbours(call, TSVM_MAP_ADD, y, dim, &areas));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, areas,
                                x ? tsvm_of_tensor(x) : tsvm_of_float(tsvm_arg_float(call, 1)),
                                &areas));
    TSVM_TRY(call->op->variant ? tsvm_cumsum(call, areas, dim, &areas)
                               : tsvm_sum(call, areas, 1U << dim, false, &areas));
    return tsvm_return_formula(call, TSVM_MAP_DIV,
                               (tsvm_value[]){tsvm_of_tensor(areas), tsvm_of_int(2)});
}

/* Moves the slope of the first or the last interval from its middle to the outer end. */
static tsvm_status *edge_slope(tsvm_op_call *call, const tsvm_tensor *slopes,
                               const tsvm_tensor *widths, const tsvm_tensor *bends, int dim,
                               bool last, tsvm_value *out) {
    tsvm_tensor *slope, *width, *bend;
    TSVM_TRY(tsvm_narrow(call, slopes, dim, last ? -1 : 0, 1, &slope));
    if (bends) {
        TSVM_TRY(tsvm_narrow(call, widths, dim, last ? -1 : 0, 1, &width));
        TSVM_TRY(tsvm_narrow(call, bends, dim, last ? -1 : 0, 1, &bend));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, bend, width, &bend));
        TSVM_TRY(tsvm_binary(call, last ? TSVM_MAP_ADD : TSVM_MAP_SUB, slope, bend, &slope));
    }
    *out = tsvm_of_tensor(slope);
    return NULL;
}

/* The slope of the parabola through each point and its neighbours, from divided differences. */
static tsvm_status *gradient_along(tsvm_op_call *call, tsvm_tensor *y, tsvm_value spacing, int dim,
                                   int64_t edge_order, tsvm_tensor **out) {
    tsvm_tensor *widths, *slopes, *spans, *bends, *before, *middle;
    if (y->size[dim] <= edge_order)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected more than %" PRId64
                          " elements in dimension %d, but got %" PRId64,
                          edge_order, dim, y->size[dim]);
    TSVM_TRY(of_neighbours(call, TSVM_MAP_SUB, y, dim, &slopes));
    if (spacing.kind == TSVM_TENSOR) {
        TSVM_TRY(tsvm_expect_rank(spacing.tensor, "the coordinates", 1, 1));
        TSVM_TRY(widths_of(call, spacing.tensor, y, dim, &widths));
    } else {
        tsvm_dtype dtype = tsvm_dtype_category(y->dtype) > 1 ? y->dtype : TSVM_FLOAT32;
        TSVM_TRY(tsvm_full(call, dtype, 0, NULL, spacing, &widths));
        TSVM_TRY(tsvm_expand(call, widths, slopes->rank, slopes->size, &widths));
    }
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, slopes, widths, &slopes));
    TSVM_TRY(of_neighbours(call, TSVM_MAP_ADD, widths, dim, &spans));
    TSVM_TRY(of_neighbours(call, TSVM_MAP_SUB, slopes, dim, &bends));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, bends, spans, &bends));

    TSVM_TRY(tsvm_slice(call, widths, dim, 0, -1, 1, &before));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, bends, before, &middle));
    TSVM_TRY(tsvm_slice(call, slopes, dim, 0, -1, 1, &before));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, middle, before, &middle));
    tsvm_value pieces[3] = {[1] = tsvm_of_tensor(middle)};
    TSVM_TRY(
        edge_slope(call, slopes, widths, edge_order == 2 ? bends : NULL, dim, false, &pieces[0]));
    TSVM_TRY(
        edge_slope(call, slopes, widths, edge_order == 2 ? bends : NULL, dim, true, &pieces[2]));
    return tsvm_cat(call, pieces, 3, dim, out);
}

/* Reads (self, spacing, dim, edge_order), perhaps with no spacing. */
static tsvm_status *op_gradient(tsvm_op_call *call) {
    tsvm_tensor *y = tsvm_arg_tensor(call, 0), *slopes;
    int last = (int)call->arg_count - 1, dim;
    tsvm_value spacing = last == 3 && !tsvm_arg_is_none(call, 1) ? call->args[1] : tsvm_of_int(1);
    int64_t edge_order = tsvm_arg_int(call, last);
    tsvm_ints dims;
    uint32_t distinct;
    TSVM_TRY(tsvm_arg_ints(call, last - 1, &dims));
    for (; tsvm_arg_is_none(call, last - 1) && dims.count < y->rank; dims.count++)
        dims.at[dims.count] = dims.count;
    TSVM_TRY(tsvm_expect_rank(y, "the input", dims.count > 0, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_dim_mask(&dims, y->rank, &distinct));
    if (y->dtype == TSVM_UINT8)
        return tsvm_error(TSVM_ERR_TYPE, "expected a signed dtype, but got uint8");
    if (edge_order != 1 && edge_order != 2)
        return tsvm_error(TSVM_ERR_VALUE, "expected an edge_order of 1 or 2, but got %" PRId64,
                          edge_order);
    if (spacing.kind == TSVM_LIST && spacing.list->count != (size_t)dims.count)
        return tsvm_error(TSVM_ERR_VALUE, "expected %d spacings, but got %zu", dims.count,
                          spacing.list->count);
    tsvm_list *results;
    TSVM_TRY(tsvm_return_new_list(call, dims.count, &results));
    for (int i = 0; i < dims.count; i++) {
        TSVM_TRY(tsvm_wrap_dim(dims.at[i], y->rank, &dim));
        TSVM_TRY(gradient_along(call, y,
                                spacing.kind == TSVM_LIST ? spacing.list->items[i] : spacing, dim,
                                edge_order, &slopes));
        results->items[i] = tsvm_retain(tsvm_of_tensor(slopes));
    }
    return NULL;
}

const tsvm_op_def tsvm_running_ops[] = {
    {"aten::cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor", op_running, 0,
     TSVM_REDUCE_SUM, .autocast = TSVM_AUTOCAST_FLOAT32, .gives = TSVM_GIVES_PROMOTED},
    {"aten::cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor", op_running, 0,
     TSVM_REDUCE_PRODUCT, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)", op_running, 0,
     TSVM_REDUCE_MAX},
    {"aten::cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)", op_running, 0,
     TSVM_REDUCE_MIN},
    {"aten::logcumsumexp(Tensor self, int dim) -> Tensor", op_running, 0, TSVM_REDUCE_LOG_SUM_EXP},
    {"aten::_logcumsumexp(Tensor self, int dim) -> Tensor", op_running, 0, TSVM_REDUCE_LOG_SUM_EXP},
    {"aten::diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor",
     op_diff},
    {"aten::trapezoid.x(Tensor y, Tensor x, *, int dim=-1) -> Tensor", op_trapezoid},
    {"aten::trapezoid.dx(Tensor y, *, Scalar dx=1, int dim=-1) -> Tensor", op_trapezoid},
    {"aten::trapz.x(Tensor y, Tensor x, *, int dim=-1) -> Tensor", op_trapezoid},
    {"aten::trapz.dx(Tensor y, *, float dx=1., int dim=-1) -> Tensor", op_trapezoid},
    {"aten::cumulative_trapezoid.x(Tensor y, Tensor x, *, int dim=-1) -> Tensor", op_trapezoid, 0,
     true},
    {"aten::cumulative_trapezoid.dx(Tensor y, *, Scalar dx=1, int dim=-1) -> Tensor", op_trapezoid,
     0, true},
    {"aten::gradient.scalarint(Tensor self, *, Scalar? spacing=None, int? dim=None, int edge_order=1) -> Tensor[]",
     op_gradient},
    {"aten::gradient.scalararray(Tensor self, *, Scalar spacing, int[] dim, int edge_order=1) -> Tensor[]",
     op_gradient},
    {"aten::gradient.array(Tensor self, *, int[] dim, int edge_order=1) -> Tensor[]", op_gradient},
    {"aten::gradient.scalarrayint(Tensor self, *, Scalar[] spacing, int? dim=None, int edge_order=1) -> Tensor[]",
     op_gradient},
    {"aten::gradient.scalarrayarray(Tensor self, *, Scalar[] spacing, int[] dim, int edge_order=1) -> Tensor[]",
     op_gradient},
    {"aten::gradient.tensorarrayint(Tensor self, *, Tensor[] spacing, int? dim=None, int edge_order=1) -> Tensor[]",
     op_gradient},
    {"aten::gradient.tensorarray(Tensor self, *, Tensor[] spacing, int[] dim, int edge_order=1) -> Tensor[]",
     op_gradient},
    {0},
};
