/* Packs the constant weights of recurrent and transformer layers. */
#include "loader/passes/fuse/fusion.h"
#include "ops/library/nn/recurrent.h"

typedef TSVM_ARRAY(const tsvm_tensor *) matrices;

/* Clears *packable where a weight is a matrix that can't be packed. */
static tsvm_status *add_matrix(matrices *found, tsvm_value weight, bool *packable) {
    if (weight.kind != TSVM_TENSOR || weight.tensor->rank != 2)
        return NULL;
    *packable &= weight.tensor->dtype == TSVM_FLOAT32 && tsvm_is_packable(weight.tensor);
    return TSVM_PUSH(found, weight.tensor);
}

/* The weights are the matrices among the arguments named w_..., ..._weight, ..._weight_N and
 * params, which is the order that the layers take them in. */
static tsvm_status *find_matrices(const tsvm_node *node, matrices *found, bool *packable) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        const char *name = node->op->schema.arguments[i].name;
        bool is_matrix = strncmp(name, "w_", 2) == 0 ||
                         (strstr(name, "_weight") && strncmp(name, "norm", 4) != 0 &&
                          node->op->schema.arguments[i].type->kind == TSVM_TYPE_TENSOR);
        if (!is_matrix && strcmp(name, "params") != 0)
            continue;
        const tsvm_value *constant = tsvm_constant_of(tsvm_input(node, i));
        *packable &= constant && (!is_matrix || constant->tensor->rank == 2);
        size_t count = 1;
        const tsvm_value *items =
            constant && !is_matrix ? tsvm_children(*constant, &count) : constant;
        for (size_t item = 0; items && item < count; item++)
            TSVM_TRY(add_matrix(found, items[item], packable));
    }
    return NULL;
}

static const char *packed_form(tsvm_optimiser *opt, const tsvm_node *node) {
    static const char *const recurrent[] = {"tsvm::recurrent.one", "tsvm::recurrent.two",
                                            "tsvm::recurrent.three"};
    tsvm_op_role role = tsvm_role_of(opt, node);
    if (role == TSVM_IS_MULTI_HEAD || role == TSVM_IS_ENCODER_LAYER)
        return role == TSVM_IS_MULTI_HEAD ? "tsvm::multi_head_attention" : "tsvm::encoder_layer";
    bool is_recurrent = node->kind == TSVM_NODE_OPERATOR && tsvm_is_recurrent(node->op);
    return is_recurrent && tsvm_is_pure(node) ? recurrent[node->output_count - 1] : NULL;
}

static tsvm_status *emit_layer(tsvm_optimiser *opt, tsvm_node *node, const char *name,
                               const matrices *weights) {
    tsvm_ssa **inputs, *results;
    tsvm_plan *plan;
    TSVM_TRY(tsvm_copy_inputs(opt, node, 1, &inputs));
    memmove(inputs + 1, inputs, node->input_count * sizeof *inputs);
    TSVM_TRY(tsvm_emit_plan(opt, node, &plan, &inputs[0]));
    plan->layer = node->op;
    for (size_t i = 0; i < weights->count; i++)
        TSVM_TRY(tsvm_pack_weight(opt, weights->items[i], NULL, NULL, plan));
    TSVM_TRY(tsvm_emit(opt, node, name, inputs, node->input_count + 1, &results));
    TSVM_TRY(tsvm_rename_node(opt, results->node, "", node->op->schema.name));
    for (uint32_t i = 0; i < node->output_count; i++)
        tsvm_replace_uses(&node->outputs[i], &results[i]);
    tsvm_remove(opt, node);
    return NULL;
}

static tsvm_status *visit_layer(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    const char *name = packed_form(opt, node);
    if (!name)
        return NULL;
    matrices weights = {0};
    bool packable = true;
    tsvm_status *status = find_matrices(node, &weights, &packable);
    if (!status && packable && weights.count > 0)
        status = emit_layer(opt, node, name, &weights);
    tsvm_free(weights.items);
    return status;
}

tsvm_status *tsvm_pack_layers(tsvm_optimiser *opt) {
    if (opt->exec->settings->backend)
        return NULL;
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_layer, NULL);
}
