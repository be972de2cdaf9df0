/* Matrix products, for composites. Results are fresh temporaries. */
#pragma once

#include "vm/operator/tensors.h"

tsvm_status *tsvm_matmul(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                         tsvm_tensor **out);
/* `bias` may be NULL. */
tsvm_status *tsvm_linear(tsvm_op_call *call, const tsvm_tensor *input, const tsvm_tensor *weight,
                         const tsvm_tensor *bias, tsvm_tensor **out);
