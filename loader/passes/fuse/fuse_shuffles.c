/* Gives a shuffle of channels a form that can work channels-last. Until the layout pass says
 * otherwise, it runs the original operators. */
#include "loader/passes/fuse/fusion.h"

static bool swaps_second_and_third(const tsvm_node *node) {
    const tsvm_ssa *a = tsvm_input(node, 1), *b = tsvm_input(node, 2);
    return !node->op->written && ((tsvm_is_constant_int(a, 1) && tsvm_is_constant_int(b, 2)) ||
                                  (tsvm_is_constant_int(a, 2) && tsvm_is_constant_int(b, 1)));
}

static bool extend_run(tsvm_fusion_group *run, tsvm_op_role role) {
    tsvm_node *next = tsvm_next_in_run(run);
    if (tsvm_role_of(next) != role)
        return false;
    run->nodes[run->count++] = next;
    return true;
}

static bool lists_five_sizes(const tsvm_ssa *list) {
    const tsvm_value *constant = tsvm_constant_of(list);
    if (constant)
        return constant->list->count == 5;
    return list->node && list->node->kind == TSVM_NODE_LIST && list->node->input_count == 5;
}

/* view, transpose(1, 2), contiguous and view, as in ShuffleNet. */
static tsvm_status *fuse_shuffle(tsvm_optimiser *opt, tsvm_node *view) {
    tsvm_fusion_group run = {{view}, 1};
    if (!lists_five_sizes(tsvm_input(view, 1)) || !extend_run(&run, TSVM_IS_TRANSPOSE) ||
        !swaps_second_and_third(run.nodes[1]) || !extend_run(&run, TSVM_IS_CONTIGUOUS) ||
        !tsvm_is_constant_int(tsvm_input(run.nodes[2], 1), 0) ||
        !(extend_run(&run, TSVM_IS_VIEW) || extend_run(&run, TSVM_IS_RESHAPE)))
        return NULL;
    /* With one group the result is a view, which only a write could tell from a copy. */
    tsvm_node *last = tsvm_last_of(&run);
    if (tsvm_constant_of(tsvm_input(view, 0)) ||
        (tsvm_effects_on(opt, last->outputs) & TSVM_CHANGED))
        return NULL;
    tsvm_ssa *inputs[5] = {tsvm_input(view, 0), tsvm_input(view, 1), tsvm_input(last, 1)};
    tsvm_plan *plan;
    TSVM_TRY(tsvm_emit_plan(opt, last, &plan, &inputs[3]));
    TSVM_TRY(tsvm_emit_constant(opt, last, tsvm_of_bool(false), &inputs[4]));
    return tsvm_fuse_run(opt, &run, plan, "tsvm::shuffle_channels", inputs, 5, view->site);
}

static tsvm_status *visit_view(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    return tsvm_role_is_reshape(tsvm_role_of(node)) ? fuse_shuffle(opt, node) : NULL;
}

tsvm_status *tsvm_fuse_shuffles(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_view, NULL);
}
