/* The vector kernels of resampling. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/resample.h"

/* An image is a sample where channels are last, and otherwise one channel of one. Input rows are
 * resized along the width once, into slots, and each output row is a sum of slots. */
typedef struct {
    const tsvm_resample *job;
    int64_t pixel;       /* numbers in each: all the channels, or 1 */
    int64_t slot_count;  /* for each worker */
    void *slots;         /* each is as long as an output row */
    const void **owners; /* the input row that each slot holds */
} tsvm_resample_plan;

typedef struct {
    tsvm_task_fn *f32, *f64; /* over the plan, and the output rows of all images */
} tsvm_resample_kernels;
TSVM_SIMD_DECLARE(tsvm_resample_kernels, tsvm_resampling);
