/* The FFT's kernels, for float and double. */
#include "ops/cpu/fft.h"

#include "ops/cpu/vector.h"

#define TSVM_TEMPLATE "ops/kernels/fft.inc"
#include "ops/kernels/for_reals.h"

#define TSVM_TEMPLATE "ops/cpu/simd/fft.inc"
#include "ops/kernels/for_reals.h"

const tsvm_fft_kernels TSVM_SIMD(tsvm_fft_simd) = {transform_f32, transform_f64};
