/* Turns a convolution or a linear layer of dequantised operands into an integer product. With Q for
 * quantise and DQ for dequantise, it takes over one of these:
 *
 *     product(DQ x, DQ weight)  [clamp] Q  [DQ + DQ residual [clamp] Q]  [DQ clamp Q]
 *     product(DQ x, DQ weight) or a dynamic linear layer  [+ residual]  [activation] */
#include "loader/passes/fuse/levels.h"
#include "loader/passes/fuse/weight_uses.h"
#include "ops/library/dense/convolution.h"
#include "ops/tensor/copy.h"

typedef struct {
    tsvm_optimiser *opt;
    tsvm_fusion_group run;
    tsvm_integer_plan plan;
    const tsvm_ssa *input;
    const tsvm_tensor *weight, *scale, *zero, *bias;
    bool weight_is_shared;
    bool is_channels_last; /* its result, whatever the input */
    tsvm_ssa *float_residual;
    tsvm_dequantised residual;
} product;

/* ---- Weights ------------------------------------------------------------------------------- */

static const tsvm_tensor *constant_tensor(const tsvm_ssa *value) {
    const tsvm_value *constant = tsvm_constant_of(value);
    const tsvm_tensor *tensor = constant && constant->kind == TSVM_TENSOR ? constant->tensor : NULL;
    bool is_plain = tensor && tensor->kind == TSVM_PLAIN && !tsvm_is_narrow(tensor);
    return is_plain && !tensor->storage->backend ? tensor : NULL;
}

/* A number, or a tensor with one element or `channels`, as a vector. Gives NULL for anything else.
 */
static tsvm_status *read_vector(tsvm_optimiser *opt, const tsvm_ssa *value, tsvm_dtype dtype,
                                int64_t channels, const tsvm_tensor **out) {
    const tsvm_tensor *given = constant_tensor(value);
    int64_t count = given ? tsvm_numel(given) : 1;
    double number;
    *out = given;
    if (given ? given->rank > 1 || (count != 1 && count != channels)
              : !tsvm_constant_real(value, &number)) {
        *out = NULL;
        return NULL;
    }
    if (given && given->dtype == dtype && tsvm_is_contiguous(given))
        return NULL;
    tsvm_tensor *made;
    TSVM_TRY(tsvm_tensor_new(dtype, 1, &count, NULL, &made));
    for (int64_t i = 0; i < count; i++) {
        if (given)
            tsvm_element_convert(
                TSVM_FLOAT64, &number, given->dtype,
                (char *)tsvm_data(given) +
                    (i ? i * given->stride[0] * tsvm_element_size(given->dtype) : 0));
        if (dtype == TSVM_INT32)
            number = number == rint(number) ? fmin(fmax(number, INT16_MIN), INT16_MAX) : INT16_MAX;
        tsvm_element_convert(dtype, (char *)tsvm_data(made) + i * tsvm_element_size(dtype),
                             TSVM_FLOAT64, &number);
    }
    *out = made;
    return tsvm_hold(opt, tsvm_of_tensor(made));
}

/* From inputs `at` and the next. Leaves no scale unless they suit the kernels. */
static tsvm_status *read_scales(product *p, const tsvm_node *node, uint32_t at, int64_t channels) {
    bool has_zeros = !tsvm_lacks_input(node, at + 1), suit = true, are_all_zero = true;
    TSVM_TRY(read_vector(p->opt, tsvm_input(node, at), TSVM_FLOAT32, channels, &p->scale));
    if (has_zeros)
        TSVM_TRY(read_vector(p->opt, tsvm_input(node, at + 1), TSVM_INT32, channels, &p->zero));
    for (int64_t i = 0; p->scale && i < tsvm_numel(p->scale); i++)
        suit &= isnormal(((const float *)tsvm_data(p->scale))[i]);
    for (int64_t i = 0; p->zero && i < tsvm_numel(p->zero); i++) {
        int32_t zero = ((const int32_t *)tsvm_data(p->zero))[i];
        suit &= zero == (int8_t)zero;
        are_all_zero &= zero == 0;
    }
    if (!suit || (has_zeros && !p->zero))
        p->scale = NULL;
    if (are_all_zero)
        p->zero = NULL;
    return NULL;
}

static bool read_bias(product *p, const tsvm_node *node, uint32_t at, int64_t channels) {
    const tsvm_tensor *bias = p->bias = constant_tensor(tsvm_input(node, at));
    return bias ? bias->dtype == TSVM_FLOAT32 && bias->rank == 1 && bias->size[0] == channels
                : tsvm_lacks_input(node, at);
}

/* False unless the value is int8 constants, dequantised to float32. */
static bool read_weight(product *p, const tsvm_ssa *value) {
    if (!tsvm_levels_of_weight(value) || tsvm_effects_on(p->opt, value) & TSVM_CHANGED)
        return false;
    const tsvm_node *node = value->node;
    uint32_t out_dtype = node->input_count - 1;
    p->weight = constant_tensor(tsvm_input(node, 0));
    p->weight_is_shared = !tsvm_only_user(value);
    return p->weight && p->weight->dtype == TSVM_INT8 && tsvm_is_packable(p->weight) &&
           tsvm_is_constant_int(tsvm_input(node, out_dtype - 1), TSVM_INT8) &&
           (tsvm_lacks_input(node, out_dtype) ||
            tsvm_is_constant_int(tsvm_input(node, out_dtype), TSVM_FLOAT32));
}

static tsvm_status *read_convolution(product *p, const tsvm_node *node) {
    tsvm_value args[TSVM_MAX_STEP_ARGUMENTS] = {[1] = tsvm_of_tensor(p->weight)};
    if (node->input_count > TSVM_MAX_STEP_ARGUMENTS || !tsvm_has_constants_from(node, 3))
        return NULL;
    for (uint32_t i = 3; i < node->input_count; i++)
        args[i] = *tsvm_constant_of(tsvm_input(node, i));
    tsvm_status *status = tsvm_convolution_read(node->op, args, &p->plan.convolution);
    if (status && tsvm_status_is_fatal(status))
        return status;
    p->plan.is_convolution = !status;
    p->is_channels_last = p->weight->rank == 4 && tsvm_weight_suggests_channels_last(p->weight);
    p->plan.convolution.weight = NULL;
    tsvm_status_free(status);
    return NULL;
}

/* Sets the input where all suits. */
static tsvm_status *read_static(product *p, const tsvm_node *node) {
    tsvm_op_role role = tsvm_role_of(node);
    bool is_addmm = role == TSVM_IS_ADDMM, is_convolution = role == TSVM_IS_CONVOLUTION;
    bool has_bias = is_addmm || is_convolution || role == TSVM_IS_LINEAR;
    if (node->op->written ||
        (!is_convolution && node->input_count != (is_addmm ? 5U : 2U + has_bias)) ||
        (is_addmm && !(tsvm_is_constant_int(tsvm_input(node, 3), 1) &&
                       tsvm_is_constant_int(tsvm_input(node, 4), 1))))
        return NULL;
    const tsvm_node *weight = tsvm_input(node, 1 + is_addmm)->node;
    if (!read_weight(p, tsvm_input(node, 1 + is_addmm)))
        return NULL;
    if (is_convolution)
        TSVM_TRY(read_convolution(p, node));
    if (is_convolution ? !p->plan.is_convolution : p->weight->rank != 2)
        return NULL;
    const tsvm_conv_geometry *geometry = &p->plan.convolution.geometry;
    int axis = is_convolution ? geometry->transposed : role != TSVM_IS_LINEAR;
    int64_t channels = p->weight->size[axis];
    bool by_channel = tsvm_role_of(weight) == TSVM_IS_DEQUANTISE_CHANNELS;
    TSVM_TRY(read_scales(p, weight, 1, channels));
    if (!p->scale || (by_channel && !tsvm_is_constant_int(tsvm_input(weight, 3), axis)))
        return NULL;
    if (geometry->transposed && geometry->groups > 1) {
        /* Its channels of one index in each group would share a scale. */
        if (tsvm_numel(p->scale) > 1 || (p->zero && tsvm_numel(p->zero) > 1))
            return NULL;
        channels *= geometry->groups;
    }
    if (!is_convolution && axis == 1)
        TSVM_TRY(tsvm_transpose_constant(p->opt, &p->weight));
    bool suits = !has_bias || read_bias(p, node, is_addmm ? 0 : 2, channels);
    p->plan.input_rank = is_addmm || role == TSVM_IS_MM ? 2 : 0;
    p->input = suits ? tsvm_input(node, is_addmm) : NULL;
    return NULL;
}

static tsvm_status *read_dynamic(product *p, const tsvm_node *node) {
    enum { WEIGHT = 1, SCALES, BIAS = 4, REDUCE_RANGE };
    p->weight = constant_tensor(tsvm_input(node, WEIGHT));
    if (!p->weight || p->weight->dtype != TSVM_INT8 || !tsvm_is_packable(p->weight) ||
        p->weight->rank != 2 || !tsvm_has_constants_from(node, WEIGHT))
        return NULL;
    TSVM_TRY(read_scales(p, node, SCALES, p->weight->size[0]));
    bool suits = read_bias(p, node, BIAS, p->weight->size[0]);
    p->plan.product = tsvm_dynamic_product(NULL, NULL, NULL,
                                           tsvm_is_constant_int(tsvm_input(node, REDUCE_RANGE), 1));
    p->input = suits && p->scale ? tsvm_input(node, 0) : NULL;
    return NULL;
}

/* ---- Epilogues ----------------------------------------------------------------------------- */

static tsvm_node *next_of(const tsvm_fusion_group *run) {
    tsvm_node *next = tsvm_next_in_run(run);
    return next && tsvm_input(next, 0) == tsvm_last_of(run)->outputs ? next : NULL;
}

/* Each take_ extends the run, unless it gives false. */
static bool take_quantise(tsvm_fusion_group *run, tsvm_dtype *dtype, tsvm_levels *levels) {
    tsvm_fusion_group longer = *run;
    tsvm_activation clamp = {TSVM_ACT_CLAMP, -INFINITY, INFINITY};
    tsvm_node *next = next_of(&longer);
    if (tsvm_read_activation(next, &clamp)) {
        longer.nodes[longer.count++] = next;
        next = next_of(&longer);
    }
    if (clamp.kind != TSVM_ACT_CLAMP || !tsvm_read_quantise(next, dtype, levels))
        return false;
    tsvm_clamp_levels(levels, &clamp);
    longer.nodes[longer.count++] = next;
    *run = longer;
    return true;
}

static bool have_same_values(const tsvm_levels *a, const tsvm_levels *b) {
    return a->scale == b->scale && a->zero == b->zero;
}

static bool take_dequantise(const product *p, tsvm_fusion_group *run, const tsvm_levels *levels) {
    tsvm_node *next = next_of(run);
    tsvm_dequantised x;
    if (tsvm_role_of(next) != TSVM_IS_DEQUANTISE ||
        !tsvm_read_dequantised(p->opt, next->outputs, next->next, &x) || !x.has_levels ||
        x.dtype != p->plan.product.dtype || !have_same_values(&x.levels, levels))
        return false;
    run->nodes[run->count++] = next;
    return true;
}

/* A clamp of the levels that the run ends with. */
static void take_clamp(product *p, tsvm_levels *levels) {
    tsvm_fusion_group run = p->run;
    tsvm_levels bounds;
    tsvm_dtype dtype;
    if (!take_dequantise(p, &run, levels) || !take_quantise(&run, &dtype, &bounds) ||
        dtype != p->plan.product.dtype || !have_same_values(&bounds, levels))
        return;
    levels->low = (int32_t)tsvm_min(tsvm_max(levels->low, bounds.low), bounds.high);
    levels->high = (int32_t)tsvm_min(tsvm_max(levels->high, bounds.low), bounds.high);
    p->run = run;
}

/* Gives the other term. */
static tsvm_ssa *take_add(tsvm_fusion_group *run, bool *other_comes_first) {
    tsvm_node *next = tsvm_next_in_run(run);
    if (!tsvm_is_plain_add(next))
        return NULL;
    *other_comes_first = tsvm_input(next, 1) == tsvm_last_of(run)->outputs;
    if (next->op->written && *other_comes_first)
        return NULL;
    run->nodes[run->count++] = next;
    return tsvm_input(next, !*other_comes_first);
}

static void take_residual_levels(product *p) {
    tsvm_product_levels *levels = &p->plan.product.levels;
    tsvm_fusion_group run = p->run;
    tsvm_dequantised residual;
    tsvm_dtype dtype;
    const tsvm_ssa *other = take_dequantise(p, &run, &levels->out)
                                ? take_add(&run, &p->plan.residual_comes_first)
                                : NULL;
    if (!other || !take_quantise(&run, &dtype, &levels->sum) || dtype != p->plan.product.dtype ||
        !tsvm_read_dequantised(p->opt, other, tsvm_last_of(&run), &residual) ||
        !residual.has_levels || residual.dtype != dtype)
        return;
    p->run = run;
    p->residual = residual;
    levels->residual = residual.levels;
    take_clamp(p, &levels->sum);
}

static void take_epilogue(product *p) {
    tsvm_quantised_product *result = &p->plan.product;
    if (p->plan.input_dtype == TSVM_NO_DTYPE ||
        !take_quantise(&p->run, &result->dtype, &result->levels.out)) {
        result->dtype = TSVM_FLOAT32;
        p->float_residual = take_add(&p->run, &p->plan.residual_comes_first);
        tsvm_node *next = next_of(&p->run);
        if (tsvm_read_activation(next, &result->activation))
            p->run.nodes[p->run.count++] = next;
        return;
    }
    tsvm_node *next = next_of(&p->run);
    if (p->plan.is_convolution && tsvm_role_of(next) == TSVM_IS_CONTIGUOUS && p->weight->rank > 3 &&
        tsvm_is_constant_int(tsvm_input(next, 1), p->weight->rank == 4
                                                      ? TSVM_FORMAT_CHANNELS_LAST
                                                      : TSVM_FORMAT_CHANNELS_LAST_3D)) {
        p->run.nodes[p->run.count++] = next;
        p->is_channels_last = true;
        p->plan.input_rank = p->weight->rank;
    }
    take_clamp(p, &result->levels.out);
    take_residual_levels(p);
}

/* ---- Rewriting ----------------------------------------------------------------------------- */

static tsvm_status *prepare_weight(product *p, tsvm_device device) {
    tsvm_weight_request request = {p->weight,
                                   p->plan.is_convolution ? &p->plan.convolution.geometry : NULL,
                                   .meets_levels = true};
    /* The product takes over the use of the node that dequantises, unless that one stays. */
    if (p->weight_is_shared)
        tsvm_add_weight_use(p->opt, p->weight);
    return tsvm_prepare_weight(p->opt, device, &request, &(tsvm_prepared_weight){0}, &p->weight);
}

/* The steps after the product, for a residual that the kernels can't take. */
static tsvm_status *emit_steps(const product *p, tsvm_ssa **inputs) {
    tsvm_fusion_group steps = {.count = p->run.count - 1};
    memcpy(steps.nodes, p->run.nodes + 1, steps.count * sizeof *steps.nodes);
    tsvm_ssa *read[TSVM_INTEGER_RESIDUAL + 1] = {p->run.nodes[0]->outputs, [TSVM_INTEGER_RESIDUAL] =
                                                                               p->float_residual};
    tsvm_plan *plan;
    TSVM_TRY(tsvm_emit_plan(p->opt, tsvm_last_of(&steps), &plan, &inputs[TSVM_INTEGER_STEPS]));
    inputs[TSVM_INTEGER_RESIDUAL] = p->float_residual;
    return tsvm_record_steps(&steps, plan, read, TSVM_COUNT_OF(read));
}

static tsvm_status *emit_product(const product *p, const tsvm_dequantised *input) {
    tsvm_optimiser *opt = p->opt;
    tsvm_node *last = tsvm_last_of(&p->run);
    tsvm_ssa *inputs[TSVM_INTEGER_ARGUMENTS] = {(tsvm_ssa *)p->input};
    if (input) {
        TSVM_TRY(tsvm_emit_levels(opt, last, input, &inputs[TSVM_INTEGER_INPUT]));
        inputs[TSVM_INTEGER_INPUT_SCALE] = tsvm_input(input->dequantise, 1);
        inputs[TSVM_INTEGER_INPUT_ZERO] = tsvm_input(input->dequantise, 2);
    }
    if (p->residual.dequantise)
        TSVM_TRY(tsvm_emit_levels(opt, last, &p->residual, &inputs[TSVM_INTEGER_RESIDUAL]));
    if (p->float_residual)
        TSVM_TRY(emit_steps(p, inputs));
    TSVM_TRY(tsvm_emit_quantised_plan(opt, last, &tsvm_integer_plan_class, &p->plan, sizeof p->plan,
                                      &inputs[TSVM_INTEGER_PLAN]));
    const tsvm_value constants[TSVM_INTEGER_ARGUMENTS] = {
        [TSVM_INTEGER_WEIGHT] = tsvm_of_tensor(p->weight),
        [TSVM_INTEGER_BIAS] = tsvm_of_tensor(p->bias),
        [TSVM_INTEGER_WEIGHT_SCALE] = tsvm_of_tensor(p->scale),
        [TSVM_INTEGER_WEIGHT_ZERO] = tsvm_of_tensor(p->zero),
        [TSVM_INTEGER_INPUT_SCALE] = tsvm_of_float(0),
        [TSVM_INTEGER_INPUT_ZERO] = tsvm_of_int(0),
        [TSVM_INTEGER_CHANNELS_LAST] = tsvm_of_bool(false),
    };
    bool has_flag = p->plan.is_convolution && !p->is_channels_last;
    size_t count = TSVM_INTEGER_CHANNELS_LAST + has_flag;
    for (size_t i = 0; i < count; i++)
        if (!inputs[i])
            TSVM_TRY(tsvm_emit_constant(opt, last, constants[i], &inputs[i]));
    TSVM_TRY(tsvm_turn_into(opt, last, has_flag ? "tsvm::integer_conv" : "tsvm::integer_product",
                            inputs, count, p->run.nodes[0]));
    for (size_t i = p->run.count - 1; i-- > 0;)
        tsvm_remove(opt, p->run.nodes[i]);
    return NULL;
}

static tsvm_status *visit_product(tsvm_optimiser *opt, tsvm_node *node, tsvm_device device) {
    tsvm_op_role role = tsvm_role_of(node);
    bool is_dynamic = role == TSVM_IS_DYNAMIC_LINEAR;
    if (!is_dynamic && role != TSVM_IS_CONVOLUTION && role != TSVM_IS_LINEAR &&
        role != TSVM_IS_MATMUL && role != TSVM_IS_MM && role != TSVM_IS_ADDMM)
        return NULL;
    product p = {opt, {{node}, 1}, {TSVM_NO_DTYPE}};
    tsvm_dequantised input;
    if (!is_dynamic) {
        if (!tsvm_read_dequantised(opt, tsvm_input(node, role == TSVM_IS_ADDMM), node, &input))
            return NULL;
        p.plan.input_dtype = input.dtype;
    }
    TSVM_TRY(is_dynamic ? read_dynamic(&p, node) : read_static(&p, node));
    if (!p.input)
        return NULL;
    take_epilogue(&p);
    TSVM_TRY(prepare_weight(&p, device));
    return emit_product(&p, is_dynamic ? NULL : &input);
}

tsvm_status *tsvm_fuse_integer_products(tsvm_optimiser *opt) {
    return tsvm_visit_placed_operators(opt, visit_product);
}
