/* Walks over whole graphs of values: copying them, and sealing them. */
#pragma once

#include "vm/value/containers.h"

typedef enum {
    /* Shares nothing that can change, and nothing with a module. */
    TSVM_COPY_ALL,
    /* For a new instance: shares what is sealed, and shares each storage's bytes until they are
     * written. `value` must never be written to afterwards. */
    TSVM_COPY_ON_WRITE,
    /* For a clone of an instance: shares what is sealed, and bytes that are already shared. */
    TSVM_COPY_UNSEALED,
} tsvm_copy_mode;

/* What was one container, tensor or storage in `value` is one in the copy. `keeper` may be NULL:
 * see tsvm_object. The copy of a cycle is a cycle, which the caller must see to. */
tsvm_status *tsvm_copy_graph(tsvm_value value, tsvm_copy_mode mode, tsvm_ref *keeper,
                             tsvm_value *out);

/* A new container or future with the same children, or a copy of a string or a complex number. */
tsvm_status *tsvm_copy_shallow(tsvm_value value, tsvm_value *out);

/* The error of a walk that passes TSVM_MAX_NESTING. */
tsvm_status *tsvm_nested_too_deep(void);

typedef TSVM_ARRAY(tsvm_ref *) tsvm_sealed;

/* Seals all that `value` reaches, and lists it in `sealed`. */
tsvm_status *tsvm_seal(tsvm_value value, tsvm_sealed *sealed);
/* Makes them counted again, with the counts they had. Every reference made since must be gone. */
void tsvm_unseal(tsvm_sealed *sealed);
