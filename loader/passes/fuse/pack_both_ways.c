/* In a function that records: packs the constant weight of each linear layer, and its transpose for
 * the backward product. The weight keeps its own memory, since both forms are made from that. */
#include "loader/passes/fuse/fusion.h"

/* A view of a constant matrix, or of its transpose, that bears a packed form where the CPU has one.
 */
static tsvm_status *emit_packed(tsvm_optimiser *opt, tsvm_node *before, const tsvm_tensor *matrix,
                                bool transposes, tsvm_ssa **out) {
    tsvm_tensor *view;
    tsvm_prepared_weight prepared;
    TSVM_TRY(tsvm_tensor_alias(matrix, &view));
    TSVM_TRY(tsvm_hold(opt, tsvm_of_tensor(view)));
    for (int d = 0; d < 2; d++) {
        view->size[d] = matrix->size[d ^ transposes];
        view->stride[d] = matrix->stride[d ^ transposes];
    }
    TSVM_TRY(tsvm_find_or_prepare(opt, (tsvm_device){0}, &(tsvm_weight_request){view}, &prepared));
    if (prepared.packed.kind != TSVM_NONE)
        view->packed = tsvm_retain(prepared.packed).opaque;
    return tsvm_emit_constant(opt, before, tsvm_of_tensor(view), out);
}

static tsvm_status *visit(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    bool is_linear = tsvm_role_of(node) == TSVM_IS_LINEAR;
    if ((!is_linear && tsvm_role_of(node) != TSVM_IS_MATMUL) || node->op->written)
        return NULL;
    const tsvm_tensor *weight = tsvm_constant_weight(tsvm_input(node, 1));
    if (!weight || weight->rank != 2 || weight->kind != TSVM_PLAIN ||
        (weight->dtype != TSVM_FLOAT32 && weight->dtype != TSVM_FLOAT64))
        return NULL;
    tsvm_ssa *inputs[4] = {tsvm_input(node, 0), NULL, is_linear ? tsvm_input(node, 2) : NULL}, *out;
    TSVM_TRY(emit_packed(opt, node, weight, !is_linear, &inputs[1]));
    TSVM_TRY(is_linear ? NULL : tsvm_emit_constant(opt, node, tsvm_none(), &inputs[2]));
    TSVM_TRY(emit_packed(opt, node, weight, is_linear, &inputs[3]));
    TSVM_TRY(tsvm_emit(opt, node, "tsvm::linear_both_ways", inputs, 4, &out));
    TSVM_TRY(tsvm_rename_node(opt, out->node, "", node->op->schema.name));
    return tsvm_replace_node(opt, node, out);
}

tsvm_status *tsvm_pack_both_ways(tsvm_optimiser *opt) {
    if (!opt->unit->function->records || opt->exec->settings->backend)
        return NULL;
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit, NULL);
}
