/* Variances, covariances and correlations. */
#include "ops/tensor/map.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

/* Reads (self, unbiased), or (self, dim, unbiased or correction, keepdim). The variant says whether
 * to take the square root. */
static tsvm_status *op_spread(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *spread, *mean = NULL;
    bool has_dims = call->arg_count > 2, with_mean = call->op->schema.result_count == 2;
    uint32_t dims = TSVM_ALL_DIMS;
    if (has_dims)
        TSVM_TRY(tsvm_arg_dims(call, 1, x, &dims));
    TSVM_TRY(tsvm_spread(call, x, dims, tsvm_arg_float_or(call, has_dims ? 2 : 1, 1),
                         has_dims && tsvm_arg_bool(call, 3), call->op->variant, &spread,
                         with_mean ? &mean : NULL));
    TSVM_TRY(tsvm_return_tensor(call, spread));
    return with_mean ? tsvm_return_tensor(call, mean) : NULL;
}

/* Multiplies *weights by the weights of each observation that argument `at` has, if any. */
static tsvm_status *weigh(tsvm_op_call *call, int at, int category, tsvm_tensor **weights) {
    tsvm_tensor *given = tsvm_arg_optional_tensor(call, at), *least;
    const char *name = call->op->schema.arguments[at].name;
    if (!given)
        return NULL;
    TSVM_TRY(tsvm_expect_sizes(given, name, 1, (*weights)->size));
    if (tsvm_dtype_category(given->dtype) != category)
        return tsvm_error(TSVM_ERR_TYPE, "expected %s %s, but got %s",
                          category == 1 ? "integer" : "floating-point", name,
                          tsvm_dtype_name(given->dtype));
    tsvm_value smallest = tsvm_of_int(0);
    if (given->size[0] > 0) {
        TSVM_TRY(tsvm_amin(call, given, TSVM_ALL_DIMS, false, &least));
        TSVM_TRY(tsvm_item(call, least, &smallest));
    }
    if (!(tsvm_number_to_float(smallest) >= 0))
        return tsvm_error(TSVM_ERR_VALUE, "%s can't be negative", name);
    return tsvm_binary(call, TSVM_MAP_MUL, *weights, given, weights);
}

static tsvm_status *total_of(tsvm_op_call *call, const tsvm_tensor *weights, double *out) {
    tsvm_tensor *sum;
    tsvm_value total;
    TSVM_TRY(tsvm_accumulate(call, TSVM_REDUCE_SUM, weights, TSVM_ALL_DIMS, false, TSVM_FLOAT64, 1,
                             &sum));
    TSVM_TRY(tsvm_item(call, sum, &total));
    *out = total.f;
    return NULL;
}

/* Gives each observation's weight, their total, and what to divide the sums of products by. */
static tsvm_status *read_weights(tsvm_op_call *call, int64_t count, tsvm_tensor **weights,
                                 double *total, double *divisor) {
    bool has_weights = call->arg_count > 1;
    double correction = has_weights ? tsvm_arg_float(call, 1) : 1;
    TSVM_TRY(tsvm_full(call, TSVM_INT64, 1, &count, tsvm_of_int(1), weights));
    if (has_weights) {
        TSVM_TRY(weigh(call, 2, tsvm_dtype_category(TSVM_INT64), weights));
        TSVM_TRY(weigh(call, 3, tsvm_dtype_category(TSVM_FLOAT32), weights));
    }
    TSVM_TRY(total_of(call, *weights, total));
    if (*total == 0 && count > 0)
        return tsvm_error(TSVM_ERR_VALUE, "the weights sum to zero");
    tsvm_tensor *reliability = has_weights ? tsvm_arg_optional_tensor(call, 3) : NULL;
    if (reliability) {
        double weighted;
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, *weights, reliability, &reliability));
        TSVM_TRY(total_of(call, reliability, &weighted));
        correction *= weighted / *total;
    }
    *divisor = fmax(0, *total - correction);
    return NULL;
}

/* Rows are variables, and columns are observations. Always gives a matrix. */
static tsvm_status *covariance(tsvm_op_call *call, tsvm_tensor **out) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *weights, *weighted, *mean;
    TSVM_TRY(tsvm_expect_rank(x, "the input", 0, 2));
    if (x->dtype == TSVM_BOOL8)
        return tsvm_error(TSVM_ERR_TYPE, "expected a tensor of numbers, but got bool");
    while (x->rank < 2)
        TSVM_TRY(tsvm_unsqueeze(call, x, 0, &x));
    double total, divisor;
    TSVM_TRY(read_weights(call, x->size[1], &weights, &total, &divisor));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, x, weights, &weighted));
    TSVM_TRY(tsvm_sum(call, weighted, 1U << 1, true, &mean));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_DIV, mean, tsvm_of_float(total), &mean));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, x, mean, &x));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, x, weights, &weighted));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_CONJ, weighted, &weighted));
    TSVM_TRY(tsvm_transpose(call, weighted, 0, 1, &weighted));
    TSVM_TRY(tsvm_matmul(call, x, weighted, out));
    return tsvm_binary_number(call, TSVM_MAP_DIV, *out, tsvm_of_float(divisor), out);
}

static tsvm_status *normalise(tsvm_op_call *call, tsvm_tensor **matrix) {
    tsvm_tensor *deviations;
    TSVM_TRY(tsvm_diagonal(call, *matrix, 0, 0, 1, &deviations));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_SQRT, deviations, &deviations));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, *matrix, deviations, matrix));
    TSVM_TRY(tsvm_unsqueeze(call, deviations, 1, &deviations));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, *matrix, deviations, matrix));
    bool is_complex = tsvm_dtype_is_complex((*matrix)->dtype);
    if (is_complex)
        TSVM_TRY(tsvm_view_as_real(call, *matrix, matrix));
    tsvm_value operands[] = {tsvm_of_tensor(*matrix), tsvm_of_int(-1), tsvm_of_int(1)};
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_CLAMP, operands, 3, matrix));
    return is_complex ? tsvm_view_as_complex(call, *matrix, matrix) : NULL;
}

/* The variant says whether to give correlations. */
static tsvm_status *op_cov(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(covariance(call, &out));
    if (call->op->variant)
        TSVM_TRY(normalise(call, &out));
    if (out->size[0] == 1)
        TSVM_TRY(tsvm_reshape(call, out, 0, out->size, &out));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_statistics_ops[] = {
    {"aten::var(Tensor self, bool unbiased=True) -> Tensor", op_spread},
    {"aten::var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor",
     op_spread},
    {"aten::var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor",
     op_spread},
    {"aten::var_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)", op_spread},
    {"aten::var_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> (Tensor, Tensor)",
     op_spread},
    {"aten::var_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> (Tensor, Tensor)",
     op_spread},
    {"aten::std(Tensor self, bool unbiased=True) -> Tensor", op_spread, 0, true,
     .quantised = TSVM_MAPS_VALUES},
    {"aten::std.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor",
     op_spread, 0, true, .quantised = TSVM_MAPS_VALUES},
    {"aten::std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor",
     op_spread, 0, true, .quantised = TSVM_MAPS_VALUES},
    {"aten::std_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)", op_spread, 0, true},
    {"aten::std_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> (Tensor, Tensor)",
     op_spread, 0, true},
    {"aten::std_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> (Tensor, Tensor)",
     op_spread, 0, true},
    {"aten::cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor",
     op_cov, TSVM_OP_SYNCHRONISES},
    {"aten::corrcoef(Tensor self) -> Tensor", op_cov, TSVM_OP_SYNCHRONISES, true},
    {0},
};
