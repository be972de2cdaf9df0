/* An epilogue's activation over float32 memory, for any CPU driver or kernel. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/dense.h"

/* In place, over `rows` runs of `count` floats that start `stride` apart. */
typedef void tsvm_activate_fn(const tsvm_activation *activation, float *data, int64_t rows,
                              int64_t stride, int64_t count);

/* activation(x * scale + shift), with a scale and a shift for each channel. */
typedef struct {
    const float *scale, *shift;
    tsvm_activation activation;
} tsvm_prologue;

typedef struct {
    tsvm_activate_fn *apply;
    /* For `count` channels of one pixel, from `first_channel` on. `to` may be `from`. */
    void (*prepare)(const tsvm_prologue *prologue, int64_t first_channel, float *to,
                    const float *from, int64_t count);
} tsvm_activation_kernels;
TSVM_SIMD_DECLARE(tsvm_activation_kernels, tsvm_activations);
