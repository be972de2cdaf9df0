/* Calls, futures, attributes and containers. */
#include "vm/runtime/instructions.h"

#include "vm/base/stack.h"
#include "vm/operator/tensors.h"
#include "vm/value/future.h"

static const tsvm_link *link_at(const tsvm_frame *frame, uint32_t operand) {
    return &frame->code->links.items[operand];
}

static inline void pop(tsvm_frame *frame, size_t count) {
    while (count-- > 0)
        tsvm_release(*--frame->top);
}

static tsvm_status *note_arguments(tsvm_status *status, const tsvm_operator *op,
                                   const tsvm_value *args, size_t count) {
    if (tsvm_status_code(status) == TSVM_ERR_RAISED || op->flags & TSVM_OP_CHECKS_INPUT)
        return status;
    tsvm_text shown = {0};
    for (size_t i = 0; i < count; i++) {
        /* Of what the optimiser passes, only tensors mean anything to the model's author. */
        if (op->flags & TSVM_OP_INTERNAL && args[i].kind != TSVM_TENSOR)
            continue;
        tsvm_text_add(&shown, ", ", shown.length ? 2 : 0);
        tsvm_text_add_brief(&shown, args[i]);
    }
    status =
        tsvm_status_note(status, "in %s(%s)", tsvm_op_shown_name(op), tsvm_text_string(&shown));
    tsvm_text_free(&shown);
    return status;
}

tsvm_status *tsvm_blame_step(tsvm_exec *exec, const tsvm_operator *op, const tsvm_value *args,
                             size_t count, uint32_t site, tsvm_status *status) {
    tsvm_machine *machine = exec->machine;
    if (!status || !machine || !machine->frame || machine->step_failed)
        return status;
    machine->step_failed = true;
    machine->step_site = site;
    return note_arguments(status, op, args, count);
}

typedef struct {
    const tsvm_machine *machine;
    const char *name, *file;
    int64_t line, start_ns, duration_ns;
} trace_event;

static tsvm_status *deliver_trace_event(void *argument) {
    const trace_event *event = argument;
    event->machine->trace(event->machine->trace_user, event->name, event->file, event->line,
                          event->start_ns, event->duration_ns, event->machine->exec.flops);
    return NULL;
}

static void trace(tsvm_machine *machine, const tsvm_operator *op, int64_t start_ns) {
    int64_t duration_ns = tsvm_now_ns() - start_ns;
    tsvm_heap *heap = tsvm_heap_enter(NULL);
    tsvm_text file = {0}, text = {0};
    tsvm_site site = tsvm_exec_backtrace(&machine->exec).sites[0];
    int64_t line = tsvm_program_locate_author(machine->program, site, &file, &text);
    trace_event event = {
        machine,    tsvm_op_shown_name(op), line ? tsvm_text_string(&file) : NULL, line, start_ns,
        duration_ns};
    tsvm_with_host_stack(deliver_trace_event, &event);
    tsvm_text_free(&file);
    tsvm_text_free(&text);
    tsvm_heap_enter(heap);
}

/* Spares most operators the call of tsvm_note_views. */
static inline bool may_hold_view(const tsvm_value *results, size_t count) {
    return count != 1 || results->kind == TSVM_LIST ||
           (results->kind == TSVM_TENSOR && results->tensor->storage->owned_by_host);
}

tsvm_status *tsvm_do_call_op(tsvm_machine *machine) {
    tsvm_frame *frame = machine->frame;
    const tsvm_operator *op = link_at(frame, frame->at->a)->op;
    uint32_t count = frame->at->b;
    tsvm_value *args = frame->top - count, results[TSVM_MAX_RESULTS];
    TSVM_TRY(tsvm_exec_poll(&machine->exec));
    int64_t start_ns = machine->trace ? tsvm_now_ns() : 0;
    machine->exec.flops = 0;
    tsvm_status *status = tsvm_op_run_last(&machine->exec, op, args, count, results);
    if (status)
        return machine->step_failed ? status : note_arguments(status, op, args, count);
    if (machine->loans.active &&
        (op->written & 1 || may_hold_view(results, op->schema.result_count)))
        status = tsvm_note_views(&machine->loans, op->written & 1 ? args[0] : tsvm_none(), results,
                                 op->schema.result_count);
    pop(frame, count);
    for (size_t i = 0; i < op->schema.result_count; i++)
        *frame->top++ = results[i];
    if (machine->trace)
        trace(machine, op, start_ns);
    return status;
}

tsvm_status *tsvm_frame_enter(tsvm_machine *machine, const tsvm_function *function) {
    TSVM_TRY(tsvm_exec_poll(&machine->exec));
    if (machine->depth == TSVM_MAX_CALL_DEPTH)
        return tsvm_error(TSVM_ERR_LIMIT, "calls are nested more than %d deep",
                          TSVM_MAX_CALL_DEPTH);
    if (!function->code)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "%s can't be called while the model is loading",
                          function->name);
    const tsvm_bytecode *code = tsvm_code_of(function);
    size_t locals = code->locals.count;
    tsvm_frame *frame;
    TSVM_TRY(tsvm_alloc(sizeof *frame + (locals + code->stack_size) * sizeof(tsvm_value), &frame));
    *frame = (tsvm_frame){machine->frame, code, code->instructions.items, frame->slots + locals};
    if (locals > 0)
        memcpy(frame->slots, code->locals.items, locals * sizeof(tsvm_value));
    machine->frame = frame;
    machine->depth++;
    return NULL;
}

void tsvm_frame_leave(tsvm_machine *machine) {
    tsvm_frame *frame = machine->frame;
    machine->frame = frame->caller;
    machine->depth--;
    tsvm_free(frame);
}

static tsvm_status *enter_with_stack(tsvm_machine *machine, const tsvm_function *function) {
    tsvm_frame *caller = machine->frame;
    TSVM_TRY(tsvm_frame_enter(machine, function));
    caller->top -= function->parameter_count;
    memcpy(machine->frame->slots, caller->top, function->parameter_count * sizeof(tsvm_value));
    return NULL;
}

tsvm_status *tsvm_do_call(tsvm_machine *machine) {
    return enter_with_stack(machine, link_at(machine->frame, machine->frame->at->a)->function);
}

static tsvm_status *find_method(const char *name, const tsvm_value *args, size_t count,
                                const tsvm_function **out) {
    const tsvm_class *class_of = args[0].kind == TSVM_OBJECT ? args[0].object->class_of : NULL;
    const tsvm_function *method = class_of ? tsvm_class_find_dynamic_method(class_of, name) : NULL;
    bool fits = method && method->parameter_count == count;
    for (size_t i = 0; fits && i < count; i++)
        fits = tsvm_value_has_type(args[i], method->parameters[i].type);
    if (!fits)
        return tsvm_error(TSVM_ERR_TYPE, "%s has no method '%s' that takes these arguments",
                          class_of ? class_of->name : tsvm_kind_name(args[0].kind), name);
    *out = method;
    return NULL;
}

tsvm_status *tsvm_do_call_method(tsvm_machine *machine) {
    const tsvm_frame *frame = machine->frame;
    const tsvm_instruction *at = frame->at;
    const tsvm_function *method;
    TSVM_TRY(find_method(link_at(frame, at->a)->text, frame->top - at->b, at->b, &method));
    TSVM_TRY(enter_with_stack(machine, method));
    machine->frame->promised = link_at(frame, at->c)->type;
    return NULL;
}

tsvm_status *tsvm_call_dynamic_method(tsvm_op_call *call, const char *name, const tsvm_value *args,
                                      size_t count, tsvm_value *out) {
    const tsvm_function *method;
    TSVM_TRY(find_method(name, args, count, &method));
    return tsvm_machine_run(call->exec->machine, method, args, out);
}

/* Moves the top `count` values into a new tuple or list. */
static tsvm_status *gather(tsvm_frame *frame, tsvm_kind kind, size_t count, tsvm_value *out) {
    TSVM_TRY(kind == TSVM_LIST ? tsvm_list_new(count, out) : tsvm_tuple_new(count, out));
    while (count-- > 0)
        out->list->items[count] = *--frame->top;
    return NULL;
}

/* Makes a future's call. Its error is kept for the wait, unless the whole call must end. */
static tsvm_status *run_future(tsvm_machine *machine, tsvm_future *future) {
    const tsvm_function *function = future->pending;
    tsvm_value arguments = future->value;
    /* What the call gets, should it wait for its own future. */
    future->error = tsvm_error(TSVM_ERR_VALUE, "a call waits for its own result");
    future->pending = NULL;
    future->value = tsvm_none();
    tsvm_status *status =
        tsvm_machine_run(machine, function, arguments.list->items, &future->value);
    tsvm_release(arguments);
    tsvm_status_free(future->error);
    future->error = status;
    return tsvm_status_is_fatal(status) ? tsvm_status_copy(status) : NULL;
}

tsvm_status *tsvm_do_future(tsvm_machine *machine) {
    tsvm_frame *frame = machine->frame;
    tsvm_value value;
    tsvm_future *future;
    TSVM_TRY(tsvm_future_new(link_at(frame, frame->at->c)->type, &value, &future));
    tsvm_status *status = gather(frame, TSVM_TUPLE, frame->at->b, &future->value);
    if (status) {
        tsvm_release(value);
        return status;
    }
    future->pending = link_at(frame, frame->at->a)->function;
    *frame->top++ = value;
    return frame->at->opcode == TSVM_BC_FORK ? run_future(machine, future) : NULL;
}

tsvm_status *tsvm_do_wait(tsvm_machine *machine) {
    tsvm_value *slot = machine->frame->top - 1;
    tsvm_future *future = tsvm_opaque_payload(*slot, &tsvm_future_class);
    if (!future)
        return tsvm_error(TSVM_ERR_VALUE, "the model waits for a future that it never made");
    if (future->pending) {
        /* Its result may lead back to it. */
        TSVM_TRY(tsvm_suspect(&machine->suspects, *slot));
        TSVM_TRY(run_future(machine, future));
    }
    TSVM_TRY(tsvm_status_copy(future->error));
    tsvm_assign(slot, tsvm_retain(future->value));
    return NULL;
}

tsvm_status *tsvm_do_guard(tsvm_machine *machine) {
    tsvm_frame *frame = machine->frame;
    tsvm_guard guard = {link_at(frame, frame->at->a)->function};
    TSVM_TRY(TSVM_RESERVE(&machine->guards, machine->guards.count + 1));
    TSVM_TRY(gather(frame, TSVM_TUPLE, frame->at->b, &guard.arguments));
    machine->guards.items[machine->guards.count++] = guard;
    return NULL;
}

tsvm_status *tsvm_do_get_attr(tsvm_machine *machine) {
    tsvm_value *slot = machine->frame->top - 1;
    uint32_t index = machine->frame->at->a;
    const tsvm_object *object = slot->object;
    if (object->attributes[index].kind == TSVM_UNSET)
        return tsvm_error(TSVM_ERR_VALUE, "the attribute '%s' of %s is read before it is set",
                          object->class_of->attributes.items[index].name.string->bytes,
                          object->class_of->name);
    tsvm_assign(slot, tsvm_retain(object->attributes[index]));
    return NULL;
}

tsvm_status *tsvm_do_set_attr(tsvm_machine *machine) {
    tsvm_frame *frame = machine->frame;
    tsvm_value holder = frame->top[-2];
    TSVM_TRY(tsvm_exec_prepare_edit(&machine->exec));
    TSVM_TRY(tsvm_prepare_write(holder));
    tsvm_assign(&holder.object->attributes[frame->at->a], *--frame->top);
    pop(frame, 1);
    return NULL;
}

static tsvm_status *gather_dict(tsvm_frame *frame, size_t count, tsvm_value *out) {
    TSVM_TRY(tsvm_dict_new(out));
    tsvm_status *status = NULL;
    for (const tsvm_value *pair = frame->top - count; !status && pair < frame->top; pair += 2)
        status = tsvm_dict_set(out->dict, tsvm_retain(pair[0]), tsvm_retain(pair[1]));
    if (status)
        tsvm_release(*out);
    else
        pop(frame, count);
    return status;
}

tsvm_status *tsvm_do_gather(tsvm_machine *machine) {
    tsvm_frame *frame = machine->frame;
    const tsvm_type *type = link_at(frame, frame->at->a)->type;
    tsvm_value made;
    if (type->kind == TSVM_TYPE_DICT) {
        TSVM_TRY(gather_dict(frame, frame->at->b, &made));
        made.dict->type = type;
    } else {
        tsvm_kind kind = type->kind == TSVM_TYPE_LIST ? TSVM_LIST : TSVM_TUPLE;
        TSVM_TRY(gather(frame, kind, frame->at->b, &made));
        made.list->type = type;
    }
    *frame->top++ = made;
    return NULL;
}

tsvm_status *tsvm_do_unpack(tsvm_machine *machine) {
    tsvm_frame *frame = machine->frame;
    tsvm_value whole = frame->top[-1];
    if (whole.list->count != frame->at->b)
        return tsvm_error(TSVM_ERR_VALUE, "expected %u items to unpack, got %zu", frame->at->b,
                          whole.list->count);
    frame->top--;
    for (size_t i = 0; i < whole.list->count; i++)
        *frame->top++ = tsvm_retain(whole.list->items[i]);
    tsvm_release(whole);
    return NULL;
}

tsvm_status *tsvm_do_cast(tsvm_machine *machine) {
    const tsvm_frame *frame = machine->frame;
    const tsvm_type *type = link_at(frame, frame->at->a)->type;
    tsvm_value value = frame->top[-1];
    if (!tsvm_value_has_type(value, type))
        return tsvm_error(TSVM_ERR_TYPE, "expected a value of type %s, got %s",
                          tsvm_show_type(type).text, tsvm_kind_name(value.kind));
    tsvm_mark_type(value, type);
    return NULL;
}

tsvm_status *tsvm_do_suspect(tsvm_machine *machine) {
    tsvm_suspects *suspects = &machine->suspects;
    /* An operator that calls back, as sorting does, may hold references that are not counted. */
    if (suspects->refs.count >= suspects->collect_at && machine->nesting == 1)
        tsvm_collect_cycles(suspects);
    const tsvm_frame *frame = machine->frame;
    for (const tsvm_value *value = frame->top - frame->at->b; value < frame->top; value++)
        TSVM_TRY(tsvm_suspect(suspects, *value));
    return NULL;
}
