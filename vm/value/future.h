/* The value behind Future[T] and Await[T]. */
#pragma once

#include "vm/value/type.h"

/* The payload of an opaque value. */
typedef struct {
    const tsvm_type *type; /* compared, and followed only while `keeper` or a call keeps it alive */
    tsvm_ref *keeper;      /* as an object's */
    /* The call that an Await has yet to make, with `value` as its tuple of arguments; else NULL. */
    const tsvm_function *pending;
    tsvm_value value;
    tsvm_status *error;
} tsvm_future;

extern const tsvm_opaque_class tsvm_future_class;

/* Holds None, until the caller fills it in. */
tsvm_status *tsvm_future_new(const tsvm_type *type, tsvm_value *out, tsvm_future **future);
