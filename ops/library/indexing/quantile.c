/* Quantiles: values at fractional ranks of a sorted row. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

typedef enum { LINEAR, LOWER, HIGHER, MIDPOINT, NEAREST } interpolation;

static tsvm_status *read_fractions(tsvm_op_call *call, tsvm_dtype dtype, tsvm_tensor **q) {
    if (call->args[1].kind == TSVM_TENSOR)
        *q = tsvm_arg_tensor(call, 1);
    else
        TSVM_TRY(tsvm_one_number(call, dtype, call->args[1], q));
    TSVM_TRY(tsvm_expect_rank(*q, "q", 0, 1));
    TSVM_TRY(tsvm_expect_dtype(*q, "q", dtype));
    tsvm_tensor *host;
    TSVM_TRY(tsvm_cast(call, *q, TSVM_FLOAT64, &host));
    TSVM_TRY(tsvm_read_on_host(call, host, &host));
    const double *fractions = tsvm_data(host);
    for (int64_t i = 0; i < tsvm_numel(host); i++)
        if (!(fractions[i] >= 0 && fractions[i] <= 1))
            return tsvm_error(TSVM_ERR_VALUE, "expected q from 0 to 1, but got %g", fractions[i]);
    return NULL;
}

/* A row's NaNs come last, so where they count the answer is the last element. */
static tsvm_status *find_ranks(tsvm_op_call *call, const tsvm_tensor *sorted, const tsvm_tensor *q,
                               bool skip_nan, tsvm_tensor **ranks) {
    tsvm_value last = tsvm_of_int(sorted->size[sorted->rank - 1] - 1);
    tsvm_tensor *top, *has_nan;
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_EQ, sorted, sorted, &top));
    TSVM_TRY(tsvm_sum(call, top, 1U << (sorted->rank - 1), true, &top));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_SUB, top, tsvm_of_int(1), &top));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, q, top, ranks));
    if (skip_nan)
        return tsvm_binary_number(call, TSVM_MAP_MAXIMUM, *ranks, tsvm_of_int(0), ranks);
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_LT, top, last, &has_nan));
    return tsvm_where(call, has_nan, last, tsvm_of_tensor(*ranks), ranks);
}

static tsvm_status *at_rounded(tsvm_op_call *call, const tsvm_tensor *sorted, tsvm_tensor *ranks,
                               tsvm_formula rounding, tsvm_tensor **out) {
    TSVM_TRY(tsvm_unary(call, rounding, ranks, &ranks));
    TSVM_TRY(tsvm_cast(call, ranks, TSVM_INT64, &ranks));
    return tsvm_gather_along(call, sorted, -1, ranks, out);
}

static tsvm_status *interpolate(tsvm_op_call *call, const tsvm_tensor *sorted, tsvm_tensor *ranks,
                                interpolation how, tsvm_tensor **out) {
    if (how == HIGHER || how == NEAREST)
        return at_rounded(call, sorted, ranks, how == HIGHER ? TSVM_MAP_CEIL : TSVM_MAP_ROUND, out);
    TSVM_TRY(at_rounded(call, sorted, ranks, TSVM_MAP_FLOOR, out));
    if (how == LOWER)
        return NULL;
    tsvm_tensor *above, *weight;
    TSVM_TRY(at_rounded(call, sorted, ranks, TSVM_MAP_CEIL, &above));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_FRAC, ranks, &weight));
    tsvm_value operands[] = {tsvm_of_tensor(*out), tsvm_of_tensor(above),
                             how == MIDPOINT ? tsvm_of_float(0.5) : tsvm_of_tensor(weight)};
    return tsvm_elementwise(call, TSVM_MAP_LERP, operands, 3, out);
}

/* The variant says whether NaN is left out. */
static tsvm_status *op_quantile(tsvm_op_call *call) {
    static const char *const names[] = {"linear", "lower", "higher", "midpoint", "nearest", NULL};
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *q, *rows, *order, *ranks, *result;
    if ((x->dtype != TSVM_FLOAT32 && x->dtype != TSVM_FLOAT64) || tsvm_numel(x) == 0)
        return tsvm_error(TSVM_ERR_TYPE, "expected some float32 or float64 numbers, but got %s",
                          tsvm_show_tensor(x).text);
    bool whole = tsvm_arg_is_none(call, 2) || x->rank == 0;
    int how, dim;
    TSVM_TRY(tsvm_arg_choice(call, 4, names, &how));
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int_or(call, 2, 0), x->rank, &dim));
    TSVM_TRY(read_fractions(call, x->dtype, &q));
    TSVM_TRY(whole ? tsvm_flatten(call, x, 0, -1, &rows) : tsvm_movedim(call, x, dim, -1, &rows));
    TSVM_TRY(tsvm_sort_along(call, rows, -1, false, &rows, &order));
    TSVM_TRY(find_ranks(call, rows, q, call->op->variant, &ranks));
    TSVM_TRY(interpolate(call, rows, ranks, how, &result));

    tsvm_ints shape = {.count = q->rank, .at = {tsvm_numel(q)}};
    for (int d = 0; d < x->rank; d++) {
        bool reduced = whole || d == dim;
        if (!reduced || tsvm_arg_bool(call, 3))
            shape.at[shape.count++] = reduced ? 1 : x->size[d];
    }
    TSVM_TRY(tsvm_movedim(call, result, -1, 0, &result));
    TSVM_TRY(tsvm_reshape(call, result, shape.count, shape.at, &result));
    return tsvm_return_tensor(call, result);
}

const tsvm_op_def tsvm_quantile_ops[] = {
    {"aten::quantile(Tensor self, Tensor q, int? dim=None, bool keepdim=False, *, str interpolation=\"linear\") -> Tensor",
     op_quantile, TSVM_OP_SYNCHRONISES, false},
    {"aten::quantile.scalar(Tensor self, float q, int? dim=None, bool keepdim=False, *, str interpolation=\"linear\") -> Tensor",
     op_quantile, TSVM_OP_SYNCHRONISES, false},
    {"aten::nanquantile(Tensor self, Tensor q, int? dim=None, bool keepdim=False, *, str interpolation=\"linear\") -> Tensor",
     op_quantile, TSVM_OP_SYNCHRONISES, true},
    {"aten::nanquantile.scalar(Tensor self, float q, int? dim=None, bool keepdim=False, *, str interpolation=\"linear\") -> Tensor",
     op_quantile, TSVM_OP_SYNCHRONISES, true},
    {0},
};
