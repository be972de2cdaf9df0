/* Adds up the gradient of a node from what its readers pass to it. */
#include "ops/autograd/expression.h"
#include "ops/tensor/reduce.h"

static void set_gradient(tsvm_tape_node *node, const tsvm_tensor *gradient) {
    tsvm_value old = tsvm_of_tensor(node->flow.gradient);
    node->flow.gradient = tsvm_retain(tsvm_of_tensor(gradient)).tensor;
    tsvm_release(old);
}

void tsvm_clear_flow(tsvm_tape_node *node) {
    set_gradient(node, NULL);
    tsvm_expression_free(node->flow.pending);
    node->flow.pending = NULL;
}

tsvm_status *tsvm_settle(tsvm_op_call *call, tsvm_tape_node *node) {
    tsvm_expression *pending = node->flow.pending;
    if (!pending)
        return NULL;
    size_t mark = tsvm_exec_mark(call->exec);
    tsvm_tensor *gradient;
    node->flow.pending = NULL;
    TSVM_TRY(tsvm_evaluate_expression(call, pending, node, &gradient));
    set_gradient(node, gradient);
    tsvm_exec_release_to(call->exec, mark);
    return NULL;
}

/* Takes `added`, which has the node's sizes, dtype and device. */
static tsvm_status *add_expression(tsvm_op_call *call, tsvm_tape_node *node,
                                   tsvm_expression *added) {
    tsvm_status *status = tsvm_settle(call, node);
    node->flow.pending = added;
    if (status || !node->flow.gradient)
        return status;
    int sum[2] = {added->result};
    sum[1] = tsvm_expression_give(added, tsvm_of_tensor(node->flow.gradient));
    tsvm_expression_apply(added, TSVM_MAP_ADD, sum);
    set_gradient(node, NULL);
    return NULL;
}

static tsvm_status *sum_to_sizes(tsvm_op_call *call, const tsvm_tensor *like,
                                 tsvm_tensor **gradient) {
    const tsvm_tensor *whole = *gradient;
    uint32_t dims = 0;
    for (int d = 0, added = whole->rank - like->rank; d < whole->rank; d++)
        if (whole->size[d] != 1 && (d < added || like->size[d - added] == 1))
            dims |= 1U << d;
    if (dims)
        TSVM_TRY(tsvm_sum(call, whole, dims, true, gradient));
    return tsvm_reshape_like(call, *gradient, like, gradient);
}

tsvm_status *tsvm_pass(tsvm_op_call *call, const tsvm_tape_node *node, size_t input,
                       tsvm_tensor *gradient) {
    tsvm_tape_node *target = node->inputs[input];
    if (!tsvm_wants(node, input))
        return NULL;
    if (!tsvm_same_sizes(gradient, &target->layout))
        TSVM_TRY(sum_to_sizes(call, &target->layout, &gradient));
    TSVM_TRY(tsvm_cast(call, gradient, target->layout.dtype, &gradient));
    TSVM_TRY(tsvm_to_device(call, gradient, target->device, &gradient));
    if (!target->flow.gradient && !target->flow.pending) {
        set_gradient(target, gradient);
        return NULL;
    }
    tsvm_expression *added;
    TSVM_TRY(tsvm_expression_new(NULL, &added));
    tsvm_expression_give(added, tsvm_of_tensor(gradient));
    return add_expression(call, target, added);
}

tsvm_status *tsvm_pass_zeros(tsvm_op_call *call, const tsvm_tape_node *node, size_t input) {
    const tsvm_tape_node *target = node->inputs[input];
    if (!tsvm_wants(node, input) || target->flow.gradient || target->flow.pending)
        return NULL;
    tsvm_tensor *zeros;
    TSVM_TRY(tsvm_zeros(call, target->layout.dtype, 0, NULL, &zeros));
    TSVM_TRY(tsvm_expand(call, zeros, target->layout.rank, target->layout.size, &zeros));
    return tsvm_pass(call, node, input, zeros);
}

tsvm_status *tsvm_pass_expression(tsvm_op_call *call, const tsvm_tape_node *node, size_t input,
                                  tsvm_expression *gradient) {
    tsvm_tape_node *target = node->inputs[input];
    if (tsvm_same_sizes(&target->layout, &node->layout) &&
        target->layout.dtype == node->layout.dtype &&
        tsvm_same_device(target->device, node->device))
        return add_expression(call, target, gradient);
    size_t mark = tsvm_exec_mark(call->exec);
    tsvm_tensor *worked_out;
    TSVM_TRY(tsvm_evaluate_expression(call, gradient, node, &worked_out));
    TSVM_TRY(tsvm_pass(call, node, input, worked_out));
    tsvm_exec_release_to(call->exec, mark);
    return NULL;
}

static bool has_strides_of(const tsvm_tensor *x, const tsvm_tensor *like) {
    for (int d = 0; d < x->rank; d++)
        if (x->size[d] > 1 && x->stride[d] != like->stride[d])
            return false;
    return true;
}

tsvm_status *tsvm_make_writable(tsvm_op_call *call, const tsvm_tape_node *node,
                                tsvm_tensor **gradient) {
    const tsvm_tensor *layout = &node->layout, *given = *gradient;
    if (given && tsvm_is_private(given) && has_strides_of(given, layout))
        return NULL;
    if (given && tsvm_is_dense(layout)) {
        TSVM_TRY(tsvm_empty_like(call, layout, layout->dtype, gradient));
    } else {
        int64_t extent;
        TSVM_TRY(tsvm_layout_extent(layout->rank, layout->size, layout->stride, &extent));
        TSVM_TRY(tsvm_zeros(call, layout->dtype, 1, &extent, gradient));
        (*gradient)->rank = layout->rank;
        memcpy((*gradient)->size, layout->size, layout->rank * sizeof(int64_t));
        memcpy((*gradient)->stride, layout->stride, layout->rank * sizeof(int64_t));
    }
    return given ? tsvm_copy_into(call, *gradient, given) : NULL;
}

tsvm_status *tsvm_gradient_buffer(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor **out) {
    TSVM_TRY(tsvm_settle(call, node));
    *out = node->flow.gradient;
    TSVM_TRY(tsvm_make_writable(call, node, out));
    set_gradient(node, *out);
    return NULL;
}
