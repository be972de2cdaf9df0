/* Vector reductions of float32: SUM, SQUARES, MAX and MIN. They add in float32, so the driver gives
 * them short runs and gathers their results in float64. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/reduce.h"

typedef struct {
    /* Of `count` contiguous elements, at least one. */
    float (*along)(tsvm_reduction kind, const float *x, int64_t count, float centre);
    /* results[c] is that of column c over `rows` rows, at least one. `centres` is read only for
     * SQUARES. Both have room for whole vectors. */
    void (*across)(tsvm_reduction kind, const float *x, int64_t row_stride, int64_t rows,
                   int64_t columns, const float *centres, float *results);
    /* The first place that holds `wanted` or a NaN. There must be one. */
    int64_t (*find)(const float *x, int64_t count, float wanted);
    /* The same for each column, where `wanted` came from `across`. */
    void (*find_across)(const float *x, int64_t row_stride, int64_t rows, int64_t columns,
                        const float *wanted, int32_t *indices);
} tsvm_reduce_kernels;
TSVM_SIMD_DECLARE(tsvm_reduce_kernels, tsvm_reduce_kernels_for);
