/* Fourier transforms, for composites. Results are fresh temporaries. */
#pragma once

#include "ops/compute/primitives/spectral.h"
#include "vm/operator/tensors.h"

typedef struct {
    tsvm_fft_kind kind;
    bool inverse;
    int64_t length; /* of the signal; the input is cut, or padded with zeros, to suit it */
    double scale;
} tsvm_transform;

/* Along one dimension, at any length, in O(n log n). */
tsvm_status *tsvm_fourier(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                          tsvm_transform transform, tsvm_tensor **out);
