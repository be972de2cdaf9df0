/* Which views a model has made, and the writes that PyTorch refuses while gradients are on. */
#include "ops/autograd/view_rules.h"

#include "ops/autograd/nodes.h"

static const tsvm_tape_variable *restricted(const tsvm_tape *tape, const tsvm_tensor *x) {
    const tsvm_tape_variable *own = x->variable;
    return own && own->tape == tape && own->view_kind != TSVM_VIEW_WRITABLE ? own : NULL;
}

/* Others that give several views, such as tensor_split, make each by itself in PyTorch. */
static bool gives_several_views(const tsvm_operator *op) {
    static const char *const names[] = {"aten::unbind", "aten::split", "aten::split_with_sizes",
                                        "aten::chunk"};
    for (size_t i = 0; i < TSVM_COUNT_OF(names); i++)
        if (strcmp(op->schema.name, names[i]) == 0)
            return true;
    return false;
}

static tsvm_view_kind kind_of_view(const tsvm_op_call *call, const tsvm_tensor *view) {
    const tsvm_tensor *self = tsvm_arg_optional_tensor(call, 0);
    const tsvm_tape_variable *parent = restricted(call->exec->tape, view);
    if (!self || self->storage != view->storage || !tsvm_has_derivatives(view->dtype))
        return TSVM_VIEW_WRITABLE;
    if (parent && (call->exec->grad_enabled || parent->view_kind == TSVM_VIEW_CUT_OFF))
        return parent->view_kind;
    if (!call->exec->grad_enabled)
        return tsvm_is_tracked(call, view) ? TSVM_VIEW_CUT_OFF : TSVM_VIEW_WITHOUT_GRAD;
    return call->results[0].kind == TSVM_LIST && gives_several_views(call->op)
               ? TSVM_VIEW_OF_SEVERAL
               : TSVM_VIEW_WRITABLE;
}

/* Gives a view a variable of its own, which leads to the history that it has now. */
static tsvm_status *link_to_base(tsvm_tape *tape, tsvm_tensor *view, tsvm_tape_node *name) {
    tsvm_tape_variable *base = tsvm_variable_share(tsvm_base_of(tape, view));
    tsvm_status *status = tsvm_give_variable(tape, view, NULL, name);
    if (status) {
        tsvm_variable_release(base);
        return status;
    }
    view->variable->base = base;
    view->variable->defers_to_storage = !base;
    return NULL;
}

tsvm_status *tsvm_note_view(tsvm_op_call *call, tsvm_tensor *view) {
    tsvm_tape *tape = call->exec->tape;
    const tsvm_tape_node *history = tsvm_history_of(tape, view);
    bool had_history = history && history->time < tape->operator_start;
    tsvm_view_kind kind = kind_of_view(call, view);
    tsvm_tape_node *name = NULL;
    view->requires_grad = false;
    if (!had_history && kind == TSVM_VIEW_WRITABLE)
        return NULL;
    if (had_history && !call->exec->grad_enabled) {
        TSVM_TRY(tsvm_give_variable(tape, view, NULL, NULL));
    } else {
        /* The name tells the gradient for the view from that for its base. */
        if (had_history) {
            TSVM_TRY(tsvm_tape_add(tape, 0, 0, 0, &name));
            name->view = tsvm_tape_retain(tsvm_variable_of(tape, view)->view);
        }
        TSVM_TRY(link_to_base(tape, view, name));
    }
    view->variable->view_kind = kind;
    view->variable->viewed_at = tape->time;
    return NULL;
}

tsvm_status *tsvm_refuse_view(tsvm_view_kind kind, const char *what) {
    return tsvm_error(TSVM_ERR_VALUE, "a view %s, and %s modified inplace; clone the view",
                      kind == TSVM_VIEW_OF_SEVERAL
                          ? "is the output of a function that returns multiple views"
                          : "was created in no_grad mode and is used with grad mode enabled",
                      what);
}

tsvm_view_kind tsvm_stale_view_kind(const tsvm_tape *tape, const tsvm_tensor *x) {
    const tsvm_tape_variable *view = restricted(tape, x);
    bool is_stale = view && (view->view_kind == TSVM_VIEW_CUT_OFF || tsvm_history_of(tape, x)) &&
                    tsvm_last_write(tape, x) > view->viewed_at;
    return is_stale ? view->view_kind : TSVM_VIEW_WRITABLE;
}

tsvm_status *tsvm_check_write(const tsvm_op_call *call, const tsvm_tensor *target,
                              bool is_tracked) {
    const tsvm_tape_node *history = tsvm_history_of(call->exec->tape, target);
    const tsvm_tape_variable *view = restricted(call->exec->tape, target);
    if (history && history->is_leaf)
        return tsvm_error(TSVM_ERR_VALUE,
                          "%s leaf Variable that requires grad is being used in an in-place "
                          "operation",
                          target->requires_grad ? "a" : "a view of a");
    /* Running statistics get no history. */
    if (!call->op->written)
        return NULL;
    if (view && (is_tracked || view->view_kind == TSVM_VIEW_CUT_OFF))
        return tsvm_refuse_view(view->view_kind, "is being");
    if (is_tracked && target->kind == TSVM_PLAIN && !(call->op->flags & TSVM_OP_RESHAPES) &&
        tsvm_may_overlap_itself(target))
        return tsvm_error(TSVM_ERR_VALUE,
                          "more than one element of the written tensor lies at a single memory "
                          "location, so the write has no gradient; clone it first");
    return NULL;
}
