/* A product's weight stays as its levels, behind a dequantise that is not folded, for the integer
 * fusions to find. Views of it move in front of the dequantise, where they are folded. */
#include "loader/passes/simplify/simplify.h"

enum { CHANNEL_AXIS = 3 }; /* among the inputs of dequantize_per_channel */

static bool is_view(tsvm_op_role role) {
    return tsvm_role_is_reshape(role) || role == TSVM_IS_PERMUTE || role == TSVM_IS_TRANSPOSE ||
           role == TSVM_IS_T || role == TSVM_IS_SELECT;
}

static bool is_product(tsvm_op_role role) {
    return role == TSVM_IS_CONVOLUTION || role == TSVM_IS_LINEAR || role == TSVM_IS_MATMUL ||
           role == TSVM_IS_MM || role == TSVM_IS_BMM || role == TSVM_IS_ADDMM;
}

bool tsvm_may_be_weight(const tsvm_node *node) {
    const tsvm_tensor *levels = tsvm_levels_of_weight(node->outputs);
    if (!levels || levels->rank < 2 || tsvm_element_size(levels->dtype) != 1)
        return false;
    for (const tsvm_use *use = node->outputs->uses; use; use = use->next) {
        tsvm_op_role role = tsvm_role_of(use->user);
        if (is_product(role) || is_view(role) || role == TSVM_IS_EXPAND)
            return true;
    }
    return false;
}

/* The dimension of `view` that steps through the channels of `levels`, or -1. */
static int find_channels(const tsvm_tensor *levels, int64_t axis, const tsvm_tensor *view) {
    axis += axis < 0 ? levels->rank : 0;
    if (axis < 0 || axis >= levels->rank || !tsvm_is_dense(levels) ||
        view->storage != levels->storage)
        return -1;
    for (int d = 0; d < view->rank; d++)
        if (view->size[d] == levels->size[axis] &&
            (view->stride[d] == levels->stride[axis] || view->size[d] == 1))
            return d;
    return -1;
}

static tsvm_status *dequantise_view(tsvm_optimiser *opt, tsvm_node *node, const tsvm_tensor *view) {
    const tsvm_node *source = tsvm_input(node, 0)->node;
    tsvm_ssa **inputs;
    TSVM_TRY(tsvm_copy_inputs(opt, source, 0, &inputs));
    if (tsvm_role_of(source) == TSVM_IS_DEQUANTISE_CHANNELS) {
        int axis = find_channels(tsvm_levels_of_weight(source->outputs),
                                 tsvm_constant_of(inputs[CHANNEL_AXIS])->i, view);
        if (axis < 0)
            return NULL;
        TSVM_TRY(tsvm_emit_constant(opt, node, tsvm_of_int(axis), &inputs[CHANNEL_AXIS]));
    }
    tsvm_node *added;
    tsvm_cursor at = tsvm_before(opt, node);
    TSVM_TRY(tsvm_emit_constant(opt, node, tsvm_of_tensor(view), &inputs[0]));
    TSVM_TRY(tsvm_add_operator(&at, &opt->program->arena, source->op, inputs, source->input_count,
                               &added));
    return tsvm_replace_node(opt, node, added->outputs);
}

tsvm_status *tsvm_view_weight_first(tsvm_optimiser *opt, tsvm_node *node) {
    enum { MOST_ARGUMENTS = 3 };
    if (!is_view(tsvm_role_of(node)) || !tsvm_levels_of_weight(tsvm_input(node, 0)) ||
        node->op->written || node->input_count > MOST_ARGUMENTS ||
        !tsvm_has_constants_from(node, 1) || tsvm_effects_on(opt, node->outputs))
        return NULL;
    tsvm_value args[MOST_ARGUMENTS] = {tsvm_of_tensor(tsvm_levels_of_weight(tsvm_input(node, 0)))};
    for (uint32_t i = 1; i < node->input_count; i++)
        args[i] = *tsvm_constant_of(tsvm_input(node, i));
    tsvm_value view;
    tsvm_status *status = tsvm_op_run(opt->exec, node->op, args, node->input_count, &view);
    if (status) {
        /* The node stays, and fails when it is reached. */
        if (tsvm_status_is_fatal(status))
            return status;
        tsvm_status_free(status);
        return NULL;
    }
    status = dequantise_view(opt, node, view.tensor);
    tsvm_release(view);
    return status;
}
