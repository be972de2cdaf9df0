/* Vector reductions, each in its own dtype. float32 adds in float32, so the driver gives it short
 * runs and gathers their results in float64. It has no PRODUCT, and int64 has no SQUARES. */
#pragma once

#include "ops/compute/cpu/blocks.h"
#include "ops/compute/primitives/reduce.h"

/* Each row of `x` is the run of elements that makes one result. Either stride is 1. */
typedef struct {
    tsvm_loop_block x;
    int64_t count, length; /* results, and elements for each; neither is 0 */
    const void *centres;   /* for SQUARES, one for each result; or NULL */
    void *results;
} tsvm_reduce_runs;

typedef struct {
    /* For a column stride of 1, and for a row stride of 1. */
    void (*along)(tsvm_reduction kind, const tsvm_reduce_runs *runs);
    void (*across)(tsvm_reduction kind, const tsvm_reduce_runs *runs);
    /* After those: the first place in one run, or in each, that holds its result or a NaN. */
    int64_t (*find_along)(const tsvm_reduce_runs *runs, int64_t run);
    void (*find_across)(const tsvm_reduce_runs *runs, int32_t *indices);
    /* Divides results, and takes their roots if asked. NULL for int64. */
    void (*finish)(void *results, int64_t count, double divisor, bool root);
} tsvm_reduce_kernels;

typedef struct {
    tsvm_reduce_kernels f32, f64, i64;
} tsvm_reduce_kernel_set;
TSVM_SIMD_DECLARE(tsvm_reduce_kernel_set, tsvm_reduce_kernels_for);
