/* Vector kernels for float64 layers whose rows are contiguous. Each is a task over the rows. */
#pragma once

#include "ops/compute/cpu/isa.h"

typedef struct {
    tsvm_task_fn *softmax; /* of a tsvm_softmax whose inner size is 1 */
    tsvm_task_fn
        *layer_norm; /* of a tsvm_norm with one group of that size, and no given statistics */
} tsvm_float64_row_kernels;
TSVM_SIMD_DECLARE(tsvm_float64_row_kernels, tsvm_float64_rows);
