/* Values on their way from a model to the host, which may keep them, write to them and free them on
 * any thread. So the host gets containers and tensors of its own, and nothing that is sealed.
 * Release such a value with tsvm_release_exported. */
#pragma once

#include "vm/device/exec.h"
#include "vm/value/cycles.h"

typedef enum {
    /* Elements that anything else in the model refers to are copied. */
    TSVM_EXPORT_RESULT,
    /* Only a constant's elements are, so that a custom operator can write to its arguments. */
    TSVM_EXPORT_SHARED,
    /* Nothing else refers to any part of the value, so nothing is. */
    TSVM_EXPORT_WHOLE,
} tsvm_export_mode;

typedef struct {
    tsvm_export_mode mode;
    tsvm_ref *keeper; /* may be NULL: see tsvm_object */
    tsvm_exec *exec;  /* where a back end is entered, for copies on its queue; may be NULL */
    /* From a container to what stands for it. It may start with some, and is freed at the end. */
    tsvm_map replacements;
} tsvm_export_request;

/* Replaces parts of the value in `slot`. After a failure it is fit only to be released. */
tsvm_status *tsvm_export(tsvm_value *slot, tsvm_export_request request);
