/* Packed sequences. */
#pragma once

#include "vm/operator/tensors.h"

/* Checks that `sizes` is an int64 vector of positive numbers that never grow, whose sum is the
 * length of `data`, and gives them on the host for the rest of the call. */
tsvm_status *tsvm_read_batch_sizes(tsvm_op_call *call, const tsvm_tensor *sizes,
                                   const tsvm_tensor *data, const int64_t **out);
