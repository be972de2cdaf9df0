/* Fuses a convolution or a linear layer that has constant weights with its neighbours:
 *
 *     [norm [activation]]  product  [norms, scales and shifts]  [+ residual]  [activation]
 *
 * In float64 the weights are packed, and the neighbours stay. */
#include "loader/passes/fuse/fusion.h"

typedef struct {
    tsvm_fusion_group run;
    tsvm_node *head;
    tsvm_ssa *input, *residual;
    bool is_convolution;
    /* A linear layer's weight is as aten::linear takes it. */
    tsvm_convolution conv;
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
    p->is_convolution = true;
    return NULL;
}

static tsvm_status *transpose(tsvm_optimiser *opt, const tsvm_tensor **matrix) {
    const tsvm_tensor *from = *matrix;
    tsvm_tensor *to;
    TSVM_TRY(tsvm_tensor_over(from->storage, from->dtype, 2,
                              (int64_t[]){from->size[1], from->size[0]},
                              (int64_t[]){from->stride[1], from->stride[0]}, from->offset, &to));
    *matrix = to;
    return tsvm_hold(opt, tsvm_of_tensor(to));
}

static tsvm_status *read_linear(tsvm_optimiser *opt, const tsvm_node *node, tsvm_op_role role,
                                product *p) {
    bool is_addmm = role == TSVM_IS_ADDMM;
    uint32_t count = role == TSVM_IS_LINEAR ? 3 : is_addmm ? 5 : 2;
    if (node->input_count != count || node->op->written ||
        (is_addmm && !(tsvm_is_constant_int(tsvm_input(node, 3), 1) &&
                       tsvm_is_constant_int(tsvm_input(node, 4), 1))))
        return NULL;
    const tsvm_tensor *weight = tsvm_constant_weight(tsvm_input(node, 1 + is_addmm)), *bias = NULL;
    if (!weight || weight->rank != 2)
        return NULL;
    if (role != TSVM_IS_LINEAR)
        TSVM_TRY(transpose(opt, &weight));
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
    /* A GPU's tiles have no registers to spare for more than a clamp. */
    if (opt->exec->settings->backend && activation.kind > TSVM_ACT_CLAMP)
        return NULL;
    if (tsvm_role_of(opt, norm) != TSVM_IS_BATCH_NORM ||
        !only_feeds(norm, norm == nearest ? p->head : nearest))
        return NULL;
    int64_t channels = p->conv.weight->size[1] * p->conv.geometry.groups;
    TSVM_TRY(tsvm_affine_new(channels, p->input_rank - 2, p->input_rank, &p->before));
    if (!tsvm_affine_take(opt, &p->before, norm, tsvm_input(norm, 0)))
        return NULL;
    p->run.nodes[p->run.count++] = norm;
    if (norm != nearest)
        p->run.nodes[p->run.count++] = nearest;
    p->input = tsvm_input(norm, 0);
    p->input_activation = activation;
    return NULL;
}

static tsvm_status *take_affine_steps(tsvm_optimiser *opt, product *p) {
    const tsvm_tensor *weight = p->conv.weight, *bias = p->conv.bias;
    int64_t channels = tsvm_output_channels(weight, &p->conv.geometry);
    TSVM_TRY(
        tsvm_affine_new(channels, weight->rank - 2, p->input_rank ? p->input_rank : 1, &p->after));
    for (int64_t c = 0; bias && c < channels; c++)
        p->after.shift[c] = ((const float *)tsvm_data(bias))[c * bias->stride[0]];
    p->after.has_shift = bias != NULL;
    for (tsvm_node *next; (next = tsvm_next_in_run(&p->run));) {
        tsvm_op_role role = tsvm_role_of(opt, next);
        if (((role == TSVM_IS_MUL || role == TSVM_IS_DIV) && !p->after.has_scale &&
             tsvm_may_sum_exactly(&p->conv)) ||
            !tsvm_affine_take(opt, &p->after, next, tsvm_last_of(&p->run)->outputs))
            break;
        p->run.nodes[p->run.count++] = next;
    }
    if (p->after.needs_second_dim)
        p->input_rank = weight->rank;
    p->weighted_steps = p->run.count;
    return NULL;
}

static void take_epilogue(tsvm_optimiser *opt, product *p) {
    tsvm_node *next = tsvm_next_in_run(&p->run);
    if (tsvm_role_of(opt, next) == TSVM_IS_ADD && next->input_count == 3 &&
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

/* The CPU gets packed weights, and the original only for its sizes. A GPU gets a plain tensor,
 * channels-last where the layout pass will make its input so. */
static tsvm_status *prepare_weight(tsvm_optimiser *opt, const product *p, tsvm_plan *plan,
                                   const tsvm_tensor **weight) {
    const tsvm_conv_geometry *geometry = p->is_convolution ? &p->conv.geometry : NULL;
    tsvm_tensor *scales = NULL;
    if (p->after.has_scale)
        TSVM_TRY(tsvm_floats_from(opt, (const double *[]){p->after.scale}, 1, p->after.channels,
                                  &scales));
    const float *scale = scales ? tsvm_data(scales) : NULL;
    *weight = p->conv.weight;
    if (!opt->exec->settings->backend)
        return tsvm_pack_weight(opt, *weight, geometry, scale, plan);
    bool relays = geometry && !geometry->transposed && (*weight)->dtype == TSVM_FLOAT32 &&
                  (*weight)->rank > 3 && (*weight)->size[1] > 1 &&
                  (*weight)->size[0] * (*weight)->size[1] < tsvm_numel(*weight) &&
                  !tsvm_suggests_channels_last(*weight);
    plan->convolution.weight_is_channels_last = relays;
    return scale || relays ? tsvm_scale_weight(opt, *weight, geometry, scale, relays, weight)
                           : NULL;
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
    plan->convolution = p->conv;
    plan->convolution.weight = plan->convolution.bias = NULL;

    const tsvm_tensor *weight;
    tsvm_tensor *bias = (tsvm_tensor *)p->conv.bias, *norm = NULL;
    TSVM_TRY(prepare_weight(opt, p, plan, &weight));
    if (p->after.has_shift)
        TSVM_TRY(
            tsvm_floats_from(opt, (const double *[]){p->after.shift}, 1, p->after.channels, &bias));
    if (p->before.has_scale)
        TSVM_TRY(tsvm_floats_from(opt, (const double *[]){p->before.scale, p->before.shift}, 2,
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
    return tsvm_fuse_run(opt, &p->run, plan, p->is_convolution ? "tsvm::conv" : "tsvm::linear",
                         inputs, count, p->head->site);
}

static tsvm_status *fuse_product(tsvm_optimiser *opt, product *p) {
    bool is_float32 = p->conv.weight->dtype == TSVM_FLOAT32;
    if (is_float32)
        TSVM_TRY(take_input_norm(opt, p));
    p->run.nodes[p->run.count++] = p->head;
    p->weighted_steps = p->run.count;
    if (is_float32) {
        TSVM_TRY(take_affine_steps(opt, p));
        take_epilogue(opt, p);
    }
    return emit_product(opt, p);
}

static tsvm_status *visit_product(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    tsvm_op_role role = tsvm_role_of(opt, node);
    if (role != TSVM_IS_CONVOLUTION && role != TSVM_IS_LINEAR && role != TSVM_IS_MATMUL &&
        role != TSVM_IS_MM && role != TSVM_IS_ADDMM)
        return NULL;
    product p = {.head = node};
    TSVM_TRY(role == TSVM_IS_CONVOLUTION ? read_convolution(node, &p)
                                         : read_linear(opt, node, role, &p));
    tsvm_status *status = p.input ? fuse_product(opt, &p) : NULL;
    tsvm_free(p.before.scale);
    tsvm_free(p.after.scale);
    return status;
}

tsvm_status *tsvm_fuse_products(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_product, NULL);
}
