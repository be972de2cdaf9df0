/* Convolutions and linear layers with constant weights, a residual and an activation. */
#include "ops/library/fused/plan.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/movement.h"

/* Its dtype is checked with its sizes. */
static bool suits_weights(const tsvm_plan *plan, const tsvm_tensor *input) {
    return !plan->input_rank || input->rank == plan->input_rank;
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
    bool is_channels_last;
    bool has_epilogue;
} product_result;

/* Chooses where the result goes, unless that is decided, and whether the primitive can apply the
 * epilogue. */
static tsvm_status *prepare_fusion(tsvm_op_call *call, const tsvm_plan *plan,
                                   product_result *result, tsvm_fusion *fusion) {
    const tsvm_tensor *residual = call->args[TSVM_PRODUCT_RESIDUAL].kind == TSVM_TENSOR
                                      ? tsvm_arg_tensor(call, TSVM_PRODUCT_RESIDUAL)
                                      : NULL;
    tsvm_dtype dtype = tsvm_arg_tensor(call, TSVM_PRODUCT_WEIGHT)->dtype;
    int rank = result->shape.count;
    bool is_laid_alike = false;
    if (residual) {
        bool has_shape = residual->dtype == dtype && residual->rank == rank &&
                         !residual->undefined &&
                         are_equal(residual->size, result->shape.at, rank) &&
                         tsvm_same_device(tsvm_device_of(residual), call->device);
        is_laid_alike = has_shape && are_equal(residual->stride, result->stride, rank);
        result->has_epilogue &= is_laid_alike || (has_shape && result->is_channels_last);
    }
    tsvm_value scale = tsvm_arg_list(call, TSVM_PRODUCT_ORIGINALS)->items[0];
    if (scale.kind == TSVM_TENSOR && !plan->weight_is_scaled)
        fusion->scale = tsvm_data(scale.tensor);
    if (result->has_epilogue) {
        *(plan->is_gated ? &fusion->gate : &fusion->residual) = residual;
        fusion->activation = plan->activation;
    }
    if (fusion->out)
        return NULL;
    if (fusion->residual && is_laid_alike && residual->offset == 0 && tsvm_is_dying(residual) &&
        residual != tsvm_arg_tensor(call, TSVM_PRODUCT_INPUT)) {
        fusion->out = residual;
        return NULL;
    }
    return tsvm_empty_strided(call, dtype, rank, result->shape.at, result->stride,
                              (tsvm_tensor **)&fusion->out);
}

static tsvm_status *op_linear(tsvm_op_call *call) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, TSVM_PRODUCT_INPUT);
    const tsvm_tensor *weight = tsvm_arg_tensor(call, TSVM_PRODUCT_WEIGHT);
    const tsvm_plan *plan = tsvm_plan_of(call->args[TSVM_PRODUCT_PLAN]);
    product_result result;
    if (!suits_weights(plan, input) || !passes(tsvm_linear_shape(input, weight, &result.shape)))
        return tsvm_return_replay(call, plan);
    result.is_channels_last = false;
    result.has_epilogue = !plan->is_gated || (call->device.kind == TSVM_CPU &&
                                              tsvm_find_packed(weight, call->device, NULL));
    tsvm_contiguous_strides(result.shape.count, result.shape.at, result.stride);
    tsvm_fusion fusion = {.has_wide_bias = true};
    tsvm_tensor *out;
    TSVM_TRY(prepare_fusion(call, plan, &result, &fusion));
    TSVM_TRY(tsvm_linear_fused(call, input, weight,
                               tsvm_arg_optional_tensor(call, TSVM_PRODUCT_BIAS), &fusion, &out));
    if (!result.has_epilogue)
        TSVM_TRY(tsvm_replay(call, plan, plan->weighted_steps, out, &out));
    return tsvm_return_tensor(call, out);
}

/* Such a result is both contiguous and channels-last, and PyTorch's operators differ in which
 * strides they give it. */
static bool has_ambiguous_format(const tsvm_ints *shape) {
    int64_t pixels = 1;
    for (int d = 2; d < shape->count; d++)
        pixels *= shape->at[d];
    return pixels == 1 || shape->at[1] == 1;
}

static tsvm_convolution convolution_of(const tsvm_plan *plan, const tsvm_value *args) {
    tsvm_convolution conv = plan->convolution;
    conv.weight = args[TSVM_PRODUCT_WEIGHT].tensor;
    conv.bias = args[TSVM_PRODUCT_BIAS].kind == TSVM_TENSOR ? args[TSVM_PRODUCT_BIAS].tensor : NULL;
    return conv;
}

/* Has a channels-last result go straight into its concatenation, which is then *joined. */
static tsvm_status *place_among_channels(tsvm_op_call *call, const tsvm_plan *plan,
                                         const tsvm_ints *shape, tsvm_tensor **out,
                                         tsvm_tensor **joined) {
    const tsvm_tensor *beside = tsvm_arg_optional_tensor(call, TSVM_PRODUCT_BESIDE);
    tsvm_dtype dtype = tsvm_arg_tensor(call, TSVM_PRODUCT_WEIGHT)->dtype;
    if (!beside && plan->capacity.spare > 0)
        return tsvm_empty_with_spare_channels(call, dtype, shape->count, shape->at,
                                              plan->capacity.spare, out);
    if (!beside || !tsvm_can_join_channels(beside, dtype, shape->count, shape->at))
        return NULL;
    TSVM_TRY(tsvm_add_channels(call, beside, shape->at[1], plan->capacity, joined));
    return tsvm_narrow(call, *joined, 1, beside->size[1], shape->at[1], out);
}

static tsvm_status *convolve(tsvm_op_call *call, const tsvm_plan *plan, tsvm_tensor **out,
                             tsvm_tensor **joined) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, TSVM_PRODUCT_INPUT);
    const tsvm_tensor *norm = tsvm_arg_optional_tensor(call, TSVM_PRODUCT_INPUT_NORM);
    tsvm_convolution conv = convolution_of(plan, call->args);
    product_result result;
    if (!suits_weights(plan, input) || !passes(tsvm_convolution_shape(&conv, input, &result.shape)))
        return tsvm_replay(call, plan, 0, NULL, out);

    result.is_channels_last = tsvm_arg_bool(call, TSVM_PRODUCT_CHANNELS_LAST);
    bool is_channels_last =
        result.is_channels_last || tsvm_convolution_gives_channels_last(&conv, input);
    result.has_epilogue =
        result.is_channels_last || !is_channels_last || !has_ambiguous_format(&result.shape);
    (is_channels_last ? tsvm_channels_last_strides : tsvm_contiguous_strides)(
        result.shape.count, result.shape.at, result.stride);
    tsvm_fusion fusion = {0};
    if (norm) {
        fusion.input_scale = tsvm_data(norm);
        fusion.input_shift = fusion.input_scale + norm->stride[0];
        fusion.input_activation = plan->input_activation;
    }
    if (result.is_channels_last)
        TSVM_TRY(
            place_among_channels(call, plan, &result.shape, (tsvm_tensor **)&fusion.out, joined));
    TSVM_TRY(prepare_fusion(call, plan, &result, &fusion));
    TSVM_TRY(tsvm_convolve(call, &conv, input, &fusion, out));
    return result.has_epilogue ? NULL : tsvm_replay(call, plan, plan->weighted_steps, *out, out);
}

static tsvm_status *op_conv(tsvm_op_call *call) {
    const tsvm_plan *plan = tsvm_plan_of(call->args[TSVM_PRODUCT_PLAN]);
    tsvm_tensor *out, *joined = NULL;
    TSVM_TRY(convolve(call, plan, &out, &joined));
    if (!joined && !tsvm_arg_is_none(call, TSVM_PRODUCT_BESIDE)) {
        tsvm_value parts[] = {call->args[TSVM_PRODUCT_BESIDE], tsvm_of_tensor(out)};
        TSVM_TRY(tsvm_cat(call, parts, 2, 1, &joined));
    }
    return tsvm_return_tensor(call, joined ? joined : out);
}

/* Describes one of a pair's steps, all but its input and output, and gives its result's sizes. */
static bool describe_step(const tsvm_step *step, const tsvm_tensor *input, tsvm_conv *job,
                          tsvm_tensor *result) {
    const tsvm_plan *plan = tsvm_plan_of(step->constants[TSVM_PRODUCT_PLAN]);
    tsvm_convolution conv = convolution_of(plan, step->constants);
    tsvm_ints shape;
    if (!suits_weights(plan, input) || !passes(tsvm_convolution_shape(&conv, input, &shape)))
        return false;
    const tsvm_packed *packed =
        tsvm_find_packed(conv.weight, tsvm_device_of(input), &conv.geometry);
    if (!packed || (conv.bias && conv.bias->dtype != packed->dtypes.out))
        return false;
    tsvm_value scale = step->constants[TSVM_PRODUCT_ORIGINALS].list->items[0];
    *job = (tsvm_conv){
        .dtypes = packed->dtypes,
        .geometry = conv.geometry,
        .weight = tsvm_ncdhw_of(conv.weight, shape.count - 2),
        .packed = packed,
        .epilogue = {packed->has_scale           ? packed->scale
                     : scale.kind == TSVM_TENSOR ? tsvm_data(scale.tensor)
                                                 : NULL,
                     conv.bias ? tsvm_data(conv.bias) : NULL, NULL, plan->activation},
    };
    *result = (tsvm_tensor){.storage = input->storage, .dtype = input->dtype, .rank = shape.count};
    memcpy(result->size, shape.at, shape.count * sizeof(int64_t));
    return passes(tsvm_check_sizes(result->rank, result->size, &(int64_t){0}));
}

static int64_t count_flops(const tsvm_conv *job, const tsvm_tensor *result) {
    const int64_t *size = job->weight.size;
    return 2 * tsvm_numel(result) * size[1] * size[2] * size[3] * size[4];
}

/* Two tsvm::conv steps, with the tensor between them kept in cache. */
static tsvm_status *op_conv_pair(tsvm_op_call *call) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0);
    const tsvm_plan *plan = tsvm_plan_of(call->args[1]);
    tsvm_conv first, second;
    tsvm_tensor middle, result, *source, *out;
    if (!tsvm_arg_bool(call, 2) || !describe_step(&plan->steps.items[0], input, &first, &middle) ||
        !describe_step(&plan->steps.items[1], &middle, &second, &result) ||
        tsvm_numel(&result) == 0)
        return tsvm_return_replay(call, plan);
    TSVM_TRY(tsvm_cast(call, input, first.dtypes.input, &source));
    TSVM_TRY(tsvm_empty_in_format(call, second.dtypes.out, result.rank, result.size, true, &out));
    first.input = tsvm_ncdhw_of(source, input->rank - 2);
    first.out = second.input = tsvm_ncdhw_of(&middle, input->rank - 2);
    second.out = tsvm_ncdhw_of(out, input->rank - 2);
    call->exec->flops += count_flops(&first, &middle) + count_flops(&second, out);
    TSVM_TRY(tsvm_product_services_of(call->exec, call->device)
                 ->convolve_pair(call->exec, &first, &second));
    TSVM_TRY(tsvm_cast(call, out, input->dtype, &out));
    return tsvm_return_tensor(call, out);
}

// clang-format off
const tsvm_op_def tsvm_fused_product_ops[] = {
    {"tsvm::linear(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, Any originals, Opaque plan) -> Tensor", op_linear, TSVM_OP_INTERNAL, .sparse = TSVM_SPARSE_REPLAYS, .role = TSVM_IS_FUSED_LINEAR},
    {"tsvm::conv(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, Any originals, Opaque plan, Tensor? input_norm, Tensor? beside, bool channels_last) -> Tensor", op_conv, TSVM_OP_INTERNAL, .role = TSVM_IS_FUSED_CONV},
    {"tsvm::conv_pair(Tensor input, Opaque plan, bool channels_last) -> Tensor", op_conv_pair, TSVM_OP_INTERNAL},
    {0},
};
// clang-format on
