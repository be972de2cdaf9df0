/* Integer products with their epilogues, and maps between levels. */
#include "ops/library/fused/quantised.h"

#include "ops/tensor/views.h"

const tsvm_opaque_class tsvm_integer_plan_class = {"plan"}, tsvm_level_plan_class = {"plan"};

static tsvm_status *read_input(const tsvm_op_call *call, const tsvm_integer_plan *plan,
                               tsvm_quantised_product *product) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, TSVM_INTEGER_INPUT);
    if (plan->input_rank)
        TSVM_TRY(tsvm_expect_rank(input, "input", plan->input_rank, plan->input_rank));
    if (plan->input_dtype == TSVM_NO_DTYPE)
        return tsvm_expect_floating(input, "input");
    int64_t zero = tsvm_arg_int(call, TSVM_INTEGER_INPUT_ZERO);
    product->levels.input =
        tsvm_levels_of(plan->input_dtype, tsvm_arg_float(call, TSVM_INTEGER_INPUT_SCALE),
                       tsvm_max(tsvm_min(zero, INT32_MAX), INT32_MIN));
    return tsvm_expect_dtype(input, "input", plan->input_dtype);
}

/* Whether adding it would leave the result's dtype and sizes as they are, and its strides too if
 * those matter. */
static bool suits_epilogue(const tsvm_op_call *call, const tsvm_integer_plan *plan,
                           const tsvm_tensor *residual, const tsvm_ints *shape, bool any_strides) {
    if (residual->dtype != plan->product.dtype || residual->undefined ||
        residual->rank != shape->count ||
        memcmp(residual->size, shape->at, shape->count * sizeof *shape->at) != 0 ||
        !tsvm_same_device(tsvm_device_of(residual), call->device))
        return false;
    return any_strides ||
           (plan->is_convolution ? tsvm_is_channels_last(residual) : tsvm_is_contiguous(residual));
}

static tsvm_status *run_epilogue(tsvm_op_call *call, const tsvm_integer_plan *plan,
                                 tsvm_tensor **out) {
    if (!tsvm_arg_is_none(call, TSVM_INTEGER_STEPS))
        return tsvm_replay(call, tsvm_plan_of(call->args[TSVM_INTEGER_STEPS]), 0, *out, out);
    const tsvm_tensor *terms[2] = {*out, tsvm_arg_optional_tensor(call, TSVM_INTEGER_RESIDUAL)};
    if (!terms[1])
        return NULL;
    TSVM_TRY(tsvm_expect_dtype(terms[1], "input", plan->product.dtype));
    const tsvm_product_levels *levels = &plan->product.levels;
    int own = plan->residual_comes_first;
    tsvm_level_program add = {TSVM_LEVELS_ADD, levels->sum};
    add.input[own] = levels->out;
    add.input[!own] = levels->residual;
    return tsvm_map_levels(call, &add, terms[own], terms[!own], plan->product.dtype, out);
}

static bool float_result_is_channels_last(const tsvm_convolution *conv, const tsvm_tensor *input) {
    tsvm_tensor values = *input;
    values.dtype = TSVM_FLOAT32;
    if (input->rank == conv->weight->rank - 1) {
        memmove(values.size + 1, values.size, input->rank * sizeof *values.size);
        memmove(values.stride + 1, values.stride, values.rank++ * sizeof *values.stride);
        values.size[0] = 1;
        values.stride[0] = tsvm_stride_times(input->stride[0], input->size[0]);
    }
    return tsvm_convolution_gives_channels_last(conv, &values);
}

static tsvm_status *op_product(tsvm_op_call *call) {
    const tsvm_integer_plan *plan = (const void *)call->args[TSVM_INTEGER_PLAN].opaque->payload;
    const tsvm_tensor *input = tsvm_arg_tensor(call, TSVM_INTEGER_INPUT);
    const tsvm_tensor *residual = tsvm_arg_optional_tensor(call, TSVM_INTEGER_RESIDUAL);
    tsvm_convolution conv = plan->convolution;
    conv.weight = tsvm_arg_tensor(call, TSVM_INTEGER_WEIGHT);
    tsvm_quantised_product product = plan->product;
    product.weight_scale = tsvm_arg_tensor(call, TSVM_INTEGER_WEIGHT_SCALE);
    product.weight_zero = tsvm_arg_optional_tensor(call, TSVM_INTEGER_WEIGHT_ZERO);
    product.bias = tsvm_arg_optional_tensor(call, TSVM_INTEGER_BIAS);
    TSVM_TRY(read_input(call, plan, &product));

    bool has_flag = call->arg_count == TSVM_INTEGER_ARGUMENTS;
    bool any_strides = has_flag && tsvm_arg_bool(call, TSVM_INTEGER_CHANNELS_LAST);
    bool is_laid_out = !has_flag || any_strides || float_result_is_channels_last(&conv, input);
    bool has_epilogue = is_laid_out || !residual;
    if (has_epilogue && residual) {
        tsvm_ints shape;
        TSVM_TRY(plan->is_convolution ? tsvm_quantised_convolution_shape(&conv, input, &shape)
                                      : tsvm_quantised_linear_shape(input, conv.weight, &shape));
        has_epilogue = suits_epilogue(call, plan, residual, &shape, any_strides);
    }
    if (has_epilogue)
        product.residual = residual;
    else
        product.activation.kind = TSVM_ACT_NONE;
    tsvm_tensor *out;
    TSVM_TRY(plan->is_convolution
                 ? tsvm_quantised_convolve(call, input, &conv, &product, &out)
                 : tsvm_quantised_linear(call, input, conv.weight, &product, &out));
    if (!is_laid_out)
        TSVM_TRY(tsvm_make_row_major(call, out, &out));
    if (!has_epilogue)
        TSVM_TRY(run_epilogue(call, plan, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_map_levels(tsvm_op_call *call) {
    const tsvm_level_plan *plan = (const void *)call->args[2].opaque->payload;
    const tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_optional_tensor(call, 1);
    TSVM_TRY(tsvm_expect_dtype(a, "input", plan->input_dtype));
    if (b)
        TSVM_TRY(tsvm_expect_dtype(b, "input", plan->input_dtype));
    tsvm_tensor *out;
    TSVM_TRY(tsvm_map_levels(call, &plan->program, a, b, plan->dtype, &out));
    return tsvm_return_tensor(call, out);
}

#define PRODUCT                                                                                    \
    "(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, Tensor weight_scale, "          \
    "Tensor? weight_zero, float scale, int zero_point, Opaque plan, Any steps"

// clang-format off
const tsvm_op_def tsvm_fused_quantised_ops[] = {
    /* A linear layer, or a convolution whose result is always channels-last. */
    {"tsvm::integer_product" PRODUCT ") -> Tensor", op_product, TSVM_OP_INTERNAL},
    {"tsvm::integer_conv" PRODUCT ", bool channels_last) -> Tensor", op_product, TSVM_OP_INTERNAL, .role = TSVM_TAKES_LAYOUT_FLAG, .layout = TSVM_LAYOUT_FOLLOWS},
    {"tsvm::map_levels(Tensor a, Tensor? b, Opaque plan) -> Tensor", op_map_levels, TSVM_OP_INTERNAL, .layout = TSVM_LAYOUT_FOLLOWS},
    {0},
};
// clang-format on
