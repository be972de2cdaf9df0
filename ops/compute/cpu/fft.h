/* What the CPU's FFT driver asks of its vector kernels. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/spectral.h"

typedef struct {
    const tsvm_fft *job;
    const double *roots; /* the real and imaginary part of each power of the transform's root */
    int64_t block;       /* how many rows are transformed at once */
    int64_t plane;       /* at least block * length */
    void *scratch;       /* four planes of reals for each worker */
} tsvm_fft_plan;

/* Each takes a tsvm_fft_plan, and a range of blocks. */
typedef struct {
    tsvm_task_fn *transform_f32, *transform_f64;
} tsvm_fft_kernels;

TSVM_SIMD_DECLARE(tsvm_fft_kernels, tsvm_fft_simd);
