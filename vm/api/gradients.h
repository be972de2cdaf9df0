/* The host's side of a call for gradients, around the call of the method itself. */
#pragma once

#include "vm/runtime/machine.h"

typedef struct {
    const char *of;
    const tsvm_value *weights;
    tsvm_value marked; /* a dict, from the path of each marked tensor to it; or None */
} tsvm_gradient_request;

/* Before the method runs. `arguments` is the call's own tuple, with `self` first. */
tsvm_status *tsvm_find_marked_arguments(const tsvm_method *method, tsvm_value arguments,
                                        tsvm_gradient_request *request);
/* Afterwards: replaces the result by a tuple of it and the dict of gradients. */
tsvm_status *tsvm_differentiate_result(tsvm_machine *machine, const tsvm_gradient_request *request,
                                       tsvm_value *result);
