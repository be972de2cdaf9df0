/* Grid sampling, for composites. */
#pragma once

#include "ops/compute/primitives/grid_sample.h"
#include "vm/operator/tensors.h"

/* grid_sampler, on operands that suit it. `job` has the filter, the padding and the alignment. The
 * result is a fresh temporary. */
tsvm_status *tsvm_sample_at(tsvm_op_call *call, tsvm_grid_sample job, tsvm_tensor *input,
                            tsvm_tensor *grid, tsvm_tensor **result);
