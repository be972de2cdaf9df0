/* Pooling, for composites. */
#pragma once

#include "vm/operator/tensors.h"

/* Over the last `size->count` dimensions, from one to three. The result is a fresh temporary. */
tsvm_status *tsvm_adaptive_avg_pool(tsvm_op_call *call, const tsvm_tensor *input,
                                    const tsvm_ints *size, tsvm_tensor **out);
