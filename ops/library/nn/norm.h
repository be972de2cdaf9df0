/* Normalisation, for composites. */
#pragma once

#include "vm/operator/tensors.h"

/* Over the last dimension. `weight` and `bias` may be NULL. The result is a fresh temporary. */
tsvm_status *tsvm_layer_norm(tsvm_op_call *call, const tsvm_tensor *input,
                             const tsvm_tensor *weight, const tsvm_tensor *bias, double eps,
                             tsvm_tensor **out);
