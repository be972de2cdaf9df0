/* The kernels of linalg.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/linalg.h"

typedef struct {
    tsvm_lu lu;
    int64_t team; /* the lanes that share a matrix */
} tsvm_lu_plan;

TSVM_KERNEL(linalg, lu, tsvm_lu_plan)
TSVM_KERNEL(linalg, substitution, tsvm_substitution)
TSVM_KERNEL(linalg, determinant, tsvm_determinant)
