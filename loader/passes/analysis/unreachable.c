/* The verifier asks nothing of a node that has an input of type Never, since it can't be reached.
 * Such nodes go first, so that every other pass may trust the nodes that it meets. */
#include "loader/passes/passes.h"

static tsvm_status *visit_node(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    tsvm_ssa *never = NULL;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (tsvm_input(node, i)->type->kind == TSVM_TYPE_NEVER)
            never = tsvm_input(node, i);
    if (!never || node->kind == TSVM_NODE_YIELD || node->kind == TSVM_NODE_GUARD)
        return NULL;
    for (uint32_t i = 0; i < node->output_count; i++)
        TSVM_TRY(tsvm_substitute(opt, node, &node->outputs[i], never));
    tsvm_remove(opt, node);
    return NULL;
}

tsvm_status *tsvm_remove_unreachable(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_node, NULL);
}
