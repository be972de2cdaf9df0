/* The instructions that are too long for the dispatch loop. Each works on machine->frame, whose
 * `at` and `top` are current. On failure the values that it has not consumed are still on the
 * stack. */
#pragma once

#include "vm/runtime/machine.h"

tsvm_status *tsvm_do_call_op(tsvm_machine *machine);
tsvm_status *tsvm_do_call(tsvm_machine *machine);
tsvm_status *tsvm_do_call_method(tsvm_machine *machine);
tsvm_status *tsvm_do_future(tsvm_machine *machine);
tsvm_status *tsvm_do_wait(tsvm_machine *machine);
tsvm_status *tsvm_do_guard(tsvm_machine *machine);
tsvm_status *tsvm_do_get_attr(tsvm_machine *machine);
tsvm_status *tsvm_do_set_attr(tsvm_machine *machine);
tsvm_status *tsvm_do_gather(tsvm_machine *machine);
tsvm_status *tsvm_do_unpack(tsvm_machine *machine);
tsvm_status *tsvm_do_cast(tsvm_machine *machine);

/* Makes a frame for `function` the current one, with its arguments yet to be filled in. */
tsvm_status *tsvm_frame_enter(tsvm_machine *machine, const tsvm_function *function);
/* For a frame that holds no reference. */
void tsvm_frame_leave(tsvm_machine *machine);
tsvm_status *tsvm_do_suspect(tsvm_machine *machine);
