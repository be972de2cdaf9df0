/* Tensors that may be laid out otherwise than PyTorch would have them.
 *
 * Each such tensor comes with a bool, `relaid`. Where it is true, PyTorch's strides would be
 * row-major, and the real ones are ours to choose. Where it is false, they are PyTorch's. */
#pragma once

#include "vm/value/tensor.h"

/* Whether operators that follow their inputs' layout would give a contiguous result. */
bool tsvm_is_row_major(const tsvm_tensor *tensor);
