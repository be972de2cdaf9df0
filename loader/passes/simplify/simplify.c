/* The simplifier's walk. */
#include "loader/passes/simplify/simplify.h"

#include <string.h>

static tsvm_status *walk(tsvm_simplifier *s, tsvm_block *block, tsvm_node *after,
                         const tsvm_node *end);

static tsvm_status *grow_facts(tsvm_simplifier *s) {
    size_t count = s->opt->unit->graph->value_count;
    if (count <= s->facts.count)
        return NULL;
    TSVM_TRY(TSVM_RESERVE(&s->facts, count));
    memset(s->facts.items + s->facts.count, 0, (count - s->facts.count) * sizeof(tsvm_facts));
    s->facts.count = count;
    return NULL;
}

static void follow_successors(const tsvm_simplifier *s, tsvm_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        tsvm_ssa *value = tsvm_input(node, i), *latest = value;
        while (tsvm_facts_of(s, latest)->successor)
            latest = tsvm_facts_of(s, latest)->successor;
        if (latest != value) {
            tsvm_facts_of(s, value)->successor = latest;
            tsvm_use_set(&node->inputs[i], latest);
        }
    }
}

static tsvm_status *visit_call(tsvm_simplifier *s, tsvm_node *call) {
    tsvm_node *previous = call->previous;
    bool inlined;
    TSVM_TRY(tsvm_exec_poll(s->opt->exec));
    TSVM_TRY(tsvm_inline_call(s, call, &inlined));
    if (!inlined)
        return NULL;
    s->depth++;
    TSVM_TRY(walk(s, call->block, previous, call));
    s->depth--;
    tsvm_remove(s->opt, call);
    return NULL;
}

static tsvm_status *visit_blocks(tsvm_simplifier *s, tsvm_node *node) {
    bool is_loop = node->kind == TSVM_NODE_LOOP;
    if (is_loop)
        tsvm_note_uses(s, node);
    s->depth++;
    s->loop_depth += is_loop;
    for (int b = 0; b < tsvm_block_count(node); b++) {
        size_t checked = s->checked.count;
        TSVM_TRY(walk(s, node->blocks[b], NULL, NULL));
        while (s->checked.count > checked)
            tsvm_facts_of(s, s->checked.items[--s->checked.count])->rank_plus_one = 0;
    }
    s->loop_depth -= is_loop;
    s->depth--;
    return is_loop ? NULL : tsvm_merge_branches(s, node);
}

static tsvm_status *apply_rules(tsvm_simplifier *s, tsvm_node *node) {
    switch (node->kind) {
    case TSVM_NODE_CONSTANT:
        return NULL;
    case TSVM_NODE_GLOBAL:
    case TSVM_NODE_GET_ATTR:
        return tsvm_freeze(s, node);
    case TSVM_NODE_IF:
    case TSVM_NODE_LOOP:
        return tsvm_prune(s, node);
    default:
        TSVM_TRY(tsvm_simplify_container(s, node));
        if (node->block)
            TSVM_TRY(tsvm_lower_quantised(s, node));
        if (node->block)
            TSVM_TRY(tsvm_view_weight_first(s->opt, node));
        if (node->block && node->kind == TSVM_NODE_OPERATOR)
            TSVM_TRY(tsvm_simplify_tensor(s, node));
        return node->block ? tsvm_fold(s, node) : NULL;
    }
}

/* Sets *again where the walk must go back to what a rule left in the node's place. */
static tsvm_status *visit(tsvm_simplifier *s, tsvm_node *node, bool *again) {
    *again = false;
    TSVM_TRY(grow_facts(s));
    follow_successors(s, node);
    TSVM_TRY(node->kind == TSVM_NODE_CALL ? visit_call(s, node) : apply_rules(s, node));
    if (!node->block) {
        *again = node->kind != TSVM_NODE_CALL;
        return NULL;
    }
    TSVM_TRY(grow_facts(s));
    if (tsvm_block_count(node) > 0)
        TSVM_TRY(visit_blocks(s, node));
    TSVM_TRY(tsvm_infer(s, node));
    tsvm_note_uses(s, node);
    return NULL;
}

/* From the node behind `after`, or the first, up to `end`, or through the yield. */
static tsvm_status *walk(tsvm_simplifier *s, tsvm_block *block, tsvm_node *after,
                         const tsvm_node *end) {
    tsvm_node *node = after ? after->next : block->first;
    while (node != end) {
        tsvm_node *previous = node->previous;
        bool again;
        TSVM_TRY(visit(s, node, &again));
        node = !again ? node->next : previous ? previous->next : block->first;
    }
    return NULL;
}

static tsvm_status *simplify_unit(tsvm_simplifier *s) {
    TSVM_TRY(grow_facts(s));
    tsvm_note_parameters(s);
    return walk(s, s->opt->unit->graph->body, NULL, NULL);
}

tsvm_status *tsvm_simplify(tsvm_optimiser *opt) {
    tsvm_simplifier s = {opt};
    tsvm_status *status = simplify_unit(&s);
    tsvm_free(s.facts.items);
    tsvm_free(s.checked.items);
    tsvm_free(s.copies.items);
    tsvm_free(s.inputs.items);
    return status;
}
