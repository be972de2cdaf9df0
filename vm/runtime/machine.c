/* A machine's life, and its position. */
#include "vm/runtime/machine.h"

tsvm_status *tsvm_machine_init(tsvm_machine *machine, const tsvm_program *program,
                               const tsvm_settings *settings, int thread_count) {
    *machine = (tsvm_machine){.program = program, .globals = &program->globals};
    TSVM_TRY(tsvm_exec_init(&machine->exec, settings, thread_count));
    machine->exec.machine = machine;
    return NULL;
}

void tsvm_machine_finish(tsvm_machine *machine) {
    tsvm_exec_finish(&machine->exec);
    tsvm_free(machine->guards.items);
    tsvm_loans_free(&machine->loans);
}

tsvm_status *tsvm_machine_enter(tsvm_machine *machine) {
    tsvm_exec *exec = &machine->exec;
    exec->grad_enabled = false;
    if (exec->interrupts)
        exec->interrupts_seen = atomic_load(exec->interrupts);
    if (exec->time_limit > 0)
        exec->deadline_ns = tsvm_now_ns() + (int64_t)(exec->time_limit * 1e9);
    return exec->settings->backend ? exec->settings->backend->enter(exec) : NULL;
}

tsvm_status *tsvm_machine_leave(tsvm_machine *machine, tsvm_status *status) {
    tsvm_exec *exec = &machine->exec;
    tsvm_exec_release_to(exec, 0);
    return exec->settings->backend ? exec->settings->backend->leave(exec, status) : status;
}

tsvm_backtrace tsvm_exec_backtrace(const tsvm_exec *exec) {
    tsvm_backtrace backtrace = {0};
    const tsvm_frame *frame = exec->machine ? exec->machine->frame : NULL;
    if (frame && frame->at->opcode == TSVM_BC_CALL_OP)
        backtrace.op = frame->code->links.items[frame->at->a].op;
    for (size_t i = 0; frame && i < TSVM_COUNT_OF(backtrace.sites); i++, frame = frame->caller)
        backtrace.sites[i] = frame->code->sites.items[frame->at - frame->code->instructions.items];
    backtrace.complete = !frame;
    return backtrace;
}

tsvm_status *tsvm_backtrace_note(const tsvm_exec *exec, const tsvm_backtrace *backtrace,
                                 tsvm_status *status) {
    if (backtrace->op)
        status = tsvm_status_note(status, "in %s", tsvm_op_shown_name(backtrace->op));
    if (!exec->machine)
        return status;
    const tsvm_program *program = exec->machine->program;
    status = tsvm_program_note_layer(program, backtrace->sites, TSVM_COUNT_OF(backtrace->sites),
                                     backtrace->complete, status);
    for (size_t i = 0; i < TSVM_COUNT_OF(backtrace->sites); i++)
        status = tsvm_program_note_lines(program, backtrace->sites[i], status);
    return status;
}
