/* Recognises the steps that a product can take over: norms, constant scales and shifts, and
 * activations. */
#include "loader/passes/fuse/fusion.h"
#include "ops/tensor/copy.h"

tsvm_status *tsvm_affine_new(tsvm_dtype dtype, int64_t channels, int trailing, int least_rank,
                             tsvm_affine *out) {
    *out = (tsvm_affine){dtype, channels, trailing, least_rank};
    TSVM_TRY(tsvm_alloc_zeroed(4 * channels, sizeof(double), &out->scale));
    out->shift = out->scale + channels;
    for (int64_t c = 0; c < channels; c++)
        out->scale[c] = 1;
    return NULL;
}

/* A number for each channel: `tensor` is NULL where they all equal `number`. */
typedef struct {
    const tsvm_tensor *tensor;
    int64_t stride;
    double number;
} by_channel;

static double at_channel(const by_channel *values, int64_t c) {
    return values->tensor ? tsvm_real_at(values->tensor, c * values->stride) : values->number;
}

static bool read_vector(const tsvm_ssa *value, tsvm_dtype dtype, int64_t channels,
                        by_channel *out) {
    const tsvm_tensor *vector = tsvm_constant_weight(value);
    if (!vector || vector->dtype != dtype || vector->rank != 1 || vector->size[0] != channels)
        return false;
    *out = (by_channel){vector, vector->stride[0]};
    return true;
}

static bool read_optional_vector(const tsvm_ssa *value, tsvm_dtype dtype, int64_t channels,
                                 by_channel *out) {
    return tsvm_constant_of(value)->kind == TSVM_NONE || read_vector(value, dtype, channels, out);
}

/* A constant that broadcasts over all but the channels, and leaves the sizes as they are. */
static bool read_operand(const tsvm_ssa *value, const tsvm_affine *affine, by_channel *out) {
    const tsvm_tensor *tensor = tsvm_constant_weight(value);
    *out = (by_channel){0};
    if (!tensor || tensor->dtype != affine->dtype)
        return tsvm_constant_real(value, &out->number);
    int channel_dim = tensor->rank - 1 - affine->trailing;
    int64_t count = tsvm_numel(tensor);
    bool varies = channel_dim >= 0 && tensor->size[channel_dim] == count && count > 1;
    *out = (by_channel){tensor, varies ? tensor->stride[channel_dim] : 0};
    return tensor->rank <= affine->least_rank && (varies ? count == affine->channels : count == 1);
}

/* (x - mean) * weight / sqrt(variance + eps) + bias, which can also say each simpler step. */
typedef struct {
    by_channel mean, weight, variance, bias;
    double eps;
    bool divides, subtracts; /* by the weight; the bias */
} affine_step;

static bool read_norm(const tsvm_node *node, const tsvm_affine *affine, affine_step *step) {
    /* Beside a half type, the parameters may all be float32. */
    const tsvm_tensor *mean = tsvm_constant_weight(tsvm_input(node, 3));
    tsvm_dtype dtype = mean && mean->dtype == TSVM_FLOAT32 ? TSVM_FLOAT32 : affine->dtype;
    int64_t channels = affine->channels;
    return tsvm_has_constants_from(node, 1) && tsvm_is_constant_int(tsvm_input(node, 5), false) &&
           read_optional_vector(tsvm_input(node, 1), dtype, channels, &step->weight) &&
           read_optional_vector(tsvm_input(node, 2), dtype, channels, &step->bias) &&
           read_vector(tsvm_input(node, 3), dtype, channels, &step->mean) &&
           read_vector(tsvm_input(node, 4), dtype, channels, &step->variance) &&
           tsvm_constant_real(tsvm_input(node, 7), &step->eps);
}

static bool read_arithmetic(const tsvm_node *node, tsvm_op_role role, const tsvm_ssa *x,
                            const tsvm_affine *affine, affine_step *step) {
    bool is_sum = role == TSVM_IS_ADD || role == TSVM_IS_SUB, x_is_first = tsvm_input(node, 0) == x;
    bool commutes = (role == TSVM_IS_ADD || role == TSVM_IS_MUL) && !node->op->written;
    if (node->input_count != 2U + is_sum || !(x_is_first || commutes) ||
        (is_sum && !tsvm_is_constant_int(tsvm_input(node, 2), 1)))
        return false;
    step->divides = role == TSVM_IS_DIV;
    step->subtracts = role == TSVM_IS_SUB;
    return read_operand(tsvm_input(node, x_is_first), affine, is_sum ? &step->bias : &step->weight);
}

static double factor_at(const affine_step *step, int64_t c) {
    double weight = at_channel(&step->weight, c);
    return step->divides ? 1 / weight : weight / sqrt(at_channel(&step->variance, c) + step->eps);
}

bool tsvm_affine_take(tsvm_affine *affine, const tsvm_node *node, const tsvm_ssa *x) {
    tsvm_op_role role = tsvm_role_of(node);
    affine_step step = {.weight.number = 1, .variance.number = 1};
    bool is_norm = role == TSVM_IS_BATCH_NORM, is_sum = role == TSVM_IS_ADD || role == TSVM_IS_SUB;
    if (is_norm ? !read_norm(node, affine, &step)
                : !(is_sum || role == TSVM_IS_MUL || role == TSVM_IS_DIV) ||
                      !read_arithmetic(node, role, x, affine, &step))
        return false;
    /* Infinities would turn into NaNs in other places than they do unfused. */
    int64_t channels = affine->channels;
    double *scale = affine->shift + channels, *shift = scale + channels;
    for (int64_t c = 0; c < channels; c++) {
        double factor = factor_at(&step, c), bias = at_channel(&step.bias, c);
        scale[c] = affine->scale[c] * factor;
        shift[c] = (affine->shift[c] - at_channel(&step.mean, c)) * factor +
                   (step.subtracts ? -bias : bias);
        if (!isfinite((float)scale[c]) || !(fabs(shift[c]) <= tsvm_largest_finite(affine->dtype)))
            return false;
    }
    memcpy(affine->scale, scale, 2 * channels * sizeof *scale);
    affine->has_scale |= !is_sum;
    affine->has_shift |= is_norm || is_sum;
    affine->needs_second_dim |= is_norm;
    return true;
}

static bool read_bound(const tsvm_ssa *value, double otherwise, float *out) {
    double bound = otherwise;
    bool is_real = tsvm_constant_of(value)->kind == TSVM_NONE || tsvm_constant_real(value, &bound);
    *out = (float)bound;
    return is_real && (isfinite(*out) || isinf(bound));
}

static bool read_parameters(const tsvm_node *node, tsvm_activation *out) {
    double scale, input_scale;
    const tsvm_value *form;
    switch (out->kind) {
    case TSVM_ACT_CLAMP:
        return node->input_count == 1 ||
               (read_bound(tsvm_input(node, 1), -INFINITY, &out->a) &&
                read_bound(tsvm_input(node, 2), INFINITY, &out->b) && out->a <= out->b &&
                (isfinite(out->a) || isfinite(out->b)));
    case TSVM_ACT_LEAKY_RELU:
        return read_bound(tsvm_input(node, 1), 0, &out->a);
    case TSVM_ACT_ELU:
        return read_bound(tsvm_input(node, 1), 0, &out->a) &&
               tsvm_constant_real(tsvm_input(node, 2), &scale) && scale == 1 &&
               tsvm_constant_real(tsvm_input(node, 3), &input_scale) && input_scale == 1;
    case TSVM_ACT_GELU:
        form = node->input_count > 1 ? tsvm_constant_of(tsvm_input(node, 1)) : NULL;
        if (form && tsvm_string_is(form->string, "tanh"))
            out->kind = TSVM_ACT_GELU_TANH;
        return !form || out->kind == TSVM_ACT_GELU_TANH || tsvm_string_is(form->string, "none");
    default:
        return true;
    }
}

bool tsvm_read_activation(const tsvm_node *node, tsvm_activation *out) {
    static const struct {
        tsvm_formula formula;
        tsvm_activation activation;
    } known[] = {
        {TSVM_MAP_RELU, {TSVM_ACT_CLAMP, 0, INFINITY}},
        {TSVM_MAP_RELU6, {TSVM_ACT_CLAMP, 0, 6}},
        {TSVM_MAP_HARDTANH, {TSVM_ACT_CLAMP}},
        {TSVM_MAP_CLAMP, {TSVM_ACT_CLAMP}},
        {TSVM_MAP_LEAKY_RELU, {TSVM_ACT_LEAKY_RELU}},
        {TSVM_MAP_ELU, {TSVM_ACT_ELU}},
        {TSVM_MAP_SIGMOID, {TSVM_ACT_SIGMOID}},
        {TSVM_MAP_TANH, {TSVM_ACT_TANH}},
        {TSVM_MAP_SILU, {TSVM_ACT_SILU}},
        {TSVM_MAP_GELU, {TSVM_ACT_GELU}},
        {TSVM_MAP_HARDSWISH, {TSVM_ACT_HARDSWISH}},
        {TSVM_MAP_HARDSIGMOID, {TSVM_ACT_HARDSIGMOID}},
    };
    if (!node || node->kind != TSVM_NODE_OPERATOR || !(node->op->flags & TSVM_OP_FORMULA) ||
        !tsvm_is_tensor(tsvm_input(node, 0)) || !tsvm_has_constants_from(node, 1))
        return false;
    for (size_t i = 0; i < TSVM_COUNT_OF(known); i++) {
        tsvm_activation activation = known[i].activation;
        if ((tsvm_formula)node->op->variant == known[i].formula &&
            read_parameters(node, &activation)) {
            *out = activation;
            return true;
        }
    }
    return false;
}
