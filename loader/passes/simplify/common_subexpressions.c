/* Common subexpressions: an operator equal to an earlier one is replaced by it. */
#include <string.h>

#include "loader/passes/passes.h"

/* A cache with one node for each hash, so a collision only loses a chance. */
enum { BUCKET_COUNT = 2048 };

typedef struct {
    tsvm_node *buckets[BUCKET_COUNT];
} earlier_nodes;

/* Equal constants count as one value. */
static tsvm_value identity_of(const tsvm_ssa *value) {
    const tsvm_value *constant = tsvm_constant_of(value);
    if (!constant)
        return (tsvm_value){.kind = TSVM_UNSET, .i = value->id};
    return constant->kind == TSVM_NONE ? tsvm_none() : *constant;
}

static bool is_mergeable(tsvm_optimiser *opt, const tsvm_node *node) {
    if (node->kind != TSVM_NODE_OPERATOR || !tsvm_is_pure(node))
        return false;
    unsigned harmful = tsvm_role_is_question(tsvm_role_of(node)) ? TSVM_RESHAPED : TSVM_CHANGED;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tsvm_ssa *input = tsvm_input(node, i);
        if (!tsvm_type_is_data(input->type) || (tsvm_effects_on(opt, input) & harmful))
            return false;
    }
    /* Two equal tensors have a history each, which is recorded, differentiated and freed alone. */
    for (uint32_t i = 0; i < node->output_count; i++)
        if (tsvm_effects_on(opt, &node->outputs[i]) ||
            (opt->unit->function->records && tsvm_type_is_mutable(node->outputs[i].type)))
            return false;
    return true;
}

static bool encloses(const tsvm_block *outer, const tsvm_block *inner) {
    while (inner != outer && inner->owner)
        inner = inner->owner->block;
    return inner == outer;
}

static bool is_duplicate(const tsvm_node *node, const tsvm_node *earlier) {
    if (!earlier || earlier->op != node->op || earlier->input_count != node->input_count)
        return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        tsvm_value a = identity_of(tsvm_input(node, i)), b = identity_of(tsvm_input(earlier, i));
        if (a.kind != b.kind || a.i != b.i)
            return false;
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        if (!tsvm_type_equal(node->outputs[i].type, earlier->outputs[i].type))
            return false;
    return encloses(earlier->block, node->block);
}

static tsvm_status *merge_node(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    if (!is_mergeable(opt, node))
        return NULL;
    /* Addresses stay out of the hash, so that every load merges the same nodes. */
    const char *name = node->op->schema.full_name;
    uint64_t hash = tsvm_hash_bytes(name, strlen(name));
    for (uint32_t i = 0; i < node->input_count; i++) {
        tsvm_value identity = identity_of(tsvm_input(node, i));
        hash = tsvm_hash_word(hash + (tsvm_is_counted(identity) ? 0 : (uint64_t)identity.i));
    }
    tsvm_node **earlier = &((earlier_nodes *)context)->buckets[hash % BUCKET_COUNT];
    if (!is_duplicate(node, *earlier)) {
        *earlier = node;
        return NULL;
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        tsvm_replace_uses(&node->outputs[i], &(*earlier)->outputs[i]);
    tsvm_remove(opt, node);
    return NULL;
}

tsvm_status *tsvm_eliminate_common_subexpressions(tsvm_optimiser *opt) {
    earlier_nodes earlier = {0};
    return tsvm_visit_nodes(opt, opt->unit->graph->body, merge_node, &earlier);
}
