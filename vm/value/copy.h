/* Walks over whole graphs of values: copying them, sealing them, and handing them to the host. */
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
 * see tsvm_object. */
tsvm_status *tsvm_copy_graph(tsvm_value value, tsvm_copy_mode mode, tsvm_ref *keeper,
                             tsvm_value *out);

/* Makes the value in `slot` safe for the host to keep and to write to: parts that belong to a
 * module, and containers that others refer to, are replaced by copies. */
tsvm_status *tsvm_export(tsvm_value *slot, tsvm_ref *keeper);

typedef TSVM_ARRAY(tsvm_ref *) tsvm_sealed;

/* Seals all that `value` reaches, and lists it in `sealed`. */
tsvm_status *tsvm_seal(tsvm_value value, tsvm_sealed *sealed);
/* Makes them counted again, with the counts they had. Every reference made since must be gone. */
void tsvm_unseal(tsvm_sealed *sealed);
