/* What happens around each operator of a call that has a tape. */
#include "ops/autograd/autograd.h"
#include "ops/autograd/nodes.h"
#include "ops/autograd/view_rules.h"
#include "vm/value/sparse.h"

/* The tensors of an argument or a result. An operator on containers in general has none: it passes
 * tensors along as they are, and must not cost their number. */
static tsvm_value *tensors_in(const tsvm_argument *formal, const tsvm_value *value, size_t *count) {
    const tsvm_type *type = formal ? formal->type : NULL;
    while (type && type->count == 1)
        type = type->items[0];
    *count = value->kind == TSVM_TENSOR && !(type && type->has_variables);
    if (value->kind == TSVM_LIST && type && type->kind == TSVM_TYPE_TENSOR)
        return tsvm_children(*value, count);
    return (tsvm_value *)value;
}

/* Steps through the tensors among a call's arguments. It starts as {call}. */
typedef struct {
    const tsvm_op_call *call;
    uint32_t next_argument;
    tsvm_value *next;
    size_t left;
} argument_walk;

static tsvm_tensor *next_tensor(argument_walk *walk) {
    const tsvm_schema *schema = &walk->call->op->schema;
    for (;;) {
        for (; walk->left > 0; walk->left--, walk->next++) {
            if (walk->next->kind == TSVM_TENSOR) {
                walk->left--;
                return walk->next++->tensor;
            }
        }
        do {
            if (walk->next_argument == walk->call->arg_count)
                return NULL;
        } while (walk->call->args[walk->next_argument++].kind < TSVM_TENSOR);
        uint32_t at = walk->next_argument - 1;
        walk->next = tensors_in(at < schema->argument_count ? &schema->arguments[at] : NULL,
                                &walk->call->args[at], &walk->left);
    }
}

static bool is_written(const argument_walk *walk) {
    return walk->next_argument <= TSVM_MAX_ARGUMENTS &&
           tsvm_written_arguments(walk->call) >> (walk->next_argument - 1) & 1;
}

/* The history of a sparse tensor is that of its values. Any other stays as it is. */
static tsvm_status *take_values(tsvm_op_call *call, tsvm_tensor **x) {
    if (!tsvm_is_sparse(*x))
        return NULL;
    TSVM_TRY(tsvm_alias(call, *x, x));
    tsvm_drop_coordinates(*x);
    return NULL;
}

tsvm_status *tsvm_make_leaf(tsvm_op_call *call, tsvm_tensor *tensor) {
    tsvm_tensor *values = tensor;
    TSVM_TRY(take_values(call, &values));
    /* Each element has a gradient of its own, so it needs memory of its own. */
    if (tsvm_may_overlap_itself(values)) {
        tsvm_tensor *copy;
        tsvm_device device = call->device;
        call->device = tsvm_device_of(tensor);
        TSVM_TRY(TSVM_UNRECORDED(call, tsvm_contiguous_copy(call, tensor, &copy)));
        call->device = device;
        tsvm_become(tensor, copy);
    }
    tsvm_tape_node *leaf;
    TSVM_TRY(tsvm_new_node(call, NULL, NULL, 0, 0, 0, &leaf));
    leaf->is_leaf = tensor->requires_grad = true;
    tsvm_set_layout(leaf, values);
    return tsvm_give_variable(call->exec->tape, tensor, leaf, NULL);
}

/* A tensor that came with requires_grad becomes a leaf when it is first used. `stale` gets any view
 * that a write has made unfit for a gradient. */
static tsvm_status *admit_arguments(tsvm_op_call *call, bool *is_tracked, tsvm_view_kind *stale) {
    tsvm_tape *tape = call->exec->tape;
    argument_walk walk = {call};
    for (tsvm_tensor *x; (x = next_tensor(&walk));) {
        if (x->requires_grad && !x->ref.sealed && !tsvm_history_of(tape, x) &&
            tsvm_dtype_category(x->dtype) >= TSVM_FLOATING_DTYPE)
            TSVM_TRY(tsvm_make_leaf(call, x));
        *is_tracked |= tsvm_history_of(tape, x) != NULL;
        if (!*stale)
            *stale = tsvm_stale_view_kind(tape, x);
    }
    return NULL;
}

static tsvm_status *admit_writes(tsvm_op_call *call, bool is_tracked) {
    argument_walk walk = {call};
    for (tsvm_tensor *x; (call->op->written | call->op->updated) && (x = next_tensor(&walk));) {
        if (!is_written(&walk))
            continue;
        /* An empty batch leaves running statistics alone. */
        if (!call->op->written && tsvm_numel(tsvm_arg_tensor(call, 0)) == 0)
            return NULL;
        if (call->exec->grad_enabled)
            TSVM_TRY(tsvm_check_write(call, x, is_tracked));
        TSVM_TRY(tsvm_note_write(call->exec->tape, x));
    }
    return NULL;
}

static tsvm_status *run_handler(tsvm_op_call *call) {
    const tsvm_backend *backend = call->exec->settings->backend;
    return backend ? backend->run(call) : tsvm_op_run_here(call);
}

/* ---- Operators with no derivative ---------------------------------------------------------- */

/* The details are a dtype that has no derivatives, where one took part. */
static tsvm_status *refuse_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                    tsvm_tensor *gradient) {
    (void)call, (void)gradient;
    tsvm_dtype dtype = *(tsvm_dtype *)node->details;
    bool is_to_blame = dtype != TSVM_NO_DTYPE;
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "the derivative of %s is not supported%s%s",
                      tsvm_op_shown_name(node->op), is_to_blame ? " for " : "",
                      is_to_blame ? tsvm_dtype_name(dtype) : "");
}

/* The histories of the arguments, as they were before the handler wrote to any. */
static tsvm_status *prepare_refusal(tsvm_op_call *call, tsvm_tape_node **out) {
    size_t count = 0;
    for (argument_walk walk = {call}; next_tensor(&walk);)
        count++;
    TSVM_TRY(tsvm_new_node(call, refuse_backward, NULL, count, 0, sizeof(tsvm_dtype), out));
    tsvm_dtype *blamed = (*out)->details;
    tsvm_tape_node **input = (*out)->inputs;
    argument_walk walk = {call};
    *blamed = TSVM_NO_DTYPE;
    for (tsvm_tensor *x; (x = next_tensor(&walk)); input++) {
        *input = tsvm_tape_retain(tsvm_history_of(call->exec->tape, x));
        if (*input && !tsvm_has_derivatives(x->dtype))
            *blamed = x->dtype;
        else if (*input && !tsvm_has_derivatives((*input)->layout.dtype))
            *blamed = (*input)->layout.dtype; /* as for the real part of a complex tensor */
    }
    return NULL;
}

/* A node like `model` for the whole storage of a tensor, so that it holds any view of that. */
static tsvm_status *new_refusal(tsvm_op_call *call, const tsvm_tape_node *model,
                                const tsvm_tensor *x, tsvm_tape_node **out) {
    TSVM_TRY(
        tsvm_new_node(call, refuse_backward, NULL, model->input_count, 0, sizeof(tsvm_dtype), out));
    for (uint32_t i = 0; i < model->input_count; i++)
        (*out)->inputs[i] = tsvm_tape_retain(model->inputs[i]);
    *(tsvm_dtype *)(*out)->details =
        tsvm_has_derivatives(x->dtype) ? *(tsvm_dtype *)model->details : x->dtype;
    (*out)->device = tsvm_device_of(x);
    (*out)->layout = (tsvm_tensor){.dtype = x->dtype, .rank = 1, .stride = {1}};
    (*out)->layout.size[0] = (int64_t)(x->storage->bytes / tsvm_element_size(x->dtype));
    return NULL;
}

static bool is_inexact_tensor(tsvm_value value) {
    return value.kind == TSVM_TENSOR && !value.tensor->undefined &&
           tsvm_dtype_category(value.tensor->dtype) >= TSVM_FLOATING_DTYPE;
}

static bool is_written_argument(const tsvm_op_call *call, const tsvm_tensor *tensor) {
    argument_walk walk = {call};
    for (tsvm_tensor *x; call->op->written && (x = next_tensor(&walk));)
        if (x == tensor && is_written(&walk))
            return true;
    return false;
}

static tsvm_status *refuse_within(tsvm_op_call *call, const tsvm_tape_node *model,
                                  tsvm_value *result, int depth) {
    size_t count;
    tsvm_value *items = tsvm_children(*result, &count);
    bool is_open = result->kind != TSVM_OBJECT && count > 0 && !result->ref->sealed;
    for (size_t i = 0; is_open && depth < TSVM_MAX_NESTING && i < count; i++)
        TSVM_TRY(refuse_within(call, model, &items[i], depth + 1));
    if (!is_inexact_tensor(*result) || is_written_argument(call, result->tensor))
        return NULL;
    tsvm_tape_node *node;
    tsvm_tensor *alias;
    TSVM_TRY(new_refusal(call, model, result->tensor, &node));
    TSVM_TRY(tsvm_alias(call, result->tensor, &alias));
    alias->requires_grad = false;
    tsvm_assign(result, tsvm_retain(tsvm_of_tensor(alias)));
    return tsvm_give_variable(call->exec->tape, alias, node, NULL);
}

static tsvm_status *refuse_gradients(tsvm_op_call *call, const tsvm_tape_node *model) {
    argument_walk walk = {call};
    for (tsvm_tensor *x; (x = next_tensor(&walk));) {
        tsvm_tape_node *node;
        if (!is_written(&walk) || !is_inexact_tensor(tsvm_of_tensor(x)))
            continue;
        TSVM_TRY(new_refusal(call, model, x, &node));
        TSVM_TRY(tsvm_replace_history(call, x, node));
    }
    for (uint32_t i = 0; i < call->result_count; i++)
        TSVM_TRY(refuse_within(call, model, &call->results[i], 0));
    return NULL;
}

static tsvm_status *empty_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                   tsvm_tensor *gradient) {
    (void)gradient;
    for (uint32_t i = 0; i < node->input_count; i++)
        TSVM_TRY(tsvm_pass_zeros(call, node, i));
    return NULL;
}

/* As zeros_like and new_zeros do. */
static bool makes_from_nothing(const tsvm_operator *op) {
    for (uint32_t i = 0; i < op->schema.argument_count; i++)
        if (op->schema.arguments[i].marks & TSVM_ARG_LAYOUT)
            return true;
    return false;
}

/* Handlers make an empty result by a shortcut, but it still depends on their arguments. */
static tsvm_status *track_empty_results(tsvm_op_call *call, const tsvm_tape_node *model) {
    for (uint32_t r = 0; r < call->result_count; r++) {
        tsvm_tensor *x = call->results[r].tensor;
        tsvm_tape_node *node;
        if (call->results[r].kind != TSVM_TENSOR || tsvm_numel(x) > 0 || x->undefined ||
            !tsvm_has_derivatives(x->dtype) || !tsvm_is_private(x) || tsvm_is_tracked(call, x) ||
            makes_from_nothing(call->op))
            continue;
        TSVM_TRY(new_refusal(call, model, x, &node));
        node->backward = empty_backward;
        TSVM_TRY(tsvm_attach(call, node, x));
    }
    return NULL;
}

/* ---- Operators whose row has the derivative ------------------------------------------------ */

/* Each floating result has a node. It saves every argument, and its details are its position. */
static tsvm_status *run_with_own_rule(tsvm_op_call *call) {
    const tsvm_tensor *inputs[TSVM_MAX_ARGUMENTS];
    bool is_tracked = false;
    for (uint32_t i = 0; i < call->arg_count; i++) {
        inputs[i] = tsvm_arg_optional_tensor(call, (int)i);
        is_tracked |= tsvm_is_tracked(call, inputs[i]);
    }
    TSVM_TRY(TSVM_UNRECORDED(call, run_handler(call)));
    for (uint32_t r = 0; is_tracked && r < call->result_count; r++) {
        tsvm_tape_node *node;
        if (!is_inexact_tensor(call->results[r]))
            continue;
        TSVM_TRY(tsvm_new_node(call, call->op->row->backward, inputs, call->arg_count,
                               call->arg_count, sizeof r, &node));
        *(uint32_t *)node->details = r;
        for (uint32_t i = 0; i < call->arg_count; i++)
            TSVM_TRY(tsvm_save(call, node, (int)i, call->args[i]));
        TSVM_TRY(tsvm_attach(call, node, call->results[r].tensor));
    }
    return NULL;
}

static tsvm_status *run_recording(tsvm_op_call *call) {
    bool has_rule = call->op->row->backward && !call->op->written;
    return has_rule ? run_with_own_rule(call) : run_handler(call);
}

/* ---- Views --------------------------------------------------------------------------------- */

static tsvm_status *note_views(tsvm_op_call *call) {
    for (uint32_t r = 0; r < call->result_count; r++) {
        size_t count;
        tsvm_value *items = tensors_in(&call->op->schema.results[r], &call->results[r], &count);
        for (size_t i = 0; i < count; i++) {
            tsvm_tensor *x = items[i].tensor;
            if (items[i].kind != TSVM_TENSOR || !tsvm_ref_is_unique(&x->ref) ||
                tsvm_ref_is_unique(&x->storage->ref))
                continue;
            TSVM_TRY(tsvm_note_view(call, x));
        }
    }
    return NULL;
}

/* Whether a gradient could flow through the results, as it can't through sizes or comparisons. */
static bool gives_inexact_tensor(const tsvm_op_call *call) {
    for (uint32_t r = 0; r < call->result_count; r++) {
        size_t count;
        tsvm_value *items = tensors_in(&call->op->schema.results[r], &call->results[r], &count);
        if (count > 0 && is_inexact_tensor(items[0]))
            return !makes_from_nothing(call->op);
    }
    return false;
}

/* ---- The table ----------------------------------------------------------------------------- */

static tsvm_status *run_admitted(tsvm_op_call *call, bool is_tracked, size_t mark) {
    tsvm_exec *exec = call->exec;
    tsvm_tape *tape = exec->tape;
    if (is_tracked && exec->grad_enabled) {
        tsvm_tape_node *refusal;
        TSVM_TRY(prepare_refusal(call, &refusal));
        tape->operator_start = ++tape->time;
        tape->exposures = call->op->custom || call->op->row->flags & TSVM_OP_NO_DERIVATIVE;
        exec->recording = true;
        TSVM_TRY(run_recording(call));
        exec->recording = false;
        if (tape->exposures > 0)
            return refuse_gradients(call, refusal);
        tsvm_exec_release_to(exec, mark);
        TSVM_TRY(track_empty_results(call, refusal));
    } else {
        tape->operator_start = ++tape->time;
        TSVM_TRY(run_handler(call));
    }
    tsvm_exec_release_to(exec, mark);
    return note_views(call);
}

static tsvm_status *run_outermost(tsvm_op_call *call) {
    size_t mark = tsvm_exec_mark(call->exec);
    bool is_tracked = false;
    tsvm_view_kind stale = TSVM_VIEW_WRITABLE;
    TSVM_TRY(admit_arguments(call, &is_tracked, &stale));
    if (call->op->flags & TSVM_OP_SEES_HISTORY)
        return run_handler(call);
    TSVM_TRY(admit_writes(call, is_tracked));
    TSVM_TRY(run_admitted(call, is_tracked, mark));
    return stale && call->exec->grad_enabled && gives_inexact_tensor(call)
               ? tsvm_refuse_view(stale, "its base or another view of its base has been")
               : NULL;
}

static tsvm_status *run_operator(tsvm_op_call *call) {
    tsvm_exec *exec = call->exec;
    tsvm_tape *tape = exec->tape;
    if (tape->operator_start)
        return exec->recording ? run_recording(call) : run_handler(call);
    /* Such an operator may call back into the model, as sorting does. */
    if (!next_tensor(&(argument_walk){call}))
        return run_handler(call);
    tape->operator_start = ++tape->time;
    tsvm_status *status = run_outermost(call);
    exec->recording = false;
    tape->operator_start = 0;
    tsvm_tape_release_fresh(tape, 0);
    return status;
}

tsvm_status *tsvm_identity_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                    tsvm_tensor *gradient) {
    return tsvm_pass(call, node, 0, gradient);
}

/* A copy on another device keeps its strides, so it is a view of all the memory that was moved. */
static tsvm_status *note_move(tsvm_op_call *call, const tsvm_tensor *original, tsvm_tensor *moved) {
    if (!tsvm_is_tracked(call, original))
        return NULL;
    int64_t extent;
    tsvm_tensor *from = (tsvm_tensor *)original, *to = moved;
    tsvm_tape_node *node;
    TSVM_TRY(take_values(call, &from));
    TSVM_TRY(take_values(call, &to));
    if (!tsvm_is_dense(from)) {
        TSVM_TRY(tsvm_layout_extent(moved->rank, moved->size, moved->stride, &extent));
        TSVM_TRY(tsvm_as_strided(call, original, 1, &extent, NULL, original->offset, &from));
        TSVM_TRY(tsvm_as_strided(call, moved, 1, &extent, NULL, moved->offset, &to));
    }
    TSVM_TRY(
        tsvm_new_node(call, tsvm_identity_backward, (const tsvm_tensor *[]){from}, 1, 0, 0, &node));
    return tsvm_attach_in_place(call, node, to);
}

const tsvm_autograd tsvm_reverse_mode = {run_operator, note_move};
