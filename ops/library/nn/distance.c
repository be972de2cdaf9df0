/* Distances and similarities between vectors. */
#include "ops/library/nn/distance.h"

#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/record.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

enum {
    /* Past this many vectors on either side, PyTorch takes Euclidean distances from a product. */
    MOST_DIRECT_VECTORS = 25,
    DIFFERENCES_AT_ONCE = 1 << 16,
};

static tsvm_status *norm_of_rows(tsvm_op_call *call, const tsvm_tensor *x, double order, bool keep,
                                 tsvm_tensor **out) {
    return tsvm_vector_norm(call, x, order, 1U << tsvm_max(x->rank - 1, 0), keep, out);
}

tsvm_status *tsvm_pairwise_distance(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                                    double order, double eps, bool keep, tsvm_tensor **out) {
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, a, b, out));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_ADD, *out, tsvm_of_float(eps), out));
    return norm_of_rows(call, *out, order, keep, out);
}

static tsvm_status *op_pairwise_distance(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_pairwise_distance(call, tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1),
                                    tsvm_arg_float(call, 2), tsvm_arg_float(call, 3),
                                    tsvm_arg_bool(call, 4), &out));
    return tsvm_return_tensor(call, out);
}

/* As in PyTorch, the gradient passes as if the length had been left alone. */
static tsvm_status *at_least_eps(tsvm_op_call *call, tsvm_tensor **length) {
    tsvm_tensor *plain, *clamped;
    if (!tsvm_is_recording(call))
        return tsvm_binary_number(call, TSVM_MAP_MAXIMUM, *length, call->args[3], length);
    TSVM_TRY(tsvm_clone(call, *length, length));
    TSVM_TRY(tsvm_detached(call, *length, &plain));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MAXIMUM, plain, call->args[3], &clamped));
    return tsvm_copy_into(call, plain, clamped);
}

static tsvm_status *op_cosine_similarity(tsvm_op_call *call) {
    tsvm_dtype dtype = tsvm_result_dtype(call->args, 2);
    tsvm_ints shape = {0};
    tsvm_tensor *units[2], *length, *out;
    int dim;
    for (int i = 0; i < 2; i++)
        TSVM_TRY(tsvm_broadcast_with(&shape, tsvm_arg_tensor(call, i)));
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 2), shape.count, &dim));
    if (tsvm_arg_float(call, 3) < 0)
        return tsvm_error(TSVM_ERR_VALUE, "expected an eps of 0 or more, but got %g",
                          tsvm_arg_float(call, 3));
    for (int i = 0; i < 2; i++) {
        TSVM_TRY(tsvm_cast(call, tsvm_arg_tensor(call, i), dtype, &units[i]));
        TSVM_TRY(tsvm_expect_floating(units[i], "the inputs"));
        /* Only a dimension that is summed over needs to be broadcast beforehand. */
        int64_t size[TSVM_MAX_RANK];
        for (int d = 0, added = shape.count - units[i]->rank; d < shape.count; d++)
            size[d] = d == dim ? shape.at[d] : d < added ? 1 : -1;
        TSVM_TRY(tsvm_expand(call, units[i], shape.count, size, &units[i]));
        TSVM_TRY(tsvm_vector_norm(call, units[i], 2, 1U << dim, true, &length));
        TSVM_TRY(at_least_eps(call, &length));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, units[i], length, &units[i]));
    }
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, units[0], units[1], &out));
    TSVM_TRY(tsvm_sum(call, out, 1U << dim, false, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *check_order(const tsvm_tensor *x, double order) {
    if (!(order >= 0))
        return tsvm_error(TSVM_ERR_VALUE, "expected a p of 0 or more, but got %g", order);
    return tsvm_expect_floating(x, "the input");
}

/* Short vectors are laid side by side, so that the loops run across many of them. */
static tsvm_status *side_by_side(tsvm_op_call *call, tsvm_tensor **vectors) {
    if ((*vectors)->size[(*vectors)->rank - 1] >= (*vectors)->size[(*vectors)->rank - 2])
        return NULL;
    TSVM_TRY(tsvm_transpose(call, *vectors, -1, -2, vectors));
    TSVM_TRY(tsvm_contiguous(call, *vectors, vectors));
    return tsvm_transpose(call, *vectors, -1, -2, vectors);
}

/* Writes the norms of b - a along the last dimension, and lets go of the differences. */
static tsvm_status *measure_into(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                                 double order, const tsvm_tensor *target) {
    size_t mark = tsvm_exec_mark(call->exec);
    tsvm_tensor *distances;
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, b, a, &distances));
    if (tsvm_numel(distances) == 0)
        return tsvm_fill_with(call, target, tsvm_of_int(0));
    TSVM_TRY(norm_of_rows(call, distances, order, false, &distances));
    TSVM_TRY(tsvm_copy_into(call, target, distances));
    tsvm_exec_release_to(call->exec, mark);
    return tsvm_exec_poll(call->exec);
}

/* A few rows of `a` at a time, to bound the memory. */
static tsvm_status *measure_directly(tsvm_op_call *call, tsvm_tensor *a, tsvm_tensor *b,
                                     double order, tsvm_tensor **out) {
    int64_t rows = a->size[a->rank - 2], depth = a->size[a->rank - 1];
    TSVM_TRY(tsvm_unsqueeze(call, a, -2, &a));
    TSVM_TRY(side_by_side(call, &b));
    TSVM_TRY(tsvm_unsqueeze(call, b, -3, &b));
    tsvm_ints shape = {0};
    TSVM_TRY(tsvm_broadcast_with(&shape, a));
    TSVM_TRY(tsvm_broadcast_with(&shape, b));
    TSVM_TRY(tsvm_empty(call, a->dtype, shape.count - 1, shape.at, out));
    if (tsvm_numel(*out) == 0)
        return NULL;
    int64_t step = 1 + DIFFERENCES_AT_ONCE / (tsvm_numel(*out) / rows) / tsvm_max(depth, 1);
    for (int64_t row = 0; row < rows; row += step) {
        tsvm_tensor *some, *target;
        TSVM_TRY(tsvm_slice(call, a, -3, row, row + step, 1, &some));
        TSVM_TRY(tsvm_slice(call, *out, -2, row, row + step, 1, &target));
        TSVM_TRY(measure_into(call, some, b, order, target));
    }
    return NULL;
}

/* The root of |a|^2 + |b|^2 - 2 a.b, which is the product of [-2a, |a|^2, 1] and [b, 1, |b|^2]. */
static tsvm_status *measure_by_product(tsvm_op_call *call, tsvm_tensor *a, tsvm_tensor *b,
                                       tsvm_tensor **out) {
    tsvm_tensor *sides[] = {a, b};
    for (int side = 0; side < 2; side++) {
        tsvm_tensor *x = sides[side], *extra[2];
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_SQUARE, x, &extra[side]));
        TSVM_TRY(tsvm_sum(call, extra[side], 1U << (x->rank - 1), true, &extra[side]));
        TSVM_TRY(
            tsvm_full(call, x->dtype, x->rank, extra[side]->size, tsvm_of_int(1), &extra[!side]));
        if (side == 0)
            TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, x, tsvm_of_int(-2), &x));
        tsvm_value parts[] = {tsvm_of_tensor(x), tsvm_of_tensor(extra[0]),
                              tsvm_of_tensor(extra[1])};
        TSVM_TRY(tsvm_cat(call, parts, 3, -1, &sides[side]));
    }
    TSVM_TRY(tsvm_transpose(call, sides[1], -1, -2, &sides[1]));
    TSVM_TRY(tsvm_matmul(call, sides[0], sides[1], out));
    for (int step = 0; step < 2; step++)
        TSVM_TRY(tsvm_apply_formula(call, step ? TSVM_MAP_SQRT : TSVM_MAP_RELU,
                                    (tsvm_value[]){tsvm_of_tensor(*out)}, TSVM_NO_DTYPE, true,
                                    out));
    return NULL;
}

static tsvm_status *op_cdist(tsvm_op_call *call) {
    enum { PRODUCT_IF_LARGE, ALWAYS_PRODUCT, NEVER_PRODUCT };
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1), *out;
    double order = call->arg_count > 2 ? tsvm_arg_float(call, 2) : 2;
    int64_t mode =
        call->arg_count > 2 ? tsvm_arg_int_or(call, 3, PRODUCT_IF_LARGE) : ALWAYS_PRODUCT;
    TSVM_TRY(tsvm_expect_rank(a, "x1", 2, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_expect_rank(b, "x2", 2, TSVM_MAX_RANK));
    TSVM_TRY(check_order(a, order));
    TSVM_TRY(tsvm_expect_dtype(b, "x2", a->dtype));
    if (a->size[a->rank - 1] != b->size[b->rank - 1])
        return tsvm_error(TSVM_ERR_SHAPE, "expected vectors of one length, but got %s and %s",
                          tsvm_show_sizes(a).text, tsvm_show_sizes(b).text);
    if (mode < PRODUCT_IF_LARGE || mode > NEVER_PRODUCT)
        return tsvm_error(TSVM_ERR_VALUE, "expected a compute_mode of 0 to 2, but got %" PRId64,
                          mode);
    bool large = tsvm_max(a->size[a->rank - 2], b->size[b->rank - 2]) > MOST_DIRECT_VECTORS;
    if (order == 2 && (mode == ALWAYS_PRODUCT || (mode == PRODUCT_IF_LARGE && large)))
        TSVM_TRY(measure_by_product(call, a, b, &out));
    else
        TSVM_TRY(measure_directly(call, a, b, order, &out));
    return tsvm_return_tensor(call, out);
}

/* From each row to all the rows after it. */
static tsvm_status *op_pdist(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(x, "the input", 2, 2));
    TSVM_TRY(check_order(x, tsvm_arg_float(call, 1)));
    int64_t rows = x->size[0];
    if (rows > INT32_MAX)
        return tsvm_out_of_memory();
    tsvm_tensor *out, *one, *later, *target;
    TSVM_TRY(tsvm_empty(call, x->dtype, 1, (int64_t[]){rows * (rows - 1) / 2}, &out));
    TSVM_TRY(side_by_side(call, &x));
    for (int64_t left = rows - 1, at = 0; left > 0; at += left--) {
        TSVM_TRY(tsvm_select(call, x, 0, rows - left - 1, &one));
        TSVM_TRY(tsvm_narrow(call, x, 0, rows - left, left, &later));
        TSVM_TRY(tsvm_narrow(call, out, 0, at, left, &target));
        TSVM_TRY(measure_into(call, one, later, tsvm_arg_float(call, 1), target));
    }
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_distance_ops[] = {
    {"aten::pairwise_distance(Tensor x1, Tensor x2, float p=2., float eps=9.9999999999999995e-07, bool keepdim=False) -> Tensor",
     op_pairwise_distance},
    {"aten::cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor",
     op_cosine_similarity, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::cdist(Tensor x1, Tensor x2, float p=2., int? compute_mode=None) -> Tensor", op_cdist,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::_cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode) -> Tensor", op_cdist},
    {"aten::_euclidean_dist(Tensor x1, Tensor x2) -> Tensor", op_cdist},
    {"aten::_pdist_forward(Tensor self, float p=2.) -> Tensor", op_pdist},
    {"aten::pdist(Tensor self, float p=2.) -> Tensor", op_pdist, .autocast = TSVM_AUTOCAST_FLOAT32},
    {0},
};
