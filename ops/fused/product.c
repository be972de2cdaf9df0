/* Convolutions and linear layers with constant float32 weights, a residual and an activation. */
#include "ops/fused/plan.h"

static bool suits_weights(const tsvm_plan *plan, const tsvm_tensor *input) {
    return input->dtype == TSVM_FLOAT32 && (!plan->input_rank || input->rank == plan->input_rank);
}

static bool passes(tsvm_status *check) {
    if (check)
        tsvm_status_free(check);
    return !check;
}

static bool are_equal(const int64_t *a, const int64_t *b, int count) {
    for (int d = 0; d < count; d++)
        if (a[d] != b[d])
            return false;
    return true;
}

typedef struct {
    tsvm_ints shape;
    int64_t stride[TSVM_MAX_RANK];
    /* Whether the caller takes any strides. Otherwise they must be those of the unfused steps. */
    bool is_relaid;
    bool has_epilogue;
} product_result;

/* Chooses where the result goes, and whether the primitive can apply the epilogue. */
static tsvm_status *prepare_fusion(tsvm_op_call *call, const tsvm_plan *plan,
                                   product_result *result, tsvm_fusion *fusion) {
    const tsvm_tensor *residual = call->args[TSVM_PRODUCT_RESIDUAL].kind == TSVM_TENSOR
                                      ? tsvm_arg_tensor(call, TSVM_PRODUCT_RESIDUAL)
                                      : NULL;
    int rank = result->shape.count;
    bool is_laid_alike = false;
    if (residual) {
        bool has_shape = residual->dtype == TSVM_FLOAT32 && residual->rank == rank &&
                         !residual->undefined &&
                         are_equal(residual->size, result->shape.at, rank) &&
                         tsvm_same_device(tsvm_device_of(residual), call->device);
        is_laid_alike = has_shape && are_equal(residual->stride, result->stride, rank);
        result->has_epilogue &= is_laid_alike || (has_shape && result->is_relaid);
    }
    fusion->packed = plan->packed.count > 0 ? plan->packed.items[0] : NULL;
    if (result->has_epilogue) {
        fusion->residual = residual;
        fusion->activation = plan->activation;
    }
    if (result->has_epilogue && is_laid_alike && residual->offset == 0 && tsvm_is_dying(residual) &&
        residual != tsvm_arg_tensor(call, TSVM_PRODUCT_INPUT)) {
        fusion->out = residual;
        return NULL;
    }
    return tsvm_empty_strided(call, TSVM_FLOAT32, rank, result->shape.at, result->stride,
                              (tsvm_tensor **)&fusion->out);
}

static tsvm_status *finish(tsvm_op_call *call, const tsvm_plan *plan, const product_result *result,
                           const tsvm_tensor *out) {
    return result->has_epilogue ? tsvm_return_tensor(call, out)
                                : tsvm_replay(call, plan, plan->weighted_steps, out);
}

static tsvm_status *op_linear(tsvm_op_call *call) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, TSVM_PRODUCT_INPUT);
    const tsvm_tensor *weight = tsvm_arg_tensor(call, TSVM_PRODUCT_WEIGHT);
    const tsvm_plan *plan;
    product_result result;
    TSVM_TRY(tsvm_arg_plan(call, TSVM_PRODUCT_PLAN, &plan));
    if (!suits_weights(plan, input) || !passes(tsvm_linear_shape(input, weight, &result.shape)))
        return tsvm_replay(call, plan, 0, input);
    result.is_relaid = false;
    result.has_epilogue = true;
    tsvm_contiguous_strides(result.shape.count, result.shape.at, result.stride);
    tsvm_fusion fusion = {0};
    tsvm_tensor *out;
    TSVM_TRY(prepare_fusion(call, plan, &result, &fusion));
    TSVM_TRY(tsvm_linear_fused(call, input, weight,
                               tsvm_arg_optional_tensor(call, TSVM_PRODUCT_BIAS), &fusion, &out));
    return finish(call, plan, &result, out);
}

/* Such a result is both contiguous and channels-last, and PyTorch's operators differ in which
 * strides they give it. */
static bool has_ambiguous_format(const tsvm_ints *shape) {
    int64_t pixels = 1;
    for (int d = 2; d < shape->count; d++)
        pixels *= shape->at[d];
    return pixels == 1 || shape->at[1] == 1;
}

static tsvm_status *op_conv(tsvm_op_call *call) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, TSVM_PRODUCT_INPUT);
    const tsvm_tensor *norm = tsvm_arg_optional_tensor(call, TSVM_PRODUCT_INPUT_NORM);
    const tsvm_plan *plan;
    product_result result;
    TSVM_TRY(tsvm_arg_plan(call, TSVM_PRODUCT_PLAN, &plan));
    tsvm_convolution conv = plan->convolution;
    conv.weight = tsvm_arg_tensor(call, TSVM_PRODUCT_WEIGHT);
    conv.bias = tsvm_arg_optional_tensor(call, TSVM_PRODUCT_BIAS);
    if (!suits_weights(plan, input) || !passes(tsvm_convolution_shape(&conv, input, &result.shape)))
        return tsvm_replay(call, plan, 0, input);

    result.is_relaid = tsvm_arg_bool(call, TSVM_PRODUCT_RELAID);
    bool is_channels_last = result.is_relaid || tsvm_convolution_gives_channels_last(&conv, input);
    result.has_epilogue =
        result.is_relaid || !is_channels_last || !has_ambiguous_format(&result.shape);
    (is_channels_last ? tsvm_channels_last_strides : tsvm_contiguous_strides)(
        result.shape.count, result.shape.at, result.stride);
    tsvm_fusion fusion = {0};
    if (norm) {
        fusion.input_scale = tsvm_data(norm);
        fusion.input_shift = fusion.input_scale + norm->stride[0];
        fusion.input_activation = plan->input_activation;
    }
    tsvm_tensor *out;
    TSVM_TRY(prepare_fusion(call, plan, &result, &fusion));
    TSVM_TRY(tsvm_convolve(call, &conv, input, &fusion, &out));
    return finish(call, plan, &result, out);
}

// clang-format off
const tsvm_op_def tsvm_fused_product_ops[] = {
    {"tsvm::linear(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, Opaque plan) -> Tensor", op_linear},
    {"tsvm::conv(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, Opaque plan, Tensor? input_norm, bool relaid) -> Tensor", op_conv},
    {0},
};
// clang-format on
