/* The discrete Fourier transform. */
#pragma once

#include "ops/compute/primitives/descriptor.h"

/* Handlers turn a length with a larger prime factor into a convolution. */
enum { TSVM_FFT_LARGEST_FACTOR = 61 };

typedef enum {
    TSVM_FFT_COMPLEX,   /* `length` complex numbers in, and as many out */
    TSVM_FFT_FROM_REAL, /* `length` reals in, and the first length / 2 + 1 complex numbers out */
    TSVM_FFT_TO_REAL,   /* the reverse; the rest of the input mirrors those, conjugated */
} tsvm_fft_kind;

/* out[k] = scale * sum of in[j] * exp(-2 pi i j k / length) over j, for each of some contiguous
 * rows; the inverse has +2 pi. There is at least one row, of at least one element. */
typedef struct tsvm_fft {
    tsvm_dtype dtype; /* float32 or float64: that of the reals, or of a complex number's parts */
    tsvm_fft_kind kind;
    bool inverse;
    const void *input;
    void *out;
    int64_t rows, length;
    double scale;
} tsvm_fft;
