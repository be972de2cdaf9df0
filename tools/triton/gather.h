/* Joining the inputs of a batch into a method's arguments. */
#pragma once

#include "tools/triton/binding.h"
#include "tools/triton/request.h"

/* Values that are freed together. An item may be NULL. */
typedef struct {
    tsvm_value **items;
    size_t count;
} value_array;

tsvm_status *values_init(value_array *values, size_t count);
void values_free(value_array *values);

/* The arguments are copies, so the model may write to them and the batch can be tried again.
 * Requests that can't share a call are an error. `out` must be freed even after a failure. */
tsvm_status *gather_arguments(const binding *bound, const batch *requests, value_array *out);
