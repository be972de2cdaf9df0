/* The interpreter's state: what a context, or a load, runs bytecode with. */
#pragma once

#include "vm/bytecode/code.h"
#include "vm/runtime/loans.h"

/* Each frame is a block of the heap, so values in it never move, and recursion can't overflow the
 * C stack. */
typedef struct tsvm_frame {
    struct tsvm_frame *caller;
    const tsvm_bytecode *code;
    /* The running instruction and the top of the stack, as they stood when the loop last left off.
     */
    const tsvm_instruction *at;
    tsvm_value *top;
    /* Set where the result comes through an interface, and so must be checked. */
    const tsvm_type *promised;
    tsvm_value slots[]; /* the locals, and then the stack */
} tsvm_frame;

typedef struct {
    const tsvm_function *function;
    tsvm_value arguments; /* a tuple */
} tsvm_guard;

typedef struct tsvm_machine {
    tsvm_exec exec;
    const tsvm_program *program;
    const tsvm_module *module; /* whose program that is */
    const tsvm_value *globals; /* the list of the running instance */
    tsvm_frame *frame;
    int depth;   /* of frames */
    int nesting; /* of tsvm_machine_run, which uses the C stack */
    TSVM_ARRAY(tsvm_guard) guards;
    /* Set by tsvm_blame_step, until the frame is unwound. */
    bool step_failed;
    tsvm_site step_site;
    tsvm_loans loans;
    tsvm_suspects suspects; /* those of the running instance, or of the load */
    tsvm_trace_fn *trace;
    void *trace_user;
} tsvm_machine;

/* The machine must stay where it is. Finish it even after a failure. */
tsvm_status *tsvm_machine_init(tsvm_machine *machine, const tsvm_program *program,
                               const tsvm_settings *settings, int thread_count);
void tsvm_machine_finish(tsvm_machine *machine);
/* Starts the clock, forgets past interrupts and the modes that a model set, and enters the back
 * end. */
tsvm_status *tsvm_machine_enter(tsvm_machine *machine);
/* Follows each successful entry. Takes the work's status, and returns it or a later one. */
tsvm_status *tsvm_machine_leave(tsvm_machine *machine, tsvm_status *status);

/* Runs a compiled function on borrowed arguments of its parameters' types. */
tsvm_status *tsvm_machine_run(tsvm_machine *machine, const tsvm_function *function,
                              const tsvm_value *args, tsvm_value *out);

/* Where the interpreter is, kept so that a device can report an error after it has moved on. */
typedef struct {
    const tsvm_operator *op; /* NULL where none is running */
    tsvm_site sites[24];     /* of the innermost frames, and then 0 */
    bool complete;           /* there are no other frames */
} tsvm_backtrace;

tsvm_backtrace tsvm_exec_backtrace(const tsvm_exec *exec);
/* Consumes `status`, and notes the operator and the lines, as for an operator that fails. */
tsvm_status *tsvm_backtrace_note(const tsvm_exec *exec, const tsvm_backtrace *backtrace,
                                 tsvm_status *status);
