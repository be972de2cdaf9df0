/* Sums, products, extremes, norms and their running forms. */
#include "ops/autograd/nodes.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"

#include <math.h>

enum { INPUT, RESULT, SLOTS };

typedef struct {
    uint32_t dims;
    double number; /* a sum's divisor, or a norm's order */
} reduction;

static tsvm_status *attach_reduction(tsvm_op_call *call, tsvm_backward_fn *backward,
                                     const tsvm_tensor *x, reduction details, int saved_count,
                                     tsvm_tensor *result) {
    tsvm_tape_node *node;
    if (!tsvm_is_tracked(call, x) || tsvm_dtype_category(result->dtype) < TSVM_FLOATING_DTYPE)
        return NULL;
    TSVM_TRY(tsvm_new_node(call, backward, &x, 1, saved_count, sizeof details, &node));
    *(reduction *)node->details = details;
    TSVM_TRY(tsvm_attach(call, node, result));
    TSVM_TRY(saved_count > INPUT ? tsvm_save_tensor(call, node, INPUT, x) : NULL);
    return saved_count > RESULT ? tsvm_save_tensor(call, node, RESULT, result) : NULL;
}

static const reduction *details_of(const tsvm_tape_node *node) {
    return node->details;
}

/* Gives a result, or its gradient, a size of 1 for each dimension that was reduced. */
static tsvm_status *restore_dims(tsvm_op_call *call, const tsvm_tape_node *node, tsvm_tensor **x) {
    const tsvm_tensor *input = &node->inputs[0]->layout;
    for (int d = 0; (*x)->rank < input->rank; d++)
        if (details_of(node)->dims >> d & 1)
            TSVM_TRY(tsvm_unsqueeze(call, *x, d, x));
    return NULL;
}

static tsvm_status *load_both(tsvm_op_call *call, const tsvm_tape_node *node, tsvm_tensor **x,
                              tsvm_tensor **y, tsvm_tensor **gradient) {
    TSVM_TRY(tsvm_load_tensor(call, node, INPUT, x));
    TSVM_TRY(tsvm_load_tensor(call, node, RESULT, y));
    TSVM_TRY(restore_dims(call, node, y));
    return restore_dims(call, node, gradient);
}

static tsvm_status *sum_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    const tsvm_tensor *input = &node->inputs[0]->layout;
    if (details_of(node)->number != 1)
        TSVM_TRY(
            tsvm_with_number(call, TSVM_MAP_DIV, gradient, details_of(node)->number, &gradient));
    TSVM_TRY(restore_dims(call, node, &gradient));
    TSVM_TRY(tsvm_expand(call, gradient, input->rank, input->size, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

/* out[i] = x[i + by] along a dimension, or `fill` where there is no such element. */
static tsvm_status *shift(tsvm_op_call *call, const tsvm_tensor *x, int dim, int64_t by,
                          double fill, tsvm_tensor **out) {
    tsvm_ints pad = {2 * (x->rank - dim)};
    pad.at[pad.count - 2] = -by;
    pad.at[pad.count - 1] = by;
    return tsvm_pad(call, x, &pad, TSVM_PAD_CONSTANT, tsvm_of_float(fill), out);
}

/* The product of the elements before each. Nothing is divided, so zeros need no care. */
static tsvm_status *products_before(tsvm_op_call *call, const tsvm_tensor *x, int dim,
                                    tsvm_tensor **out) {
    TSVM_TRY(shift(call, x, dim, -1, 1, out));
    return tsvm_running(call, TSVM_REDUCE_PRODUCT, *out, dim, x->dtype, out, NULL);
}

/* Over one dimension. */
static tsvm_status *product_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                     tsvm_tensor *gradient) {
    uint32_t dims = details_of(node)->dims;
    tsvm_tensor *x, *before, *after;
    TSVM_TRY(tsvm_load_tensor(call, node, INPUT, &x));
    if (tsvm_numel(x) == 0)
        return tsvm_pass_zeros(call, node, 0);
    TSVM_TRY(products_before(call, x, __builtin_ctz(dims), &before));
    TSVM_TRY(tsvm_flip(call, x, dims, &after));
    TSVM_TRY(products_before(call, after, __builtin_ctz(dims), &after));
    TSVM_TRY(tsvm_flip(call, after, dims, &after));
    TSVM_TRY(tsvm_times(call, before, after, &x));
    TSVM_TRY(tsvm_times(call, x, gradient, &x));
    return tsvm_pass(call, node, 0, x);
}

static tsvm_status *record_product(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
                                   bool keep, tsvm_dtype dtype, tsvm_tensor **out) {
    int rank = x->rank;
    dims &= (1U << rank) - 1;
    TSVM_TRY(dims ? tsvm_cast(call, x, dtype, out) : tsvm_empty_like(call, x, dtype, out));
    TSVM_TRY(dims ? NULL : tsvm_copy_into(call, *out, x));
    for (int d = 0; d < rank; d++) {
        const tsvm_tensor *factors = *out;
        if (!(dims >> d & 1))
            continue;
        TSVM_TRY(TSVM_UNRECORDED(call, tsvm_accumulate(call, TSVM_REDUCE_PRODUCT, factors, 1U << d,
                                                       true, dtype, 1, out)));
        TSVM_TRY(attach_reduction(call, product_backward, factors, (reduction){1U << d}, 1, *out));
    }
    return keep ? NULL : tsvm_squeeze_dims(call, *out, dims, out);
}

tsvm_status *tsvm_record_accumulate(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                                    uint32_t dims, bool keep, tsvm_dtype dtype, double divisor,
                                    tsvm_tensor **out) {
    bool is_tracked = tsvm_is_tracked(call, x) && tsvm_dtype_category(dtype) >= TSVM_FLOATING_DTYPE;
    if (is_tracked && kind == TSVM_REDUCE_PRODUCT && divisor == 1)
        return record_product(call, x, dims, keep, dtype, out);
    TSVM_TRY(
        TSVM_UNRECORDED(call, tsvm_accumulate(call, kind, x, dims, keep, dtype, divisor, out)));
    if (is_tracked && kind != TSVM_REDUCE_SUM)
        return tsvm_give_up(call);
    return attach_reduction(call, sum_backward, x, (reduction){dims, divisor}, 0, *out);
}

/* Ties share the gradient evenly. A NaN is the extreme wherever there is one. */
static tsvm_status *extreme_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                     tsvm_tensor *gradient) {
    tsvm_tensor *x, *y, *won, *is_nan, *counts;
    TSVM_TRY(load_both(call, node, &x, &y, &gradient));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_EQ, x, y, &won));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_ISNAN, x, &is_nan));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_LOGICAL_OR, won, is_nan, &won));
    TSVM_TRY(tsvm_cast(call, won, x->dtype, &won));
    TSVM_TRY(tsvm_sum(call, won, details_of(node)->dims, true, &counts));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, gradient, counts, &gradient));
    TSVM_TRY(tsvm_times(call, gradient, won, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

tsvm_status *tsvm_record_extreme(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                                 uint32_t dims, bool keep, tsvm_tensor **out) {
    TSVM_TRY(TSVM_UNRECORDED(
        call, (kind == TSVM_REDUCE_MAX ? tsvm_amax : tsvm_amin)(call, x, dims, keep, out)));
    return attach_reduction(call, extreme_backward, x, (reduction){dims}, SLOTS, *out);
}

/* Only the element that an index names has a gradient. */
tsvm_status *tsvm_record_extremes(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                                  int dim, bool keep, tsvm_tensor **values, tsvm_tensor **indices) {
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_extremes(call, kind, x, dim, true, values, indices)));
    TSVM_TRY(tsvm_gather_along(call, x, dim, *indices, values));
    TSVM_TRY(keep ? NULL : tsvm_squeeze(call, *values, dim, values));
    return keep ? NULL : tsvm_squeeze(call, *indices, dim, indices);
}

/* sign(x) (|x| / y)^(order - 1), which is taken to be 0 where x or y is. */
static tsvm_status *norm_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    double order = details_of(node)->number;
    tsvm_tensor *x, *y, *is_zero, *slope;
    if (order == 0)
        return tsvm_pass_zeros(call, node, 0);
    TSVM_TRY(load_both(call, node, &x, &y, &gradient));
    TSVM_TRY(tsvm_with_number(call, TSVM_MAP_EQ, y, 0, &is_zero));
    TSVM_TRY(tsvm_replace_where(call, is_zero, INFINITY, y, &y));
    if (order == 2) {
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, gradient, y, &gradient));
        TSVM_TRY(tsvm_times(call, x, gradient, &gradient));
        return tsvm_pass(call, node, 0, gradient);
    }
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_SIGN, x, &slope));
    if (order != 1) {
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_ABS, x, &x));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, x, y, &x));
        TSVM_TRY(tsvm_with_number(call, TSVM_MAP_EQ, x, 0, &is_zero));
        TSVM_TRY(tsvm_replace_where(call, is_zero, 1, x, &x));
        TSVM_TRY(tsvm_with_number(call, TSVM_MAP_POW, x, order - 1, &x));
        TSVM_TRY(tsvm_replace_where(call, is_zero, 0, x, &x));
        TSVM_TRY(tsvm_times(call, slope, x, &slope));
    }
    TSVM_TRY(tsvm_times(call, slope, gradient, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

tsvm_status *tsvm_record_vector_norm(tsvm_op_call *call, const tsvm_tensor *x, double order,
                                     uint32_t dims, bool keep, tsvm_tensor **out) {
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_vector_norm(call, x, order, dims, keep, out)));
    return attach_reduction(call, norm_backward, x, (reduction){dims, order}, SLOTS, *out);
}

/* As a norm, a standard deviation of 0 has the gradient 0. */
tsvm_status *tsvm_record_spread(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
                                double correction, bool keep, bool root, tsvm_tensor **spread,
                                tsvm_tensor **mean) {
    if (!tsvm_is_tracked(call, x) || !tsvm_has_derivatives(x->dtype)) {
        TSVM_TRY(tsvm_is_tracked(call, x) ? tsvm_give_up(call) : NULL);
        return TSVM_UNRECORDED(call,
                               tsvm_spread(call, x, dims, correction, keep, root, spread, mean));
    }
    double count = (double)tsvm_reduced_count(x, dims);
    double divisor = count == 0 ? 0 : fmax(0, count - correction);
    tsvm_tensor *centre, *distances;
    TSVM_TRY(tsvm_mean(call, x, dims, true, &centre));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, x, centre, &distances));
    if (mean)
        TSVM_TRY(tsvm_squeeze_dims(call, centre, keep ? 0 : dims, mean));
    if (root) {
        TSVM_TRY(tsvm_vector_norm(call, distances, 2, dims, keep, spread));
        return tsvm_with_number(call, TSVM_MAP_DIV, *spread, sqrt(divisor), spread);
    }
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_SQUARE, distances, &distances));
    return tsvm_accumulate(call, TSVM_REDUCE_SUM, distances, dims, keep, distances->dtype, divisor,
                           spread);
}

/* ---- Running reductions -------------------------------------------------------------------- */

static tsvm_status *running_sum_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                         tsvm_tensor *gradient) {
    uint32_t dims = details_of(node)->dims;
    TSVM_TRY(tsvm_flip(call, gradient, dims, &gradient));
    TSVM_TRY(tsvm_cumsum(call, gradient, __builtin_ctz(dims), &gradient));
    TSVM_TRY(tsvm_flip(call, gradient, dims, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

/* Replaces `*sums` by s, where s[i] = sums[i] + factors[i] s[i + 1], in steps that double. */
static tsvm_status *sum_from_end(tsvm_op_call *call, tsvm_tensor *factors, int dim,
                                 tsvm_tensor **sums) {
    for (int64_t by = 1; by < factors->size[dim]; by *= 2) {
        tsvm_tensor *later;
        TSVM_TRY(shift(call, *sums, dim, by, 0, &later));
        TSVM_TRY(tsvm_times(call, later, factors, &later));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, *sums, later, sums));
        TSVM_TRY(shift(call, factors, dim, by, 0, &later));
        TSVM_TRY(tsvm_times(call, factors, later, &factors));
    }
    return NULL;
}

static tsvm_status *running_product_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                             tsvm_tensor *gradient) {
    int dim = __builtin_ctz(details_of(node)->dims);
    tsvm_tensor *x, *y, *factors;
    TSVM_TRY(load_both(call, node, &x, &y, &gradient));
    TSVM_TRY(shift(call, x, dim, 1, 0, &factors));
    TSVM_TRY(sum_from_end(call, factors, dim, &gradient));
    TSVM_TRY(shift(call, y, dim, -1, 1, &y));
    TSVM_TRY(tsvm_times(call, gradient, y, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

/* No exponent is positive, so nothing overflows. */
static tsvm_status *running_log_sum_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                             tsvm_tensor *gradient) {
    int dim = __builtin_ctz(details_of(node)->dims);
    tsvm_tensor *x, *y, *factors;
    TSVM_TRY(load_both(call, node, &x, &y, &gradient));
    TSVM_TRY(shift(call, y, dim, 1, INFINITY, &factors));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, y, factors, &factors));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_EXP, factors, &factors));
    TSVM_TRY(sum_from_end(call, factors, dim, &gradient));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, x, y, &x));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_EXP, x, &x));
    TSVM_TRY(tsvm_times(call, gradient, x, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

tsvm_status *tsvm_record_running(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                                 int dim, tsvm_dtype dtype, tsvm_tensor **out,
                                 tsvm_tensor **indices) {
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_running(call, kind, x, dim, dtype, out, indices)));
    if (!tsvm_is_tracked(call, x))
        return NULL;
    if (x->rank == 0 || tsvm_numel(x) == 0)
        return tsvm_copy_into(call, *out, x);
    if (kind == TSVM_REDUCE_MAX || kind == TSVM_REDUCE_MIN)
        return indices ? tsvm_gather_along(call, x, dim, *indices, out) : tsvm_give_up(call);
    tsvm_backward_fn *backward = kind == TSVM_REDUCE_SUM       ? running_sum_backward
                                 : kind == TSVM_REDUCE_PRODUCT ? running_product_backward
                                                               : running_log_sum_backward;
    return attach_reduction(call, backward, x, (reduction){1U << dim},
                            kind == TSVM_REDUCE_SUM ? 0 : SLOTS, *out);
}
