/* Fuses a convolution or a linear layer that has constant weights with its neighbours:
 *
 *     [norm [activation]]  product  [norms, scales and shifts]  [+ residual]  [activation]
 *
 * On the CPU, a linear layer with an activation and no residual may end in [* gate].
 * In float64 the weights are prepared, and the neighbours stay. */
#include "loader/passes/fuse/fusion.h"
#include "ops/compute/portable/element.h"

typedef struct {
    tsvm_fusion_group run;
    tsvm_node *head;
    tsvm_device device;
    tsvm_ssa *input, *residual;
    bool is_convolution, weight_is_transposed, is_gated;
    /* A linear layer's weight is as aten::linear takes it. */
    tsvm_convolution conv;
    const tsvm_tensor *given_weight; /* as the node takes it */
    int input_rank;
    tsvm_affine before, after;
    tsvm_activation input_activation, activation;
    size_t weighted_steps;
} product;

static tsvm_status *read_convolution(const tsvm_node *node, product *p) {
    TSVM_TRY(tsvm_read_convolution(node, &p->conv));
    if (!p->conv.weight)
        return NULL;
    p->input = tsvm_input(node, 0);
    p->input_rank = p->conv.weight->rank;
    p->given_weight = p->conv.weight;
    p->is_convolution = true;
    return NULL;
}

static tsvm_status *read_linear(tsvm_optimiser *opt, const tsvm_node *node, tsvm_op_role role,
                                product *p) {
    bool is_addmm = role == TSVM_IS_ADDMM;
    uint32_t count = role == TSVM_IS_LINEAR ? 3 : is_addmm ? 5 : 2;
    if (node->input_count != count || node->op->written ||
        (is_addmm && !(tsvm_is_constant_int(tsvm_input(node, 3), 1) &&
                       tsvm_is_constant_int(tsvm_input(node, 4), 1))))
        return NULL;
    const tsvm_tensor *weight = tsvm_weight_to_prepare(tsvm_input(node, 1 + is_addmm)),
                      *bias = NULL;
    if (!weight || weight->rank != 2)
        return NULL;
    p->given_weight = weight;
    p->weight_is_transposed = role != TSVM_IS_LINEAR;
    if (p->weight_is_transposed)
        TSVM_TRY(tsvm_transpose_constant(opt, &weight));
    if (role == TSVM_IS_LINEAR || is_addmm) {
        const tsvm_ssa *given = tsvm_input(node, is_addmm ? 0 : 2);
        bias = tsvm_constant_weight(given);
        if (bias ? bias->rank != 1 || bias->dtype != weight->dtype ||
                       bias->size[0] != weight->size[0]
                 : !tsvm_constant_of(given) || tsvm_constant_of(given)->kind != TSVM_NONE)
            return NULL;
    }
    p->conv = (tsvm_convolution){weight, bias};
    p->input = tsvm_input(node, is_addmm);
    p->input_rank = is_addmm || role == TSVM_IS_MM ? 2 : 0;
    return NULL;
}

static bool only_feeds(const tsvm_node *node, const tsvm_node *user) {
    return node && node->output_count == 1 && tsvm_only_user(node->outputs) == user &&
           tsvm_can_delay(node, user);
}

/* DenseNet's order: a norm and an activation that the convolution applies as it reads. */
static tsvm_status *take_input_norm(tsvm_optimiser *opt, product *p) {
    if (!p->is_convolution || tsvm_pads_input(&p->conv))
        return NULL;
    tsvm_node *nearest = p->input->node, *norm = nearest;
    tsvm_activation activation = {0};
    if (only_feeds(nearest, p->head) && tsvm_read_activation(nearest, &activation))
        norm = tsvm_input(nearest, 0)->node;
    if (activation.kind > TSVM_ACT_CLAMP &&
        !tsvm_product_services_of(opt->exec, p->device)->takes_any_input_activation)
        return NULL;
    if (tsvm_role_of(norm) != TSVM_IS_BATCH_NORM ||
        !only_feeds(norm, norm == nearest ? p->head : nearest))
        return NULL;
    int64_t channels = p->conv.weight->size[1] * p->conv.geometry.groups;
    TSVM_TRY(tsvm_affine_new(p->conv.weight->dtype, channels, p->input_rank - 2, p->input_rank,
                             &p->before));
    if (!tsvm_affine_take(&p->before, norm, tsvm_input(norm, 0)))
        return NULL;
    p->run.nodes[p->run.count++] = norm;
    if (norm != nearest)
        p->run.nodes[p->run.count++] = nearest;
    p->input = tsvm_input(norm, 0);
    p->input_activation = activation;
    return NULL;
}

static tsvm_status *take_affine_steps(product *p) {
    const tsvm_tensor *weight = p->conv.weight, *bias = p->conv.bias;
    int64_t channels = tsvm_output_channels(weight, &p->conv.geometry);
    TSVM_TRY(tsvm_affine_new(weight->dtype, channels, weight->rank - 2,
                             p->input_rank ? p->input_rank : 1, &p->after));
    for (int64_t c = 0; bias && c < channels; c++)
        p->after.shift[c] = tsvm_real_at(bias, c * bias->stride[0]);
    p->after.has_shift = bias != NULL;
    for (tsvm_node *next; (next = tsvm_next_in_run(&p->run));) {
        tsvm_op_role role = tsvm_role_of(next);
        if (((role == TSVM_IS_MUL || role == TSVM_IS_DIV) && !p->after.has_scale &&
             tsvm_may_sum_exactly(&p->conv)) ||
            !tsvm_affine_take(&p->after, next, tsvm_last_of(&p->run)->outputs))
            break;
        p->run.nodes[p->run.count++] = next;
    }
    if (p->after.needs_second_dim)
        p->input_rank = weight->rank;
    p->weighted_steps = p->run.count;
    return NULL;
}

static void take_epilogue(product *p) {
    tsvm_node *next = tsvm_next_in_run(&p->run);
    if (tsvm_role_of(next) == TSVM_IS_ADD && next->input_count == 3 &&
        tsvm_is_constant_int(tsvm_input(next, 2), 1)) {
        bool is_first = tsvm_input(next, 0)->node == tsvm_last_of(&p->run);
        tsvm_ssa *other = tsvm_input(next, is_first);
        if (!tsvm_is_tensor(other) || (next->op->written && !is_first))
            return;
        p->residual = other;
        p->run.nodes[p->run.count++] = next;
        next = tsvm_next_in_run(&p->run);
    }
    if (tsvm_read_activation(next, &p->activation))
        p->run.nodes[p->run.count++] = next;
}

static void take_gate(product *p) {
    tsvm_node *next = tsvm_next_in_run(&p->run);
    if (p->is_convolution || p->device.kind != TSVM_CPU || p->residual ||
        p->activation.kind == TSVM_ACT_NONE || tsvm_role_of(next) != TSVM_IS_MUL ||
        next->op->written)
        return;
    tsvm_ssa *other = tsvm_input(next, tsvm_input(next, 0)->node == tsvm_last_of(&p->run));
    if (!tsvm_is_tensor(other) || tsvm_constant_of(other))
        return;
    p->residual = other;
    p->is_gated = true;
    p->run.nodes[p->run.count++] = next;
}

/* A contiguous matrix with a row for each of `rows`, or a vector where there is one. */
static tsvm_status *floats_from(tsvm_optimiser *opt, tsvm_dtype dtype, const double *const *rows,
                                int row_count, int64_t length, tsvm_tensor **out) {
    const int64_t size[] = {row_count, length};
    TSVM_TRY(tsvm_tensor_new(dtype, 1 + (row_count > 1), size + (row_count == 1), NULL, out));
    for (int row = 0; row < row_count; row++)
        for (int64_t i = 0; i < length; i++)
            tsvm_store_f64(dtype, tsvm_data(*out), row * length + i, rows[row][i]);
    return tsvm_hold(opt, tsvm_of_tensor(*out));
}

static tsvm_status *prepare_weight(tsvm_optimiser *opt, const product *p, const tsvm_tensor *scale,
                                   tsvm_plan *plan, const tsvm_tensor **weight) {
    tsvm_weight_request request = {p->conv.weight, p->is_convolution ? &p->conv.geometry : NULL,
                                   scale ? tsvm_data(scale) : NULL};
    tsvm_prepared_weight prepared;
    TSVM_TRY(tsvm_prepare_weight(opt, p->device, &request, &prepared, weight));
    plan->weight_is_scaled =
        scale && prepared.rewritten.kind == TSVM_TENSOR && !prepared.leaves_scale;
    plan->weight_is_transposed = p->weight_is_transposed;
    plan->convolution.weight_is_channels_last = prepared.made_channels_last;
    return NULL;
}

/* Whether dividing by the scale gives the weight back, to within rounding. */
static bool can_unscale(const tsvm_affine *affine) {
    for (int64_t c = 0; c < affine->channels; c++)
        if (fabs(affine->scale[c]) < 0x1p-40 || fabs(affine->scale[c]) > 0x1p40)
            return false;
    return true;
}

/* Hands the steps' tensors to the fused operator, so that they move to its device. The weight is
 * not among them if it can be recovered, since it would take its memory twice. */
static tsvm_status *pass_originals(tsvm_optimiser *opt, const product *p, const tsvm_tensor *scale,
                                   tsvm_plan *plan, tsvm_node *fused) {
    bool recovers = !plan->weight_is_scaled || can_unscale(&p->after);
    const tsvm_value *items[TSVM_MAX_STEPS * TSVM_MAX_STEP_ARGUMENTS];
    size_t count = 0;
    for (tsvm_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        for (uint32_t a = 0; a < step->count; a++) {
            const tsvm_value *constant = &step->constants[a];
            if (constant->kind != TSVM_TENSOR || constant->tensor->rank == 0)
                continue;
            bool is_weight = recovers && constant->tensor == p->given_weight;
            step->from[a].source = is_weight ? TSVM_PLAN_WEIGHT : TSVM_PLAN_ORIGINAL;
            step->from[a].position = (uint8_t)(1 + count);
            if (!is_weight)
                items[count++] = constant;
        }
    tsvm_value tuple;
    tsvm_ssa *originals;
    TSVM_TRY(tsvm_tuple_new(1 + count, &tuple));
    tuple.list->items[0] = tsvm_retain(tsvm_of_tensor(scale));
    for (size_t i = 0; i < count; i++)
        tuple.list->items[1 + i] = tsvm_retain(*items[i]);
    tsvm_cursor at = tsvm_before(opt, fused);
    TSVM_TRY(tsvm_add_constant(&at, tuple, tsvm_type_of_kind(TSVM_TYPE_ANY), &originals));
    tsvm_use_set(&fused->inputs[TSVM_PRODUCT_ORIGINALS], originals);
    return NULL;
}

static tsvm_status *emit_product(tsvm_optimiser *opt, const product *p) {
    tsvm_node *last = tsvm_last_of(&p->run);
    tsvm_ssa *inputs[TSVM_PRODUCT_ARGUMENTS] = {
        [TSVM_PRODUCT_INPUT] = p->input, [TSVM_PRODUCT_RESIDUAL] = p->residual};
    tsvm_plan *plan;
    TSVM_TRY(tsvm_emit_plan(opt, last, &plan, &inputs[TSVM_PRODUCT_PLAN]));
    plan->weighted_steps = p->weighted_steps;
    plan->input_rank = p->input_rank;
    plan->input_activation = p->input_activation;
    plan->activation = p->activation;
    plan->is_gated = p->is_gated;
    plan->convolution = p->conv;
    plan->convolution.weight = plan->convolution.bias = NULL;

    const tsvm_tensor *weight;
    tsvm_tensor *bias = (tsvm_tensor *)p->conv.bias, *norm = NULL, *scale = NULL;
    if (p->after.has_scale)
        TSVM_TRY(floats_from(opt, TSVM_FLOAT32, (const double *[]){p->after.scale}, 1,
                             p->after.channels, &scale));
    TSVM_TRY(prepare_weight(opt, p, scale, plan, &weight));
    /* A bias has the dtype that the device's primitive writes. */
    tsvm_dtype bias_dtype = p->device.kind == TSVM_CPU ? TSVM_FLOAT32 : weight->dtype;
    if (p->after.has_shift)
        TSVM_TRY(floats_from(opt, bias_dtype, (const double *[]){p->after.shift}, 1,
                             p->after.channels, &bias));
    if (p->before.has_scale)
        TSVM_TRY(floats_from(opt, TSVM_FLOAT32,
                             (const double *[]){p->before.scale, p->before.shift}, 2,
                             p->before.channels, &norm));
    const tsvm_value constants[TSVM_PRODUCT_ARGUMENTS] = {
        [TSVM_PRODUCT_WEIGHT] = tsvm_of_tensor(weight),
        [TSVM_PRODUCT_BIAS] = tsvm_of_tensor(bias),
        [TSVM_PRODUCT_INPUT_NORM] = tsvm_of_tensor(norm),
        [TSVM_PRODUCT_CHANNELS_LAST] = tsvm_of_bool(false),
    };
    size_t count = p->is_convolution ? TSVM_PRODUCT_ARGUMENTS : TSVM_PRODUCT_PLAN + 1;
    for (size_t i = 0; i < count; i++)
        if (!inputs[i])
            TSVM_TRY(tsvm_emit_constant(opt, last, constants[i], &inputs[i]));
    TSVM_TRY(tsvm_fuse_run(opt, &p->run, plan, p->is_convolution ? "tsvm::conv" : "tsvm::linear",
                           inputs, count, p->head->site));
    return pass_originals(opt, p, scale, plan, tsvm_only_user(inputs[TSVM_PRODUCT_PLAN]));
}

static tsvm_status *fuse_product(tsvm_optimiser *opt, product *p) {
    bool takes_neighbours = tsvm_sums_in_float32(p->conv.weight);
    if (takes_neighbours)
        TSVM_TRY(take_input_norm(opt, p));
    p->run.nodes[p->run.count++] = p->head;
    p->weighted_steps = p->run.count;
    if (takes_neighbours) {
        TSVM_TRY(take_affine_steps(p));
        take_epilogue(p);
        take_gate(p);
    }
    return emit_product(opt, p);
}

static tsvm_status *visit_product(tsvm_optimiser *opt, tsvm_node *node, tsvm_device device) {
    tsvm_op_role role = tsvm_role_of(node);
    if (role != TSVM_IS_CONVOLUTION && role != TSVM_IS_LINEAR && role != TSVM_IS_MATMUL &&
        role != TSVM_IS_MM && role != TSVM_IS_ADDMM)
        return NULL;
    product p = {.head = node, .device = device};
    TSVM_TRY(role == TSVM_IS_CONVOLUTION ? read_convolution(node, &p)
                                         : read_linear(opt, node, role, &p));
    tsvm_status *status = p.input ? fuse_product(opt, &p) : NULL;
    tsvm_free(p.before.scale);
    tsvm_free(p.after.scale);
    return status;
}

tsvm_status *tsvm_fuse_products(tsvm_optimiser *opt) {
    return tsvm_visit_placed_operators(opt, visit_product);
}
