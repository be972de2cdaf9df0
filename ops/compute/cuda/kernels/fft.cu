/* The Fourier transform, with a thread for each element of each pass. */
#include "ops/compute/cuda/kernels/fft.h"

#define TSVM_TEMPLATE "ops/compute/portable/fft.inc"
#include "ops/compute/portable/for_reals.h"

DEVICE void half_turns(float angle, float *sine, float *cosine) {
    sincospif(angle, sine, cosine);
}
DEVICE void half_turns(double angle, double *sine, double *cosine) {
    sincospi(angle, sine, cosine);
}

template <class real> DEVICE void fft_pass(const tsvm_fft_pass &job) {
    const tsvm_fft &fft = job.fft;
    int64_t joined = job.span * job.radix, apart = fft.length / job.radix;
    real unit = fft.inverse ? 2 : -2;
    FOR_THREAD(item, fft.rows * fft.length) {
        int64_t row = item / fft.length, at = item - row * fft.length, frequency = at % joined;
        int64_t source = at / joined * job.span + at % job.span, phase = 0;
        real re = 0, im = 0;
#pragma unroll 1
        for (int64_t part = 0; part < job.radix; part++, source += apart) {
            real x, y, sine, cosine;
            if (job.from) {
                const real *pair = (const real *)job.from + 2 * (row * fft.length + source);
                x = pair[0], y = pair[1];
            } else {
                FOR_REAL(tsvm_fft_load)(&fft, row, source, &x, &y);
            }
            half_turns(unit * (real)phase / (real)joined, &sine, &cosine);
            re += x * cosine - y * sine;
            im += x * sine + y * cosine;
            phase += frequency - (phase + frequency < joined ? 0 : joined);
        }
        if (job.to)
            ((real *)job.to)[2 * item] = re, ((real *)job.to)[2 * item + 1] = im;
        else
            FOR_REAL(tsvm_fft_store)(&fft, row, at, re, im);
    }
}
TYPED_KERNELS(fft_pass, tsvm_fft_pass, TSVM_REALS)
