/* What a context needs of an instance. */
#pragma once

#include "vm/runtime/module.h"

struct tsvm_instance {
    tsvm_module *module;
    atomic_bool busy;
    tsvm_value state; /* a tuple of the root module and the globals */
};

/* Sets `busy`, or says that the thing called `what` is in use. */
tsvm_status *tsvm_claim(atomic_bool *busy, const char *what);
static inline void tsvm_unclaim(atomic_bool *busy) {
    atomic_store_explicit(busy, false, memory_order_release);
}
