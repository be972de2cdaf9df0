/* The kernels of fft.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/spectral.h"

/* One pass of Stockham's algorithm: it joins `radix` transforms of length `span` into each. */
typedef struct {
    tsvm_fft fft;
    int64_t span, radix;
    const void *from; /* complex [rows, length]; NULL for the job's input */
    void *to;         /* likewise, and NULL for its output */
} tsvm_fft_pass;

TSVM_TYPED_KERNEL(fft, fft_pass, tsvm_fft_pass, TSVM_REALS)
