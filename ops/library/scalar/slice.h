/* Python's slices, for lists and strings. */
#pragma once

#include "vm/operator/call.h"

typedef struct {
    int64_t start, step;
    size_t count;
} tsvm_slice_range;

/* Reads start, end and step from arguments 1 to 3, for a sequence of `length`. */
tsvm_status *tsvm_arg_slice(const tsvm_op_call *call, size_t length, tsvm_slice_range *out);
