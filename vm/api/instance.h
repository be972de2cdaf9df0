/* What a context needs of an instance. */
#pragma once

#include "vm/runtime/module.h"

struct tsvm_instance {
    tsvm_module *module;
    atomic_bool busy;
    /* A tuple of the root module and the globals; or None, for the saved state when next claimed.
     */
    tsvm_value state;
    tsvm_suspects cycles; /* those in the state */
};

/* Sets `busy`, or says that the thing called `what` is in use. */
tsvm_status *tsvm_claim(atomic_bool *busy, const char *what);
static inline void tsvm_unclaim(atomic_bool *busy) {
    atomic_store_explicit(busy, false, memory_order_release);
}

/* Checks and claims an instance, which then has a state. */
tsvm_status *tsvm_instance_claim(tsvm_instance *instance);
/* Needs no memory. */
void tsvm_instance_discard_state(tsvm_instance *instance);
