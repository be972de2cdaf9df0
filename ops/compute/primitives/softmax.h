/* Softmax and its logarithm. */
#pragma once

#include "ops/compute/primitives/descriptor.h"

typedef enum {
    TSVM_SOFTMAX_PLAIN,
    TSVM_SOFTMAX_LOG,
    TSVM_SOFTMAX_SAFE, /* a row that is all -infinity gives zeros, not NaN */
} tsvm_softmax_kind;

/* Along the middle of a contiguous [outer, length, inner] that is not empty. */
typedef struct tsvm_softmax {
    tsvm_dtype dtype; /* floating: see tsvm_primitive_dtype */
    tsvm_softmax_kind kind;
    int64_t outer, length, inner;
    const void *input;
    void *out; /* it may be the input */
} tsvm_softmax;
