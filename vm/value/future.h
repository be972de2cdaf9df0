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

static inline tsvm_future *tsvm_future_of(tsvm_value value) {
    return value.kind == TSVM_OPAQUE ? tsvm_opaque_payload(value, &tsvm_future_class) : NULL;
}
/* As tsvm_children, but a future holds its value too: all the references that a walk must follow.
 */
static inline tsvm_value *tsvm_referents(tsvm_value value, size_t *count) {
    tsvm_future *future = tsvm_future_of(value);
    *count = 1;
    return future ? &future->value : tsvm_children(value, count);
}
/* Where an object or a future has its keeper; else NULL. */
static inline tsvm_ref **tsvm_keeper_of(tsvm_value value) {
    tsvm_future *future = tsvm_future_of(value);
    if (future)
        return &future->keeper;
    return value.kind == TSVM_OBJECT ? &value.object->keeper : NULL;
}
/* Whether the host passes it by reference, for a model to change: a future, or any object but an
 * enum's member. */
static inline bool tsvm_has_mutable_identity(tsvm_value value) {
    return value.kind == TSVM_OBJECT ? value.object->class_of->kind != TSVM_CLASS_ENUM
                                     : tsvm_future_of(value) != NULL;
}
