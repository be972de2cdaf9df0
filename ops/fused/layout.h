/* Tensors that may be laid out otherwise than PyTorch would have them.
 *
 * Each such tensor comes with a bool, `relaid`. Where it is true, PyTorch's strides would be
 * row-major, and the real ones are ours to choose. Where it is false, they are PyTorch's. */
#pragma once

#include "vm/operator/tensors.h"

/* Whether operators that follow their inputs' layout would give a contiguous result. */
bool tsvm_is_row_major(const tsvm_tensor *tensor);
/* The same elements with exactly the strides of a new contiguous tensor. */
tsvm_status *tsvm_make_row_major(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out);
