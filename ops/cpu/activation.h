/* An epilogue's activation over float32 memory, for any CPU driver or kernel. */
#pragma once

#include "ops/cpu/isa.h"
#include "ops/primitives/dense.h"

/* In place, over `rows` runs of `count` floats that start `stride` apart. */
typedef void tsvm_activate_fn(const tsvm_activation *activation, float *data, int64_t rows,
                              int64_t stride, int64_t count);

typedef struct {
    tsvm_activate_fn *apply;
} tsvm_activation_kernels;
TSVM_SIMD_DECLARE(tsvm_activation_kernels, tsvm_activations);

static inline void tsvm_activate_row(tsvm_isa isa, const tsvm_activation *activation, float *data,
                                     int64_t count) {
    TSVM_SIMD_FOR(isa, tsvm_activations)->apply(activation, data, 1, 0, count);
}
