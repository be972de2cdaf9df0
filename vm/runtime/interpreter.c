/* The dispatch loop, and unwinding. */
#include "vm/operator/tensors.h"
#include "vm/runtime/instructions.h"

enum {
    ROUNDS_BETWEEN_POLLS = 1024,
    DEEPEST_NESTING = 32,
    MOST_FRAMES_SHOWN = 12,
};

static tsvm_status *broken_promise(const tsvm_frame *frame, tsvm_value result) {
    return tsvm_error(TSVM_ERR_TYPE, "an interface promises %s, but the method gave %s",
                      tsvm_show_type(frame->promised).text, tsvm_kind_name(result.kind));
}

/* Field by field: a processor stalls on loading 16 bytes that were just stored as two parts. */
static inline void put(tsvm_value *slot, tsvm_value value) {
    slot->kind = value.kind;
    slot->i = value.i;
}

static inline bool is_listed(int64_t number, const tsvm_list *list) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].i == number)
            return true;
    return false;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are statements. */
#define DISPATCH() goto *targets[pc->opcode]
#define NEXT() goto *targets[(++pc)->opcode]
#define GO_TO(target) goto *targets[(pc = &code[target])->opcode]
/* NOLINTEND(bugprone-macro-parentheses) */
#define SAVE() (frame->at = pc, frame->top = top)
#define RESTORE()                                                                                  \
    (frame = machine->frame, local = frame->slots, code = frame->code->instructions.items,         \
     pc = frame->at, top = frame->top)
/* Leaves the loop for a step that may fail, or change the frame. */
#define STEP_OUT(step)                                                                             \
    SAVE();                                                                                        \
    TSVM_TRY(step);                                                                                \
    RESTORE()
#define JUMP_WHERE(condition)                                                                      \
    if (condition)                                                                                 \
        GO_TO(pc->a);                                                                              \
    NEXT()
#define COMPUTE(make, field, operation)                                                            \
    put(&local[pc->a], make(local[pc->b].field operation local[pc->c].field));                     \
    NEXT()

/* Runs until the current frame returns. On failure every frame is left as it stood. */
/* NOLINTNEXTLINE(readability-function-size): one jump from each opcode predicts best. */
static tsvm_status *interpret(tsvm_machine *machine, tsvm_value *out) {
    static const void *const targets[] = {
#define OPCODE(name, ...) &&do_##name,
#include "vm/bytecode/opcodes.def"
#undef OPCODE
    };
    tsvm_frame *const first = machine->frame, *frame;
    const tsvm_instruction *code, *pc;
    tsvm_value *local, *top, *counter;
    size_t position, wrapped;
    RESTORE();
    DISPATCH();

do_LOAD:
    put(top++, tsvm_retain(local[pc->a]));
    NEXT();
do_TAKE:
    put(top++, local[pc->a]);
    /* A number stays, since a loop's bound and counter are read after their last use. */
    if (tsvm_is_counted(local[pc->a]))
        local[pc->a].kind = TSVM_NONE;
    NEXT();
do_STORE:
    put(&local[pc->a], *--top);
    NEXT();
do_MOVE:
    put(&local[pc->a], local[pc->b]);
    NEXT();
do_DROP:
    tsvm_assign(&local[pc->a], tsvm_none());
    NEXT();
do_POP:
    tsvm_release(*--top);
    NEXT();
do_CONSTANT:
    *top++ = tsvm_retain(frame->code->constants.items[pc->a]);
    NEXT();
do_GLOBAL:
    *top++ = tsvm_retain(machine->globals->list->items[pc->a]);
    NEXT();

do_JUMP:
    GO_TO(pc->a);
    /* clang-format off */
do_JUMP_FALSE:  JUMP_WHERE(!(--top)->i);
do_JUMP_UNLESS: JUMP_WHERE(!local[pc->b].i);
do_JUMP_IF:     JUMP_WHERE(local[pc->b].i);
do_JUMP_EQ:     JUMP_WHERE(local[pc->b].i == local[pc->c].i);
do_JUMP_NE:     JUMP_WHERE(local[pc->b].i != local[pc->c].i);
do_JUMP_GT:     JUMP_WHERE(local[pc->b].i > local[pc->c].i);
do_JUMP_GE:     JUMP_WHERE(local[pc->b].i >= local[pc->c].i);
    /* clang-format on */
do_LOOP_START:
    STEP_OUT(tsvm_exec_poll(&machine->exec));
    local[pc->b + TSVM_COUNTER_ROUNDS].i = local[pc->c].i;
    JUMP_WHERE(local[pc->c].i <= 0);
do_LOOP_NEXT:
    counter = &local[pc->b];
    counter[TSVM_COUNTER_INDEX].i += counter[TSVM_COUNTER_STEP].i;
    if (__builtin_expect(--counter[TSVM_COUNTER_ROUNDS].i % ROUNDS_BETWEEN_POLLS != 0, 1))
        GO_TO(pc->a);
    if (counter[TSVM_COUNTER_ROUNDS].i == 0)
        NEXT();
    STEP_OUT(tsvm_exec_poll(&machine->exec));
    GO_TO(pc->a);
do_RETURN:
    if (frame->promised && !tsvm_value_has_type(top[-1], frame->promised)) {
        STEP_OUT(broken_promise(frame, top[-1]));
    }
    if (frame == first) {
        *out = top[-1];
        tsvm_frame_leave(machine);
        return NULL;
    }
    *frame->caller->top++ = top[-1];
    tsvm_frame_leave(machine);
    RESTORE();
    NEXT();
do_UNSUPPORTED:
    SAVE();
    return tsvm_status_new(TSVM_ERR_UNSUPPORTED, frame->code->links.items[pc->a].text);
do_UNREACHABLE:
    SAVE();
    return tsvm_error(TSVM_ERR_INTERNAL, "the model reached code that follows a certain failure");

do_CALL_OP:
    STEP_OUT(tsvm_do_call_op(machine));
    NEXT();
do_CALL:
    STEP_OUT(tsvm_do_call(machine));
    DISPATCH();
do_CALL_METHOD:
    STEP_OUT(tsvm_do_call_method(machine));
    DISPATCH();
do_FORK:
do_AWAITABLE:
    STEP_OUT(tsvm_do_future(machine));
    NEXT();
do_WAIT:
    STEP_OUT(tsvm_do_wait(machine));
    NEXT();
do_GUARD:
    STEP_OUT(tsvm_do_guard(machine));
    NEXT();
do_UNGUARD:
    STEP_OUT(tsvm_exec_confirm(&machine->exec));
    tsvm_release(machine->guards.items[--machine->guards.count].arguments);
    NEXT();

do_NEW_OBJECT:
    STEP_OUT(tsvm_object_new(frame->code->links.items[pc->a].type->class_of, top));
    top++;
    NEXT();
do_GET_ATTR:
    STEP_OUT(tsvm_do_get_attr(machine));
    NEXT();
do_SET_ATTR:
    STEP_OUT(tsvm_do_set_attr(machine));
    NEXT();
do_TUPLE:
do_LIST:
do_DICT:
    STEP_OUT(tsvm_do_gather(machine));
    NEXT();
do_UNPACK:
    STEP_OUT(tsvm_do_unpack(machine));
    NEXT();
do_TUPLE_ITEM:
    tsvm_assign(&top[-1], tsvm_retain(top[-1].list->items[pc->a]));
    NEXT();
do_CAST:
    STEP_OUT(tsvm_do_cast(machine));
    NEXT();
do_MARK_TYPE:
    tsvm_mark_type(top[-1], frame->code->links.items[pc->a].type);
    NEXT();
do_SUSPECT:
    STEP_OUT(tsvm_do_suspect(machine));
    NEXT();
do_IS_INSTANCE:
    tsvm_assign(&top[-1],
                tsvm_of_bool(tsvm_value_has_type(top[-1], frame->code->links.items[pc->a].type)));
    NEXT();

    /* clang-format off */
do_ADD_INT:   COMPUTE(tsvm_of_int, i, +);
do_SUB_INT:   COMPUTE(tsvm_of_int, i, -);
do_MUL_INT:   COMPUTE(tsvm_of_int, i, *);
do_EQ_INT:    COMPUTE(tsvm_of_bool, i, ==);
do_NE_INT:    COMPUTE(tsvm_of_bool, i, !=);
do_LT_INT:    COMPUTE(tsvm_of_bool, i, <);
do_LE_INT:    COMPUTE(tsvm_of_bool, i, <=);
do_ADD_FLOAT: COMPUTE(tsvm_of_float, f, +);
do_SUB_FLOAT: COMPUTE(tsvm_of_float, f, -);
do_MUL_FLOAT: COMPUTE(tsvm_of_float, f, *);
do_DIV_FLOAT: COMPUTE(tsvm_of_float, f, /);
do_LT_FLOAT:  COMPUTE(tsvm_of_bool, f, <);
do_AND:       COMPUTE(tsvm_of_bool, i, &);
    /* clang-format on */
do_NOT:
    put(&local[pc->a], tsvm_of_bool(!local[pc->b].i));
    NEXT();
do_IS_LISTED:
    put(&local[pc->a],
        tsvm_of_bool(is_listed(local[pc->b].i, frame->code->constants.items[pc->c].list)));
    NEXT();
do_GET_ITEM:
    position = (size_t)local[pc->c].i;
    if (__builtin_expect(position >= local[pc->b].list->count, 0)) {
        STEP_OUT(tsvm_wrap_index(local[pc->c].i, local[pc->b].list->count, "list", &wrapped));
        position = wrapped;
    }
    put(&local[pc->a], local[pc->b].list->items[position]);
    NEXT();
do_SET_ITEM:
    position = (size_t)local[pc->b].i;
    if (__builtin_expect(position >= local[pc->a].list->count || local[pc->a].ref->sealed ||
                             machine->exec.unconfirmed,
                         0)) {
        STEP_OUT(tsvm_exec_confirm(&machine->exec));
        STEP_OUT(tsvm_prepare_write(local[pc->a]));
        STEP_OUT(tsvm_wrap_index(local[pc->b].i, local[pc->a].list->count, "list", &wrapped));
        position = wrapped;
    }
    put(&local[pc->a].list->items[position], local[pc->c]);
    NEXT();
}

static tsvm_status *note_layer(const tsvm_machine *machine, tsvm_status *status) {
    tsvm_backtrace trace = tsvm_exec_backtrace(&machine->exec);
    if (machine->step_failed)
        trace.sites[0] = machine->step_site;
    return tsvm_program_note_layer(machine->program, trace.sites, TSVM_COUNT_OF(trace.sites),
                                   trace.complete, status);
}

/* Frees the frames above `base`, and notes their layer and their lines on `status`. */
static tsvm_status *unwind(tsvm_machine *machine, const tsvm_frame *base, tsvm_status *status) {
    if (status)
        status = note_layer(machine, status);
    for (int shown = 0; machine->frame != base; shown++) {
        tsvm_frame *frame = machine->frame;
        tsvm_site site = frame->code->sites.items[frame->at - frame->code->instructions.items];
        site = machine->step_failed ? machine->step_site : site;
        machine->step_failed = false;
        while (frame->top > frame->slots)
            tsvm_release(*--frame->top);
        tsvm_frame_leave(machine);
        if (shown < MOST_FRAMES_SHOWN)
            status = tsvm_program_note_lines(machine->program, site, status);
    }
    return status;
}

tsvm_status *tsvm_machine_run(tsvm_machine *machine, const tsvm_function *function,
                              const tsvm_value *args, tsvm_value *out) {
    if (machine->nesting == DEEPEST_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "forks and callbacks are nested more than %d deep",
                          DEEPEST_NESTING);
    const tsvm_frame *base = machine->frame;
    size_t guards = machine->guards.count;
    TSVM_TRY(tsvm_frame_enter(machine, function));
    for (size_t i = 0; i < function->parameter_count; i++)
        machine->frame->slots[i] = tsvm_retain(args[i]);
    machine->nesting++;
    tsvm_status *status = unwind(machine, base, interpret(machine, out));
    while (machine->guards.count > guards) {
        tsvm_guard guard = machine->guards.items[--machine->guards.count];
        tsvm_value ignored = tsvm_none();
        /* The first error is the one to report. */
        if (status)
            tsvm_status_free(
                tsvm_machine_run(machine, guard.function, guard.arguments.list->items, &ignored));
        tsvm_release(ignored);
        tsvm_release(guard.arguments);
    }
    machine->nesting--;
    return status;
}
