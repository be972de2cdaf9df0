/* A context, for the parts of the public API that a back end adds. */
#pragma once

#include "vm/api/instance.h"
#include "vm/base/stack.h"
#include "vm/runtime/machine.h"

struct tsvm_context {
    tsvm_module *module;
    atomic_bool busy;
    atomic_uint interrupts;
    /* The process in which its seed was chosen. */
    unsigned fork_generation;
    tsvm_heap *heap;
    tsvm_spare_stack stack;
    tsvm_instance *own_instance; /* made on first use */
    tsvm_machine machine;
};

/* Checks and claims a context; tsvm_unclaim(&context->busy) lets it go. */
tsvm_status *tsvm_context_claim(tsvm_context *context);
