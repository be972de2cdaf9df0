/* The vector kernels of float32 normalisation. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/norm.h"

enum { TSVM_NORM_CHUNK = 128 }; /* pixels whose statistics are taken together, in cache */

/* Pixels of adjacent channels. */
typedef struct {
    const float *input;
    float *out;
    int64_t pixels, channels;
    /* For each chunk, each channel's mean, and then each one's sum of squared deviations. */
    float *moments;
    float *mean, *scale, *shift; /* for each channel */
} tsvm_norm_pixels;

typedef struct {
    /* Tasks over a tsvm_norm, whose items are its rows: of a layer norm, and any contiguous. */
    tsvm_task_fn *layers, *groups;
    /* Tasks over tsvm_norm_pixels: the moments of each chunk, and the output of each pixel. */
    tsvm_task_fn *measure, *apply;
} tsvm_norm_kernels;
TSVM_SIMD_DECLARE(tsvm_norm_kernels, tsvm_norms);
