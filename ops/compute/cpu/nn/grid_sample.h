/* The vector kernel of float32 grid sampling, which is a task over a tsvm_grid_plan's points. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/grid_sample.h"

enum { TSVM_GRID_TAP_BYTES = 12 };

typedef struct {
    const tsvm_grid_sample *job;
    int taps;      /* the pixels that make one point */
    int64_t run;   /* the points that go through each channel together; a multiple of 16 */
    void *scratch; /* their taps, for each worker */
} tsvm_grid_plan;

typedef struct {
    /* Where no side reaches 2^22, and a channel reaches over fewer than 2^31 elements. */
    tsvm_task_fn *sample;
} tsvm_grid_sample_kernels;
TSVM_SIMD_DECLARE(tsvm_grid_sample_kernels, tsvm_grid_sampling);
