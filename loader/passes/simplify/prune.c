/* Branches and loops whose course is known. */
#include "loader/passes/simplify/simplify.h"

/* Moves the block's nodes in front of `before`, and makes the IF's users read what it yields. */
static tsvm_status *take_branch(tsvm_optimiser *opt, tsvm_node *node, tsvm_block *block,
                                tsvm_node *before) {
    while (block->first != block->yield)
        tsvm_node_move_before(block->first, before);
    for (uint32_t i = 0; i < node->output_count; i++)
        TSVM_TRY(tsvm_substitute(opt, before, &node->outputs[i], tsvm_input(block->yield, i)));
    return NULL;
}

/* `if c: raise else: body` becomes `if c: raise`, and then the body. */
static tsvm_status *flatten_check(tsvm_optimiser *opt, tsvm_node *node, tsvm_block *survivor) {
    opt->changed |= survivor->first != survivor->yield;
    TSVM_TRY(take_branch(opt, node, survivor, node->next));
    node->output_count = 0;
    for (int b = 0; b < 2; b++)
        TSVM_TRY(tsvm_node_set_inputs(opt->unit->graph, node->blocks[b]->yield, NULL, 0));
    return NULL;
}

static tsvm_status *prune_if(tsvm_optimiser *opt, tsvm_node *node) {
    const tsvm_value *condition = tsvm_constant_of(tsvm_input(node, 0));
    if (condition) {
        TSVM_TRY(take_branch(opt, node, node->blocks[!condition->i], node));
        tsvm_remove(opt, node);
        return NULL;
    }
    for (int b = 0; b < 2; b++)
        if (tsvm_always_raises(node->blocks[b]))
            return flatten_check(opt, node, node->blocks[!b]);
    return NULL;
}

static tsvm_status *prune_loop(tsvm_optimiser *opt, tsvm_node *node) {
    const tsvm_value *rounds = tsvm_constant_of(tsvm_input(node, 0));
    bool never_runs = (rounds && rounds->i <= 0) || tsvm_is_constant_int(tsvm_input(node, 1), 0);
    tsvm_block *body = node->blocks[0];
    for (uint32_t i = 0; i < node->output_count; i++) {
        tsvm_ssa *initial = tsvm_input(node, i + 2), *carried = &body->parameters[i + 1];
        if (!never_runs && tsvm_input(body->yield, i + 1) != carried)
            continue;
        TSVM_TRY(tsvm_substitute(opt, node, carried, initial));
        TSVM_TRY(tsvm_substitute(opt, node, &node->outputs[i], initial));
    }
    if (never_runs)
        tsvm_remove(opt, node);
    return NULL;
}

tsvm_status *tsvm_prune(tsvm_simplifier *s, tsvm_node *node) {
    return node->kind == TSVM_NODE_IF ? prune_if(s->opt, node) : prune_loop(s->opt, node);
}

static bool is_inside(const tsvm_ssa *value, const tsvm_node *node) {
    return tsvm_block_of(value)->owner == node;
}

static bool is_placeholder(const tsvm_ssa *value) {
    return value->node && value->node->kind == TSVM_NODE_PLACEHOLDER;
}

static bool are_equal_constants(const tsvm_ssa *a, const tsvm_ssa *b) {
    const tsvm_value *first = tsvm_constant_of(a), *second = tsvm_constant_of(b);
    if (!first || !second || first->kind != second->kind)
        return false;
    if (first->kind == TSVM_STRING)
        return tsvm_key_equal(*first, *second);
    return first->kind == TSVM_NONE || first->i == second->i;
}

/* What an IF's output is whichever way it goes, or NULL. */
static tsvm_ssa *common_result(const tsvm_node *node, tsvm_ssa *a, tsvm_ssa *b) {
    if (a == b || is_placeholder(b) || are_equal_constants(a, b))
        return a;
    if (is_placeholder(a))
        return b;
    bool is_condition = a->type->kind == TSVM_TYPE_BOOL && b->type->kind == TSVM_TYPE_BOOL &&
                        tsvm_is_constant_int(a, true) && tsvm_is_constant_int(b, false);
    return is_condition ? tsvm_input(node, 0) : NULL;
}

tsvm_status *tsvm_merge_branches(tsvm_simplifier *s, tsvm_node *node) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        tsvm_ssa *common = common_result(node, tsvm_input(node->blocks[0]->yield, i),
                                         tsvm_input(node->blocks[1]->yield, i));
        if (!common)
            continue;
        if (is_inside(common, node) && tsvm_constant_of(common))
            tsvm_node_move_before(common->node, node);
        if (!is_inside(common, node))
            TSVM_TRY(tsvm_substitute(s->opt, node, &node->outputs[i], common));
    }
    return NULL;
}
