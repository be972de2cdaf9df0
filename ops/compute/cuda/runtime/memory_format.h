/* The two memory formats of a convolution's operands: contiguous, and channels-last. */
#pragma once

#include "ops/compute/cuda/runtime/launch.h"
#include "ops/compute/portable/ncdhw.h"

/* Whether each dimension lies outside the one before it, in the order of that format, and the
 * innermost has no gaps. `stride` then has the tensor's strides, with sound ones for sizes of 1. */
bool tsvm_is_nested(const tsvm_ncdhw *tensor, bool channels_last, int64_t *stride);
/* Nested, with no gaps at all. */
bool tsvm_is_dense_in(const tsvm_ncdhw *tensor, bool channels_last);
/* Replaces a tensor that is not dense in that format with a copy in scratch memory. */
tsvm_status *tsvm_make_dense(tsvm_queue *queue, tsvm_dtype dtype, bool channels_last,
                             tsvm_ncdhw *tensor);
