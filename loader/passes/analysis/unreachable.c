/* The verifier asks nothing of a node that has an input of type Never, since it can't be reached.
 * Such nodes go first, so that every other pass may trust the nodes that it meets.
 *
 * A missing operator gives such values, and what else the model lacks must still be found. So
 * operators, branches, loops and calls stay, with placeholders for those inputs. */
#include "loader/passes/passes.h"

static bool is_never(const tsvm_ssa *value) {
    return value->type->kind == TSVM_TYPE_NEVER;
}

/* The type that an input of an IF, a LOOP or a CALL must have. */
static const tsvm_type *wanted_type(const tsvm_node *node, uint32_t at) {
    if (node->kind == TSVM_NODE_CALL)
        return node->callee->parameters[at].type;
    if (node->kind == TSVM_NODE_LOOP && at != 1)
        return node->blocks[0]->parameters[at == 0 ? 0 : at - 1].type;
    return tsvm_type_of_kind(TSVM_TYPE_BOOL);
}

/* Whether the node is well typed once its inputs of type Never are replaced. */
static bool can_stay(const tsvm_node *node) {
    bool is_call = node->kind == TSVM_NODE_CALL &&
                   node->input_count == node->callee->parameter_count && node->output_count == 1 &&
                   tsvm_is_subtype(node->callee->result, node->outputs->type);
    bool fits = is_call || tsvm_block_count(node) > 0;
    for (uint32_t i = 0; fits && i < node->input_count; i++)
        fits = !(is_call && wanted_type(node, i)->kind == TSVM_TYPE_NEVER) &&
               tsvm_is_subtype(tsvm_input(node, i)->type, wanted_type(node, i));
    return fits;
}

static tsvm_status *add_placeholder(const tsvm_cursor *at, const tsvm_type *type, tsvm_ssa **out) {
    tsvm_node *node;
    TSVM_TRY(tsvm_node_add(at, TSVM_NODE_PLACEHOLDER, NULL, 0, 1, &node));
    node->outputs->type = type;
    *out = node->outputs;
    return NULL;
}

static tsvm_status *give_placeholders(tsvm_optimiser *opt, tsvm_node *node) {
    tsvm_cursor at = tsvm_before(opt, node);
    for (uint32_t i = 0; i < node->input_count; i++) {
        tsvm_ssa *placeholder;
        if (!is_never(tsvm_input(node, i)) || wanted_type(node, i)->kind == TSVM_TYPE_NEVER)
            continue;
        TSVM_TRY(add_placeholder(&at, wanted_type(node, i), &placeholder));
        tsvm_use_set(&node->inputs[i], placeholder);
    }
    return NULL;
}

/* Adds the same call in front, with placeholders, unless its other inputs are wrong too. */
static tsvm_status *keep_operator(tsvm_optimiser *opt, tsvm_node *node) {
    const tsvm_schema *schema = &node->op->schema;
    tsvm_cursor at = tsvm_before(opt, node);
    tsvm_ssa **inputs;
    TSVM_TRY(tsvm_copy_inputs(opt, node, 0, &inputs));
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!is_never(inputs[i]))
            continue;
        if (i >= schema->argument_count || schema->arguments[i].type->has_variables)
            return NULL;
        TSVM_TRY(add_placeholder(&at, schema->arguments[i].type, &inputs[i]));
    }
    tsvm_node *copy;
    tsvm_status *status =
        tsvm_add_operator(&at, &opt->program->arena, node->op, inputs, node->input_count, &copy);
    if (tsvm_status_is_fatal(status))
        return status;
    tsvm_status_free(status);
    return NULL;
}

static tsvm_status *visit_node(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    tsvm_ssa *never = NULL;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (is_never(tsvm_input(node, i)))
            never = tsvm_input(node, i);
    if (!never || node->kind == TSVM_NODE_YIELD || node->kind == TSVM_NODE_GUARD)
        return NULL;
    if (can_stay(node))
        return give_placeholders(opt, node);
    if (node->kind == TSVM_NODE_OPERATOR)
        TSVM_TRY(keep_operator(opt, node));
    for (uint32_t i = 0; i < node->output_count; i++)
        TSVM_TRY(tsvm_substitute(opt, node, &node->outputs[i], never));
    tsvm_remove(opt, node);
    return NULL;
}

tsvm_status *tsvm_remove_unreachable(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_node, NULL);
}
