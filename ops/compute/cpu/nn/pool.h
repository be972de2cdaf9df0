/* The vector kernels of float32 pooling. Each is a task over a tsvm_pool_plan. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/pool.h"

enum { TSVM_POOL_ROW_SLACK = 32 }; /* floats that a kernel may read past a padded row */

typedef struct {
    const tsvm_pool *job;
    const tsvm_exec *exec;      /* a long row of wide windows asks it whether to stop */
    const tsvm_window *columns; /* the window of each output column */
    int64_t slice, slices;      /* pixels: channels in one item, and items in one row */
    const float *divisors;      /* rows: each column's weight */
    float *rows;                /* rows: a padded input row for each worker */
    int64_t row_size;
} tsvm_pool_plan;

typedef struct {
    /* Channels are adjacent. An item is a slice of the channels of one output row. */
    tsvm_task_fn *pixels, *pixels_with_indices;
    /* Columns are adjacent. An item is one output row of one channel. */
    tsvm_task_fn *rows;
    /* Each contiguous plane is averaged whole. An item is a plane. */
    tsvm_task_fn *planes;
} tsvm_pool_kernels;
TSVM_SIMD_DECLARE(tsvm_pool_kernels, tsvm_pooling);
