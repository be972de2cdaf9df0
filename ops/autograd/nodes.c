/* Making nodes, and saving what their rules need. */
#include "ops/autograd/nodes.h"

void tsvm_set_layout(tsvm_tape_node *node, const tsvm_tensor *like) {
    node->device = tsvm_device_of(like);
    node->layout.dtype = like->dtype;
    node->layout.rank = like->rank;
    node->layout.offset = like->offset;
    for (int d = 0; d < like->rank; d++) {
        node->layout.size[d] = like->size[d];
        node->layout.stride[d] = like->stride[d];
    }
}

tsvm_status *tsvm_node_of(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tape_node **out) {
    tsvm_tape *tape = call->exec->tape;
    tsvm_tape_node *base = tensor ? tsvm_history_of(tape, tensor) : NULL;
    *out = NULL;
    if (!base)
        return NULL;
    if (tensor->dtype != base->layout.dtype || !tsvm_has_derivatives(tensor->dtype))
        return tsvm_give_up(call);
    tsvm_tape_node *name = tsvm_variable_of(tape, tensor)->view;
    if (!name && tsvm_same_layout(tensor, &base->layout)) {
        *out = base;
        return NULL;
    }
    if (!tsvm_lies_within(tensor, &base->layout))
        return tsvm_give_up(call);
    TSVM_TRY(tsvm_tape_add(tape, 1, 0, 0, out));
    (*out)->backward = tsvm_view_backward;
    (*out)->inputs[0] = tsvm_tape_retain(base);
    (*out)->view = tsvm_tape_retain(name);
    tsvm_set_layout(*out, tensor);
    return NULL;
}

tsvm_status *tsvm_new_node(tsvm_op_call *call, tsvm_backward_fn *backward,
                           const tsvm_tensor *const *inputs, size_t input_count, size_t saved_count,
                           size_t detail_bytes, tsvm_tape_node **out) {
    tsvm_tape *tape = call->exec->tape;
    tsvm_tape_node *node, *input;
    TSVM_TRY(tsvm_tape_add(tape, input_count, saved_count, detail_bytes, &node));
    for (size_t i = 0; inputs && i < input_count; i++) {
        TSVM_TRY(tsvm_node_of(call, inputs[i], &input));
        node->inputs[i] = tsvm_tape_retain(input);
    }
    node->time = ++tape->time;
    node->backward = backward;
    node->op = call->op;
    *out = node;
    return NULL;
}

tsvm_status *tsvm_attach(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *result) {
    if (!tsvm_has_derivatives(result->dtype))
        return tsvm_dtype_category(result->dtype) < TSVM_FLOATING_DTYPE ? NULL : tsvm_give_up(call);
    tsvm_set_layout(node, result);
    return tsvm_give_variable(call->exec->tape, result, node, NULL);
}

tsvm_status *tsvm_detached(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    TSVM_TRY(tsvm_alias(call, x, out));
    (*out)->requires_grad = false;
    return call->exec->tape ? tsvm_give_variable(call->exec->tape, *out, NULL, NULL) : NULL;
}

bool tsvm_is_private(const tsvm_tensor *tensor) {
    const tsvm_storage *storage = tensor->storage;
    return tsvm_ref_is_unique(&tensor->ref) && tsvm_ref_is_unique(&storage->ref) &&
           !storage->copy_on_write && !storage->owned_by_host && !tensor->requires_grad;
}

void tsvm_forget_if_private(tsvm_tensor *tensor) {
    if (!tsvm_is_private(tensor))
        return;
    tsvm_tape_variable *variable = tensor->variable;
    tensor->variable = NULL;
    tsvm_variable_release(variable);
    tsvm_storage_drop_variable(tensor->storage);
}

/* ---- Saved tensors ------------------------------------------------------------------------- */

tsvm_status *tsvm_save(tsvm_op_call *call, tsvm_tape_node *node, int slot, tsvm_value value) {
    tsvm_tape *tape = call->exec->tape;
    tsvm_saved *saved = &node->saved[slot];
    saved->time = tape->time;
    /* A constant never changes, and only it has its packed form. */
    if (value.kind != TSVM_TENSOR || value.ref->sealed) {
        saved->value = tsvm_retain(value);
        return NULL;
    }
    tsvm_tensor *alias;
    TSVM_TRY(tsvm_tensor_alias(value.tensor, &alias));
    tsvm_variable_release(alias->variable);
    alias->variable = NULL;
    alias->requires_grad = false;
    saved->value = tsvm_of_tensor(alias);
    saved->node = tsvm_history_of(tape, value.tensor);
    saved->is_result = saved->node == node;
    if (saved->node && !saved->is_result) {
        tsvm_tape_retain(saved->node);
        saved->view = tsvm_tape_retain(tsvm_variable_of(tape, value.tensor)->view);
    }
    return NULL;
}

static tsvm_status *with_history(tsvm_op_call *call, const tsvm_saved *saved, tsvm_tensor **out) {
    TSVM_TRY(tsvm_alias(call, saved->value.tensor, out));
    return tsvm_give_variable(call->exec->tape, *out, saved->node, saved->view);
}

/* A result keeps its place in a copy of its storage, since its node is laid out that way. */
static tsvm_status *copy_saved(tsvm_op_call *call, tsvm_tape_node *node, int slot) {
    tsvm_saved *saved = &node->saved[slot];
    tsvm_tensor *original, *copy;
    TSVM_TRY(with_history(call, saved, &original));
    if (!saved->is_result) {
        TSVM_TRY(tsvm_clone(call, original, &copy));
        tsvm_tape_clear_saved(call->exec->tape, saved);
        return tsvm_save_tensor(call, node, slot, copy);
    }
    int64_t length = original->offset + tsvm_numel(original);
    TSVM_TRY(tsvm_empty(call, original->dtype, 1, &length, &copy));
    TSVM_TRY(tsvm_as_strided(call, copy, original->rank, original->size, original->stride,
                             original->offset, &copy));
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_copy_into(call, copy, original)));
    tsvm_assign(&saved->value, tsvm_retain(tsvm_of_tensor(copy)));
    return NULL;
}

tsvm_status *tsvm_protect_saved(tsvm_op_call *call, const tsvm_tensor *target) {
    const tsvm_tape *tape = call->exec->tape;
    if (tsvm_ref_is_unique(&target->storage->ref))
        return NULL;
    for (size_t i = 0, count = tape->fresh.count; i < count; i++) {
        tsvm_tape_node *node = tape->fresh.items[i];
        for (uint32_t slot = 0; slot < node->saved_count; slot++) {
            tsvm_value value = node->saved[slot].value;
            if (value.kind == TSVM_TENSOR && value.tensor->storage == target->storage &&
                !node->saved[slot].is_never_copied)
                TSVM_TRY(copy_saved(call, node, (int)slot));
        }
    }
    return NULL;
}

tsvm_status *tsvm_load_saved(tsvm_op_call *call, const tsvm_tape_node *node, int slot,
                             tsvm_value *out) {
    const tsvm_saved *saved = &node->saved[slot];
    if (node->is_spent)
        return tsvm_error(TSVM_ERR_VALUE,
                          "trying to backward through the graph a second time, but what %s saved "
                          "has been freed; pass retain_graph=True the first time",
                          tsvm_op_shown_name(node->op));
    *out = saved->value;
    if (out->kind != TSVM_TENSOR || out->ref->sealed)
        return NULL;
    if (tsvm_last_write(call->exec->tape, out->tensor) > saved->time)
        return tsvm_error(TSVM_ERR_VALUE,
                          "one of the variables needed for gradient computation has been modified "
                          "by an inplace operation: the %s that %s saved",
                          tsvm_show_tensor(out->tensor).text, tsvm_op_shown_name(node->op));
    return tsvm_is_recording(call) ? with_history(call, saved, &out->tensor) : NULL;
}

tsvm_status *tsvm_load_tensor(tsvm_op_call *call, const tsvm_tape_node *node, int slot,
                              tsvm_tensor **out) {
    tsvm_value value;
    TSVM_TRY(tsvm_load_saved(call, node, slot, &value));
    *out = value.kind == TSVM_TENSOR ? value.tensor : NULL;
    return NULL;
}
