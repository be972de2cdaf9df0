/* Softmax, for composites. */
#pragma once

#include "ops/compute/primitives/softmax.h"
#include "vm/operator/tensors.h"

/* The result is a fresh, contiguous temporary. */
tsvm_status *tsvm_softmax_along(tsvm_op_call *call, tsvm_softmax_kind kind,
                                const tsvm_tensor *input, int64_t dim, tsvm_tensor **out);
