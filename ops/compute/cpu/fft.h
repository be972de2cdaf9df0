/* What the CPU's FFT driver asks of its vector kernels. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/spectral.h"

/* Powers of exp(-2 pi i / length), each a real and an imaginary part. Power k is
 * low[k % 2^shift] * high[k / 2^shift]. */
typedef struct {
    const double *low, *high;
    int shift;
    const void *all; /* every power, in the job's dtype; NULL for a long transform */
} tsvm_fft_roots;

static inline void tsvm_fft_root(const tsvm_fft_roots *roots, int64_t power, double *out) {
    const double *a = roots->low + 2 * (power & ((INT64_C(1) << roots->shift) - 1));
    const double *b = roots->high + 2 * (power >> roots->shift);
    out[0] = a[0] * b[0] - a[1] * b[1];
    out[1] = a[0] * b[1] + a[1] * b[0];
}

typedef struct {
    const tsvm_fft *job;
    const tsvm_exec *exec;
    tsvm_fft_roots roots;
    /* Of the complex transform that does the work. An even number of reals make half as many
     * complex numbers. */
    int64_t length;
    int64_t block; /* how many rows are transformed at once */
    int64_t plane; /* at least block * (length + 1), and a vector more */
    void *scratch; /* four planes of reals for each worker */
} tsvm_fft_plan;

/* Each takes a tsvm_fft_plan, and a range of blocks. */
typedef struct {
    tsvm_task_fn *transform_f32, *transform_f64;
    int vector_bytes;
} tsvm_fft_kernels;

TSVM_SIMD_DECLARE(tsvm_fft_kernels, tsvm_fft_simd);
