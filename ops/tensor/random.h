/* Random numbers: PyTorch's own where there is a seed, and else the context's stream. */
#pragma once

#include "ops/compute/primitives/generate.h"
#include "vm/operator/tensors.h"

/* Fills a tensor that is fresh or ready to be written. `a` and `b` are checked. */
tsvm_status *tsvm_draw(tsvm_op_call *call, const tsvm_tensor *target,
                       tsvm_distribution distribution, double a, double b);
/* `range` whole numbers from `low`, where a range of 0 is 2^64. `is_whole_dtype` says that the
 * model gave no bounds. */
tsvm_status *tsvm_draw_integers(tsvm_op_call *call, const tsvm_tensor *target, int64_t low,
                                uint64_t range, bool is_whole_dtype);
