/* What a node does besides making its outputs. */
#include "loader/passes/passes.h"

/* Keeps the passes linear: a pattern whose parts lie further apart is left alone. */
enum { LONGEST_DELAY = 256 };

uint32_t tsvm_active_flags(const tsvm_node *node) {
    const tsvm_operator *op = node->op;
    const tsvm_value *training =
        op->training ? tsvm_constant_of(tsvm_input(node, __builtin_ctzll(op->training))) : NULL;
    if (training && tsvm_is_number(*training) && tsvm_number_to_float(*training) == 0)
        return op->flags & ~(uint32_t)(TSVM_OP_HIDDEN_WRITES | TSVM_OP_RANDOM);
    return op->flags;
}

static bool raises(const tsvm_node *node) {
    return node->kind == TSVM_NODE_UNSUPPORTED ||
           (node->kind == TSVM_NODE_OPERATOR && (node->op->flags & TSVM_OP_NO_RETURN));
}

bool tsvm_always_raises(const tsvm_block *block) {
    for (const tsvm_node *node = block->first; node; node = node->next)
        if (raises(node))
            return true;
    return false;
}

/* Leaves out what the node's blocks do. A loop may never end, which counts as an effect. */
static bool is_pure_itself(const tsvm_node *node) {
    const uint32_t effects =
        TSVM_OP_HIDDEN_WRITES | TSVM_OP_RANDOM | TSVM_OP_EFFECT | TSVM_OP_NO_RETURN;
    switch (node->kind) {
    case TSVM_NODE_OPERATOR:
        return !node->op->written && !(tsvm_active_flags(node) & effects);
    case TSVM_NODE_CONSTANT:
    case TSVM_NODE_GLOBAL:
    case TSVM_NODE_PLACEHOLDER:
    case TSVM_NODE_NEW_OBJECT:
    case TSVM_NODE_GET_ATTR:
    case TSVM_NODE_TUPLE:
    case TSVM_NODE_LIST:
    case TSVM_NODE_DICT:
    case TSVM_NODE_UNPACK:
    case TSVM_NODE_TUPLE_ITEM:
    case TSVM_NODE_CAST:
    case TSVM_NODE_IS_INSTANCE:
    case TSVM_NODE_IF:
    case TSVM_NODE_YIELD:
        return true;
    default:
        return false;
    }
}

bool tsvm_is_pure(const tsvm_node *node) {
    if (!is_pure_itself(node))
        return false;
    for (int b = 0; b < tsvm_block_count(node); b++)
        for (const tsvm_node *inner = node->blocks[b]->first; inner; inner = inner->next)
            if (!tsvm_is_pure(inner))
                return false;
    return true;
}

bool tsvm_gives_fresh_results(const tsvm_node *node) {
    const tsvm_schema *schema = &node->op->schema;
    if (tsvm_active_flags(node) & (TSVM_OP_MAY_ALIAS_SELF | TSVM_OP_MAY_ALIAS_ANY))
        return false;
    for (uint32_t i = 0; i < schema->result_count; i++) {
        const tsvm_argument *result = &schema->results[i];
        if (result->alias || result->type->has_variables || result->type->kind == TSVM_TYPE_ANY)
            return false;
    }
    return !node->op->written;
}

/* Raising is allowed, since a read that comes after it is never missed. So is a write to a tensor
 * that was just made and has no other user. */
static bool changes_nothing_older(const tsvm_node *node, int *budget) {
    if (--*budget < 0)
        return false;
    for (int b = 0; b < tsvm_block_count(node); b++)
        for (const tsvm_node *inner = node->blocks[b]->first; inner; inner = inner->next)
            if (!changes_nothing_older(inner, budget))
                return false;
    if (raises(node) || is_pure_itself(node))
        return true;
    if (node->kind != TSVM_NODE_OPERATOR || node->op->written != 1 ||
        (tsvm_active_flags(node) & (TSVM_OP_HIDDEN_WRITES | TSVM_OP_EFFECT)))
        return false;
    const tsvm_ssa *target = tsvm_input(node, 0);
    return tsvm_is_tensor(target) && tsvm_only_user(target) && target->node &&
           target->node->kind == TSVM_NODE_OPERATOR && tsvm_gives_fresh_results(target->node);
}

bool tsvm_can_delay(const tsvm_node *from, const tsvm_node *to) {
    int budget = LONGEST_DELAY;
    if (from->block != to->block)
        return false;
    for (const tsvm_node *node = from->next; node != to; node = node->next)
        if (!node || !changes_nothing_older(node, &budget))
            return false;
    return true;
}
