/* Derivatives of operators that draw each result from a window of their input. Each is given a
 * result that was worked out with the recording paused. */
#pragma once

#include "ops/compute/primitives/pool.h"
#include "ops/compute/primitives/resample.h"
#include "vm/operator/tensors.h"

/* The last `rank` dimensions were pooled by `job`. A maximum needs its `indices`. */
tsvm_status *tsvm_record_pooling(tsvm_op_call *call, const tsvm_pool *job, int rank,
                                 const tsvm_tensor *input, const tsvm_tensor *indices,
                                 tsvm_tensor *result);
/* They were filtered by the last `rank` of three `axes`, whose tables are on the host. */
tsvm_status *tsvm_record_filtering(tsvm_op_call *call, const tsvm_taps *axes, int rank,
                                   const tsvm_tensor *input, tsvm_tensor *result);
