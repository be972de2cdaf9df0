/* Activation functions. */
#include "ops/library/elementwise/handlers.h"
#include "ops/tensor/random.h"
#include "ops/tensor/views.h"

static tsvm_status *op_hardtanh(tsvm_op_call *call) {
    if (tsvm_arg_tensor(call, 0)->dtype == TSVM_UINT8 &&
        fmin(tsvm_arg_float(call, 1), tsvm_arg_float(call, 2)) <= -1)
        return tsvm_error(TSVM_ERR_VALUE, "the limits for a uint8 tensor can't be negative");
    return tsvm_op_formula(call);
}

static tsvm_status *return_elu(tsvm_op_call *call, double alpha, double scale, double input_scale) {
    tsvm_value operands[] = {call->args[0], tsvm_of_float(alpha), tsvm_of_float(scale),
                             tsvm_of_float(input_scale)};
    return tsvm_return_formula(call, TSVM_MAP_ELU, operands);
}

static tsvm_status *op_celu(tsvm_op_call *call) {
    double alpha = tsvm_arg_float(call, 1);
    if (alpha == 0)
        return tsvm_error(TSVM_ERR_VALUE, "alpha can't be 0");
    return return_elu(call, alpha, 1, 1 / alpha);
}

static tsvm_status *op_selu(tsvm_op_call *call) {
    return return_elu(call, TSVM_SELU_ALPHA, TSVM_SELU_SCALE, 1);
}

static tsvm_status *op_gelu(tsvm_op_call *call) {
    int approximate;
    TSVM_TRY(tsvm_arg_choice(call, 1, (const char *const[]){"none", "tanh", NULL}, &approximate));
    return tsvm_return_formula(call, approximate ? TSVM_MAP_GELU_TANH : TSVM_MAP_GELU, call->args);
}

static tsvm_status *op_log_sigmoid(tsvm_op_call *call) {
    return tsvm_return_contiguous_formula(call, TSVM_MAP_LOG_SIGMOID, call->args, TSVM_NO_DTYPE);
}

static tsvm_status *op_prelu(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0), *weight = tsvm_arg_tensor(call, 1);
    TSVM_TRY(tsvm_expect_dtype(weight, "the weight", x->dtype));
    TSVM_TRY(tsvm_expect_rank(weight, "the weight", 0, 1));
    int64_t count = tsvm_numel(weight), channels = x->rank > 1 ? x->size[1] : 1;
    if (count != 1 && count != channels)
        return tsvm_error(TSVM_ERR_SHAPE, "expected 1 or %" PRId64 " weights, but got %" PRId64,
                          channels, count);
    tsvm_tensor *slopes;
    TSVM_TRY(tsvm_alias(call, weight, &slopes));
    slopes->rank = (int16_t)(count == 1 ? 0 : x->rank - 1);
    for (int d = 1; d < slopes->rank; d++)
        slopes->size[d] = slopes->stride[d] = 1;
    return tsvm_return_formula(call, TSVM_MAP_LEAKY_RELU,
                               (tsvm_value[]){call->args[0], tsvm_of_tensor(slopes)});
}

static tsvm_status *op_rrelu(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    double lower = tsvm_arg_float(call, 1), upper = tsvm_arg_float(call, 2);
    if (!(lower <= upper))
        return tsvm_error(TSVM_ERR_VALUE, "the lower bound %g is above the upper bound %g", lower,
                          upper);
    tsvm_value operands[] = {call->args[0], tsvm_of_float((lower + upper) / 2)};
    if (tsvm_arg_bool(call, 3)) {
        tsvm_tensor *slopes;
        TSVM_TRY(tsvm_empty(call, x->dtype, x->rank, x->size, &slopes));
        TSVM_TRY(tsvm_draw(call, slopes, TSVM_RANDOM_UNIFORM, lower, upper));
        operands[1] = tsvm_of_tensor(slopes);
    }
    return tsvm_return_contiguous_formula(call, TSVM_MAP_LEAKY_RELU, operands, TSVM_NO_DTYPE);
}

static tsvm_status *op_glu(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int dim;
    TSVM_TRY(tsvm_expect_rank(x, "the input", 1, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 1), x->rank, &dim));
    int64_t half = x->size[dim] / 2;
    if (x->size[dim] % 2 != 0)
        return tsvm_error(TSVM_ERR_SHAPE, "expected an even size in dimension %d, but got %" PRId64,
                          dim, x->size[dim]);
    tsvm_tensor *values, *gates, *out;
    TSVM_TRY(tsvm_narrow(call, x, dim, 0, half, &values));
    TSVM_TRY(tsvm_narrow(call, x, dim, half, half, &gates));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_GLU, values, gates, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_softshrink(tsvm_op_call *call) {
    double lambda = tsvm_arg_float(call, 1);
    if (!(lambda >= 0 && lambda <= tsvm_largest_finite(tsvm_arg_tensor(call, 0)->dtype)))
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a lambda from 0 to the dtype's largest number, but got %g",
                          lambda);
    return tsvm_op_formula(call);
}

const tsvm_op_def tsvm_activation_ops[] = {
    {"aten::relu(Tensor self) -> Tensor", TSVM_FORMULA_ROW(RELU), .quantised = TSVM_MAPS_VALUES,
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::relu6(Tensor self) -> Tensor", TSVM_FORMULA_ROW(RELU6), .quantised = TSVM_MAPS_VALUES},
    {"aten::hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor", op_hardtanh,
     TSVM_OP_FORMULA, TSVM_MAP_HARDTANH, TSVM_ELEMENTWISE, .quantised = TSVM_MAPS_VALUES},
    {"aten::threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor",
     TSVM_FORMULA_ROW(THRESHOLD), .quantised = TSVM_MAPS_VALUES},
    {"aten::leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor",
     TSVM_FORMULA_ROW(LEAKY_RELU), .quantised = TSVM_MAPS_VALUES},
    {"aten::prelu(Tensor self, Tensor weight) -> Tensor", op_prelu, TSVM_BY_CHANNEL,
     .autocast = TSVM_AUTOCAST_LOWER, .quantised = TSVM_MAPS_VALUES},
    {"aten::_prelu_kernel(Tensor self, Tensor weight) -> Tensor", TSVM_FORMULA_ROW(LEAKY_RELU),
     .quantised = TSVM_MAPS_VALUES},
    {"aten::rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.33333333333333331, bool training=False @training, Generator? generator=None) -> Tensor",
     op_rrelu, TSVM_OP_RANDOM},
    {"aten::elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor",
     TSVM_FORMULA_ROW(ELU)},
    {"aten::celu(Tensor self, Scalar alpha=1.) -> Tensor", op_celu, TSVM_ELEMENTWISE},
    {"aten::selu(Tensor self) -> Tensor", op_selu, TSVM_ELEMENTWISE},
    {"aten::sigmoid(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SIGMOID),
     .quantised = TSVM_MAPS_TO_UNIT},
    {"aten::special_expit(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SIGMOID)},
    {"aten::log_sigmoid(Tensor self) -> Tensor", op_log_sigmoid},
    {"aten::silu(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SILU)},
    {"aten::glu(Tensor self, int dim=-1) -> Tensor", op_glu},
    {"aten::gelu(Tensor self, *, str approximate=\"none\") -> Tensor", op_gelu, TSVM_OP_FORMULA,
     TSVM_MAP_GELU, TSVM_ELEMENTWISE, .autocast = TSVM_AUTOCAST_FLOAT32,
     .quantised = TSVM_MAPS_VALUES},
    {"aten::softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor",
     TSVM_FORMULA_ROW(SOFTPLUS), .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::mish(Tensor self) -> Tensor", TSVM_FORMULA_ROW(MISH)},
    {"aten::hardsigmoid(Tensor self) -> Tensor", TSVM_FORMULA_ROW(HARDSIGMOID),
     .quantised = TSVM_MAPS_TO_UNIT},
    {"aten::hardswish(Tensor self) -> Tensor", TSVM_FORMULA_ROW(HARDSWISH)},
    {"aten::hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor", TSVM_FORMULA_ROW(HARDSHRINK)},
    {"aten::softshrink(Tensor self, Scalar lambd=0.5) -> Tensor", op_softshrink, 0,
     TSVM_MAP_SOFTSHRINK},
    {0},
};
