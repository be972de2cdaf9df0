/* Resizing by any separable filter, whose weights the handler has worked out. */
#pragma once

#include "ops/compute/primitives/dense.h"

/* The input positions that one output position draws on. There is at least one. */
typedef struct {
    int64_t first, count;
} tsvm_span;

/* Along one axis. The pointers are to the device's memory. */
typedef struct {
    int64_t most; /* no span is longer; where it is 1, every weight is 1 */
    const tsvm_span *spans;
    const void *weights; /* `most` for each output position, in the job's dtype */
} tsvm_taps;

/* Both volumes are contiguous, or both channels-last, and neither is empty. */
typedef struct tsvm_resample {
    tsvm_dtype dtype; /* float32 or float64 */
    bool channels_last;
    tsvm_ncdhw input, out;
    tsvm_taps axes[3]; /* depth, height and width */
} tsvm_resample;
