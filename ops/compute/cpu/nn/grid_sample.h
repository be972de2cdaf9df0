/* The vector kernels of float32 grid sampling. Each is a task over a tsvm_grid_sample's points. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/grid_sample.h"

typedef struct {
    tsvm_task_fn *any;
    /* For rank 2 with no reflection, where a plane reaches over fewer than 2^31 elements. */
    tsvm_task_fn *bilinear;
} tsvm_grid_sample_kernels;
TSVM_SIMD_DECLARE(tsvm_grid_sample_kernels, tsvm_grid_sampling);
