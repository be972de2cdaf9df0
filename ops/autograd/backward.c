/* The backward pass: finds the nodes between the outputs and what is wanted, and runs their rules
 * from the latest to the earliest. */
#include "ops/autograd/autograd.h"
#include "ops/autograd/nodes.h"

#include <stdlib.h>

/* A tensor whose gradient is wanted. */
typedef struct {
    const tsvm_tensor *tensor;
    tsvm_tape_node *base;
    /* For a view that the model made: its name, and a stand-in for the base that gets only what
     * passes through the view. Else NULL, and the base. */
    tsvm_tape_node *name, *receiver;
} target;

typedef struct {
    tsvm_op_call *call;
    const tsvm_backward_request *request;
    TSVM_ARRAY(tsvm_tape_node *) nodes; /* all whose flow is in use */
    target *targets;                    /* NULL where every leaf is wanted */
    size_t target_count;
    bool wants_views;
    uint64_t earliest; /* no node before this time is wanted */
} backward_pass;

static tsvm_status *reach(backward_pass *pass, tsvm_tape_node *node) {
    if (!node || node->flow.is_reached || node->time < pass->earliest)
        return NULL;
    TSVM_TRY(TSVM_PUSH(&pass->nodes, node));
    tsvm_tape_retain(node)->flow.is_reached = true;
    return NULL;
}

static int by_time(const void *a, const void *b) {
    uint64_t first = (*(tsvm_tape_node *const *)a)->time;
    uint64_t second = (*(tsvm_tape_node *const *)b)->time;
    return (first > second) - (first < second);
}

static tsvm_status *find_needed_nodes(backward_pass *pass) {
    for (size_t at = 0; at < pass->nodes.count; at++) {
        const tsvm_tape_node *node = pass->nodes.items[at];
        for (uint32_t i = 0; i < node->input_count; i++)
            TSVM_TRY(reach(pass, node->inputs[i]));
    }
    qsort(pass->nodes.items, pass->nodes.count, sizeof(tsvm_tape_node *), by_time);
    for (size_t at = 0; at < pass->nodes.count; at++) {
        tsvm_tape_node *node = pass->nodes.items[at];
        node->flow.is_wanted |= !pass->targets && (node->is_leaf || node->retains_grad);
        node->flow.is_needed = node->flow.is_wanted;
        for (uint32_t i = 0; i < node->input_count; i++) {
            if (tsvm_wants(node, i)) {
                node->flow.is_needed = true;
                node->inputs[i]->flow.readers++;
            }
        }
    }
    return NULL;
}

/* A node with no value, whose inputs are the outputs. */
static tsvm_status *add_root(backward_pass *pass, tsvm_tape_node **out) {
    tsvm_op_call *call = pass->call;
    const tsvm_backward_request *request = pass->request;
    const tsvm_tensor **outputs;
    TSVM_TRY(tsvm_scratch(call->exec, request->output_count, sizeof(tsvm_tensor *), &outputs));
    for (size_t i = 0; i < request->output_count; i++) {
        outputs[i] = request->outputs[i].tensor;
        const tsvm_tape_node *history = tsvm_history_of(call->exec->tape, outputs[i]);
        tsvm_dtype dtype = outputs[i]->dtype;
        if (history && tsvm_has_derivatives(dtype))
            dtype = history->layout.dtype;
        if (history && !tsvm_has_derivatives(dtype))
            return tsvm_error(TSVM_ERR_UNSUPPORTED, "gradients of a %s tensor are not supported",
                              tsvm_dtype_name(dtype));
    }
    TSVM_TRY(tsvm_new_node(call, NULL, outputs, request->output_count, 0, 0, out));
    for (size_t i = 0; i < request->output_count; i++)
        if (!(*out)->inputs[i])
            return tsvm_error(TSVM_ERR_VALUE,
                              "element %zu of tensors does not require grad and does not have a "
                              "grad_fn",
                              i);
    return reach(pass, *out);
}

static tsvm_status *seed_outputs(backward_pass *pass, const tsvm_tape_node *root) {
    tsvm_op_call *call = pass->call;
    for (size_t i = 0; i < root->input_count; i++) {
        const tsvm_tensor *output = pass->request->outputs[i].tensor;
        tsvm_value given = pass->request->seeds ? pass->request->seeds[i] : tsvm_none();
        tsvm_tensor *seed = given.tensor;
        call->device = tsvm_device_of(output);
        if (given.kind == TSVM_TENSOR && !seed->undefined) {
            TSVM_TRY(
                tsvm_expect_sizes(seed, "the gradient of an output", output->rank, output->size));
            TSVM_TRY(tsvm_to_device(call, seed, call->device, &seed));
            /* An alias, so that it never looks private. */
            TSVM_TRY(tsvm_alias(call, seed, &seed));
        } else if (tsvm_numel(output) == 1) {
            TSVM_TRY(
                tsvm_full(call, output->dtype, output->rank, output->size, tsvm_of_int(1), &seed));
        } else {
            return tsvm_error(TSVM_ERR_SHAPE,
                              "grad can be implicitly created only for scalar outputs, but output "
                              "%zu is %s",
                              i, tsvm_show_tensor(output).text);
        }
        TSVM_TRY(tsvm_pass(call, root, i, seed));
    }
    return NULL;
}

static bool passes_through(const tsvm_tape_node *node, const target *wanted) {
    if (!wanted->name || node->inputs[0] != wanted->base)
        return false;
    const tsvm_tape_node *name = node->view;
    while (name && name != wanted->name)
        name = name->view;
    return name != NULL;
}

/* Runs the rule of a node that reads a wanted view once more, for that view's own receiver. */
static tsvm_status *pass_to_views(backward_pass *pass, tsvm_tape_node *node,
                                  tsvm_tensor *gradient) {
    for (const target *t = pass->targets; t < pass->targets + pass->target_count; t++) {
        if (!passes_through(node, t))
            continue;
        tsvm_tensor *shared;
        TSVM_TRY(tsvm_alias(pass->call, gradient, &shared));
        node->inputs[0] = t->receiver;
        tsvm_status *status = node->backward(pass->call, node, shared);
        node->inputs[0] = t->base;
        TSVM_TRY(status);
    }
    return NULL;
}

/* The gradient of a wanted node stays in its flow. */
static tsvm_status *run_rule(backward_pass *pass, tsvm_tape_node *node) {
    tsvm_op_call *call = pass->call;
    if (node->is_elementwise && !node->flow.is_wanted)
        return node->backward(call, node, NULL);
    TSVM_TRY(tsvm_settle(call, node));
    tsvm_tensor *gradient = node->flow.gradient;
    TSVM_TRY(tsvm_exec_hold(call->exec, tsvm_retain(tsvm_of_tensor(gradient)).ref));
    if (!node->flow.is_wanted)
        tsvm_clear_flow(node);
    if (node->view && pass->wants_views)
        TSVM_TRY(pass_to_views(pass, node, gradient));
    TSVM_TRY(node->backward(call, node, gradient));
    if (node->flow.is_wanted && !node->flow.gradient)
        node->flow.gradient = tsvm_retain(tsvm_of_tensor(gradient)).tensor;
    return NULL;
}

static void free_saved(tsvm_tape *tape, tsvm_tape_node *node) {
    for (uint32_t slot = 0; slot < node->saved_count; slot++) {
        if (node->saved[slot].value.kind == TSVM_TENSOR) {
            tsvm_tape_clear_saved(tape, &node->saved[slot]);
            node->is_spent = true;
        }
    }
}

static tsvm_status *visit(backward_pass *pass, tsvm_tape_node *node) {
    tsvm_op_call *call = pass->call;
    tsvm_tape *tape = call->exec->tape;
    size_t mark = tsvm_exec_mark(call->exec), fresh = tape->fresh.count;
    bool leads_on = false;
    for (uint32_t i = 0; i < node->input_count; i++)
        leads_on |= tsvm_wants(node, i);
    if (leads_on && node->backward && (node->flow.gradient || node->flow.pending)) {
        call->device = node->device;
        TSVM_TRY(run_rule(pass, node));
        if (!pass->request->retains_graph)
            free_saved(tape, node);
    }
    tsvm_exec_release_to(call->exec, mark);
    /* Only now, so that a gradient can overwrite what the rule has finished with. */
    for (uint32_t i = 0; i < node->input_count; i++)
        if (tsvm_wants(node, i) &&
            (--node->inputs[i]->flow.readers > 0 || !node->inputs[i]->is_elementwise))
            TSVM_TRY(tsvm_settle(call, node->inputs[i]));
    tsvm_tape_release_fresh(tape, fresh);
    return NULL;
}

static tsvm_status *run_pass(backward_pass *pass) {
    tsvm_exec *exec = pass->call->exec;
    tsvm_tape_node *root;
    exec->tape->exposures = 0;
    TSVM_TRY(add_root(pass, &root));
    TSVM_TRY(find_needed_nodes(pass));
    exec->recording = pass->request->creates_graph;
    size_t mark = tsvm_exec_mark(exec);
    TSVM_TRY(seed_outputs(pass, root));
    tsvm_exec_release_to(exec, mark);
    for (size_t at = pass->nodes.count; at-- > 0;) {
        const tsvm_tape_node *node = pass->nodes.items[at];
        TSVM_TRY(visit(pass, pass->nodes.items[at]));
        if (exec->tape->exposures > 0)
            return tsvm_error(TSVM_ERR_UNSUPPORTED, "the second derivative of %s is not supported",
                              tsvm_op_shown_name(node->op ? node->op : pass->call->op));
    }
    return NULL;
}

static tsvm_status *end_pass(backward_pass *pass, tsvm_status *status) {
    tsvm_exec *exec = pass->call->exec;
    for (size_t at = 0; at < pass->nodes.count; at++) {
        tsvm_tape_node *node = pass->nodes.items[at];
        tsvm_clear_flow(node);
        node->flow = (tsvm_flow){0};
        tsvm_tape_release(exec->tape, node);
    }
    tsvm_free(pass->nodes.items);
    exec->recording = false;
    return status;
}

/* ---- torch.autograd.grad ------------------------------------------------------------------- */

static tsvm_status *want(backward_pass *pass, tsvm_tape_node *node) {
    TSVM_TRY(reach(pass, node));
    node->flow.is_wanted = true;
    return NULL;
}

static tsvm_status *add_target(backward_pass *pass, const tsvm_tensor *tensor, size_t at) {
    tsvm_tape *tape = pass->call->exec->tape;
    tsvm_tape_node *base = tsvm_history_of(tape, tensor);
    if (!base)
        return tsvm_error(TSVM_ERR_VALUE,
                          "one of the differentiated Tensors does not require grad: input %zu", at);
    if (!tsvm_has_derivatives(tensor->dtype) || tensor->dtype != base->layout.dtype)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "a gradient for a %s tensor is not supported",
                          tsvm_dtype_name(tensor->dtype));
    if (tsvm_may_overlap_itself(tensor) || !tsvm_lies_within(tensor, &base->layout))
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "a gradient for a view whose elements share memory is not supported; "
                          "clone input %zu before it is used",
                          at);
    target *added = &pass->targets[at];
    *added = (target){tensor, base, tsvm_variable_of(tape, tensor)->view, base};
    TSVM_TRY(want(pass, base));
    if (!added->name)
        return NULL;
    pass->wants_views = true;
    TSVM_TRY(tsvm_tape_add(tape, 0, 0, 0, &added->receiver));
    added->receiver->layout = base->layout;
    added->receiver->device = base->device;
    return want(pass, added->receiver);
}

/* The result is a copy, since several inputs may have been passed one tensor. */
static tsvm_status *collect(tsvm_op_call *call, const target *wanted, tsvm_value *out) {
    tsvm_tape_node *receiver = wanted->receiver;
    tsvm_tensor *gradient;
    call->device = receiver->device;
    TSVM_TRY(tsvm_settle(call, receiver));
    if (!receiver->flow.gradient)
        return NULL;
    TSVM_TRY(tsvm_alias(call, receiver->flow.gradient, &gradient));
    TSVM_TRY(tsvm_region_of(call, receiver, wanted->tensor, gradient, &gradient));
    TSVM_TRY(tsvm_clone(call, gradient, &gradient));
    *out = tsvm_retain(tsvm_of_tensor(gradient));
    return NULL;
}

static tsvm_status *find_gradients(backward_pass *pass, const tsvm_value *inputs,
                                   tsvm_value *gradients) {
    uint64_t earliest = UINT64_MAX;
    for (size_t i = 0; i < pass->target_count; i++) {
        TSVM_TRY(add_target(pass, inputs[i].tensor, i));
        earliest = pass->targets[i].base->time < earliest ? pass->targets[i].base->time : earliest;
    }
    pass->earliest = earliest;
    TSVM_TRY(run_pass(pass));
    for (size_t i = 0; i < pass->target_count; i++)
        TSVM_TRY(collect(pass->call, &pass->targets[i], &gradients[i]));
    return NULL;
}

tsvm_status *tsvm_find_gradients(tsvm_op_call *call, const tsvm_backward_request *request,
                                 const tsvm_value *inputs, size_t count, tsvm_value *gradients) {
    backward_pass pass = {call, request, .target_count = count};
    TSVM_TRY(tsvm_scratch(call->exec, count, sizeof(target), &pass.targets));
    return end_pass(&pass, find_gradients(&pass, inputs, gradients));
}

/* ---- torch.autograd.backward --------------------------------------------------------------- */

static tsvm_status *add_to_grad(tsvm_op_call *call, tsvm_tape_node *node) {
    call->device = node->device;
    TSVM_TRY(tsvm_settle(call, node));
    tsvm_tensor *sum = node->flow.gradient, *before = node->grad;
    if (!sum)
        return NULL;
    if (before)
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, before, sum, &sum));
    /* As in PyTorch, whoever holds the earlier `.grad` sees the sum. */
    if (before && !tsvm_is_recording(call))
        return tsvm_copy_into(call, before, sum);
    TSVM_TRY(tsvm_empty_like(call, &node->layout, sum->dtype, &before));
    TSVM_TRY(tsvm_copy_into(call, before, sum));
    tsvm_release(tsvm_of_tensor(node->grad));
    node->grad = tsvm_retain(tsvm_of_tensor(before)).tensor;
    return NULL;
}

static tsvm_status *accumulate_gradients(backward_pass *pass) {
    tsvm_tape *tape = pass->call->exec->tape;
    TSVM_TRY(run_pass(pass));
    for (size_t at = 0; at < pass->nodes.count; at++) {
        tsvm_tape_node *node = pass->nodes.items[at];
        if (node->grad && node->flow.is_wanted && !pass->request->creates_graph)
            TSVM_TRY(tsvm_note_write(tape, node->grad));
        TSVM_TRY(node->flow.is_wanted ? add_to_grad(pass->call, node) : NULL);
    }
    return NULL;
}

tsvm_status *tsvm_accumulate_gradients(tsvm_op_call *call, const tsvm_backward_request *request) {
    backward_pass pass = {call, request};
    return end_pass(&pass, accumulate_gradients(&pass));
}
