/* An activation commutes with the views that rearrange its input. Where those start at a product,
 * as between the convolutions and the linear layers of a hybrid transformer, it moves in front of
 * them, and so into the product's epilogue. */
#include "loader/passes/fuse/fusion.h"

enum { MOST_VIEWS = 4 };

static bool rearranges(const tsvm_node *node) {
    const tsvm_op_def *row = tsvm_row_of(node);
    bool moves = row->role == TSVM_IS_PERMUTE || row->role == TSVM_IS_TRANSPOSE ||
                 tsvm_role_is_reshape(row->role) || row->layout == TSVM_LAYOUT_PASSES_ON;
    return moves && tsvm_is_pure(node) && tsvm_is_tensor(node->outputs);
}

static tsvm_status *visit_product(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)context;
    tsvm_op_role role = tsvm_role_of(node);
    if ((role != TSVM_IS_CONVOLUTION && role != TSVM_IS_LINEAR) ||
        !tsvm_constant_weight(tsvm_input(node, 1)))
        return NULL;
    tsvm_fusion_group run = {{node}, 1};
    tsvm_node *next;
    while (rearranges(next = tsvm_next_in_run(&run)) && run.count <= MOST_VIEWS &&
           tsvm_input(next, 0) == tsvm_last_of(&run)->outputs)
        run.nodes[run.count++] = next;
    if (run.count == 1 || !tsvm_read_activation(next, &(tsvm_activation){0}))
        return NULL;
    tsvm_node *first_view = run.nodes[1];
    for (uint32_t i = 1; i < next->input_count; i++) {
        tsvm_ssa *constant;
        tsvm_cursor at = tsvm_before(opt, first_view);
        const tsvm_ssa *old = tsvm_input(next, i);
        TSVM_TRY(tsvm_add_constant(&at, tsvm_retain(*tsvm_constant_of(old)), old->type, &constant));
        tsvm_use_set(&next->inputs[i], constant);
    }
    tsvm_replace_uses(next->outputs, tsvm_last_of(&run)->outputs);
    tsvm_use_set(&next->inputs[0], node->outputs);
    tsvm_use_set(&first_view->inputs[0], next->outputs);
    tsvm_ssa_copy_type(next->outputs, node->outputs);
    tsvm_node_move_before(next, first_view);
    return NULL;
}

tsvm_status *tsvm_activate_first(tsvm_optimiser *opt) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_product, NULL);
}
