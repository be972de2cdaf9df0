/* The walk, and the steps that its rules share. */
#include "loader/passes/canonical/canonical.h"

/* The dead code pass removes what lies deeper. */
enum { DEEPEST_REMOVAL = 12 };

tsvm_node *tsvm_producer(const tsvm_ssa *value, tsvm_op_role role) {
    tsvm_node *node = value->node;
    return tsvm_role_of(node) == role && !node->op->written ? node : NULL;
}

tsvm_node *tsvm_formula_producer(const tsvm_ssa *value, tsvm_formula formula) {
    return tsvm_applies_formula(value->node, formula) ? value->node : NULL;
}

tsvm_node *tsvm_reshape_producer(const tsvm_ssa *value) {
    return tsvm_role_is_reshape(tsvm_row_of(value->node)->role) ? value->node : NULL;
}

bool tsvm_is_constant_real(const tsvm_ssa *value, double number) {
    double found;
    return tsvm_constant_real(value, &found) && found == number;
}

tsvm_dtype tsvm_known_dtype(const tsvm_ssa *value) {
    const tsvm_value *constant = tsvm_constant_of(value);
    return constant && constant->kind == TSVM_TENSOR ? constant->tensor->dtype
                                                     : (tsvm_dtype)(value->dtype_plus_one - 1);
}

bool tsvm_is_known_floating(const tsvm_ssa *value) {
    tsvm_dtype dtype = tsvm_known_dtype(value);
    return dtype != TSVM_NO_DTYPE && tsvm_dtype_is_floating(dtype);
}

tsvm_status *tsvm_emit_call(tsvm_optimiser *opt, tsvm_node *before, const char *full_name,
                            tsvm_ssa *const *inputs, size_t count, tsvm_ssa **out) {
    const tsvm_operator *op;
    tsvm_ssa **all;
    tsvm_cursor at = tsvm_before(opt, before);
    TSVM_TRY(tsvm_registry_find_for_pass(opt->registry, full_name, &op));
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, op->schema.argument_count, sizeof *all, &all));
    for (size_t i = 0; i < op->schema.argument_count; i++) {
        if (i < count)
            all[i] = inputs[i];
        else
            TSVM_TRY(tsvm_add_default(&at, &op->schema.arguments[i], &all[i]));
    }
    return tsvm_emit(opt, before, full_name, all, op->schema.argument_count, out);
}

tsvm_status *tsvm_emit_with_ints(tsvm_optimiser *opt, tsvm_node *before, const char *full_name,
                                 tsvm_ssa *tensor, int64_t first, int64_t second, tsvm_ssa **out) {
    tsvm_ssa *inputs[3] = {tensor};
    TSVM_TRY(tsvm_emit_constant(opt, before, tsvm_of_int(first), &inputs[1]));
    TSVM_TRY(tsvm_emit_constant(opt, before, tsvm_of_int(second), &inputs[2]));
    return tsvm_emit(opt, before, full_name, inputs, 3, out);
}

static void remove_unused(tsvm_optimiser *opt, tsvm_node *node, int depth) {
    enum { MOST_INPUTS_FOLLOWED = 3 };
    if (!node || !node->block || node->kind != TSVM_NODE_OPERATOR || !tsvm_is_pure(node))
        return;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i].uses)
            return;
    tsvm_node *producers[MOST_INPUTS_FOLLOWED] = {0};
    for (uint32_t i = 0; i < node->input_count && i < MOST_INPUTS_FOLLOWED; i++)
        producers[i] = tsvm_input(node, i)->node;
    tsvm_remove(opt, node);
    for (int i = 0; i < MOST_INPUTS_FOLLOWED && depth < DEEPEST_REMOVAL; i++)
        remove_unused(opt, producers[i], depth + 1);
}

void tsvm_remove_unused(tsvm_optimiser *opt, tsvm_node *node) {
    remove_unused(opt, node, 0);
}

/* The alias analysis and the sizes go by id, so the value inherits both with the id. */
tsvm_status *tsvm_supersede(tsvm_canonicaliser *c, tsvm_node *node, tsvm_ssa *value) {
    tsvm_ssa_copy_type(value, node->outputs);
    value->id = node->outputs->id;
    tsvm_replace_uses(node->outputs, value);
    tsvm_remove_unused(c->opt, node);
    return tsvm_note_sizes(c, value->node);
}

static tsvm_status *apply_rule(tsvm_canonicaliser *c, tsvm_node *node) {
    if (tsvm_row_of(node)->canonical)
        return tsvm_respell(c, node);
    switch (tsvm_role_of(node)) {
    case TSVM_IS_VIEW:
    case TSVM_IS_RESHAPE:
    case TSVM_IS_EXPAND:
    case TSVM_IS_ALIAS:
        return tsvm_drop_idle_view(c, node);
    case TSVM_IS_PERMUTE:
        return tsvm_permute_to_transpose(c, node);
    case TSVM_IS_CLONE:
    case TSVM_IS_CONTIGUOUS:
        return tsvm_drop_idle_copy(c, node);
    case TSVM_IS_TO_DTYPE:
        TSVM_TRY(tsvm_drop_round_trip(c, node));
        return node->block ? tsvm_drop_idle_copy(c, node) : NULL;
    case TSVM_IS_SLICE_SCATTER:
        return tsvm_drop_idle_scatter(c, node);
    case TSVM_IS_MUL:
    case TSVM_IS_DIV:
        return tsvm_recompose_activation(c, node);
    case TSVM_IS_ADDMM:
    case TSVM_IS_MM:
        return tsvm_recompose_linear(c, node);
    case TSVM_IS_MATMUL:
        TSVM_TRY(tsvm_recompose_linear(c, node));
        return node->block ? tsvm_recompose_matmul(c, node) : NULL;
    case TSVM_IS_BMM:
        return tsvm_recompose_matmul(c, node);
    case TSVM_IS_WHERE:
        return tsvm_recompose_safe_softmax(c, node);
    default:
        return NULL;
    }
}

static tsvm_status *visit(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)opt;
    if (node->kind != TSVM_NODE_OPERATOR || node->output_count == 0 ||
        !tsvm_is_tensor(node->outputs) || !tsvm_is_pure(node) || tsvm_node_is_unreachable(node))
        return NULL;
    TSVM_TRY(tsvm_note_sizes(context, node));
    return apply_rule(context, node);
}

tsvm_status *tsvm_canonicalise(tsvm_optimiser *opt) {
    tsvm_canonicaliser c = {opt, .value_count = opt->unit->graph->value_count};
    tsvm_status *status = tsvm_arena_alloc(&c.arena, c.value_count, sizeof *c.sizes, &c.sizes);
    if (!status)
        status = tsvm_visit_nodes(opt, opt->unit->graph->body, visit, &c);
    tsvm_arena_free(&c.arena);
    return status;
}
