/* Removes what has no effect and no user. As in PyTorch, a call that would have failed goes too. */
#include "loader/passes/passes.h"

/* Moves a value into the place of an unused one, with its users and its id. */
static void move_value(tsvm_ssa *from, tsvm_ssa *to) {
    if (from == to)
        return;
    tsvm_replace_uses(from, to);
    tsvm_ssa_copy_type(to, from);
    to->id = from->id;
}

static bool is_needed(const tsvm_node *node, uint32_t at) {
    if (node->outputs[at].uses)
        return true;
    return node->kind == TSVM_NODE_LOOP && node->blocks[0]->parameters[at + 1].uses;
}

/* Keeps the first `skipped` inputs of `user`, and those that go with a needed output of `node`. */
static tsvm_status *drop_inputs(tsvm_optimiser *opt, const tsvm_node *node, const bool *needed,
                                tsvm_node *user, uint32_t skipped) {
    tsvm_ssa **inputs;
    size_t count = skipped;
    TSVM_TRY(tsvm_copy_inputs(opt, user, 0, &inputs));
    for (uint32_t i = 0; i < node->output_count; i++)
        if (needed[i])
            inputs[count++] = inputs[skipped + i];
    return tsvm_node_set_inputs(opt->unit->graph, user, inputs, count);
}

static tsvm_status *drop_unused_outputs(tsvm_optimiser *opt, tsvm_node *node) {
    uint32_t kept = 0;
    while (kept < node->output_count && is_needed(node, kept))
        kept++;
    if (kept == node->output_count)
        return NULL;
    bool *needed, is_loop = node->kind == TSVM_NODE_LOOP;
    TSVM_TRY(tsvm_arena_alloc(&opt->arena, node->output_count, sizeof *needed, &needed));
    for (uint32_t i = 0; i < node->output_count; i++)
        needed[i] = is_needed(node, i);
    for (int b = 0; b < tsvm_block_count(node); b++)
        TSVM_TRY(drop_inputs(opt, node, needed, node->blocks[b]->yield, is_loop));
    if (is_loop)
        TSVM_TRY(drop_inputs(opt, node, needed, node, 2));
    tsvm_block *body = node->blocks[0];
    for (uint32_t i = kept; i < node->output_count; i++) {
        if (!needed[i])
            continue;
        move_value(&node->outputs[i], &node->outputs[kept++]);
        if (is_loop)
            move_value(&body->parameters[i + 1], &body->parameters[kept]);
    }
    node->output_count = kept;
    if (is_loop)
        body->parameter_count = kept + 1;
    return NULL;
}

static bool is_dead(const tsvm_node *node) {
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i].uses)
            return false;
    return tsvm_is_pure(node);
}

/* A missing operator has no inputs and ends the block, so most code around it looks dead. It stays,
 * for the sake of what else it may lack. */
static bool needs_missing_operator(const tsvm_block *block) {
    for (const tsvm_node *node = block->first; node; node = node->next)
        if (node->kind == TSVM_NODE_UNSUPPORTED)
            return true;
    return false;
}

static tsvm_status *sweep(tsvm_optimiser *opt, tsvm_block *block) {
    if (needs_missing_operator(block))
        return NULL;
    for (tsvm_node *node = block->yield->previous; node; node = node->previous) {
        if (tsvm_block_count(node) > 0)
            TSVM_TRY(drop_unused_outputs(opt, node));
        for (int b = 0; b < tsvm_block_count(node); b++)
            TSVM_TRY(sweep(opt, node->blocks[b]));
        if (is_dead(node))
            tsvm_remove(opt, node);
    }
    return NULL;
}

tsvm_status *tsvm_remove_dead_code(tsvm_optimiser *opt) {
    return sweep(opt, opt->unit->graph->body);
}
