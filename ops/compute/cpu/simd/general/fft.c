/* The FFT's kernels, for float and double. */
#include "ops/compute/cpu/fft.h"

#include "ops/compute/cpu/simd/vector_bytes.h"
#include "vm/device/pace.h"

#define TSVM_TEMPLATE "ops/compute/portable/fft.inc"
#include "ops/compute/portable/for_reals.h"

#define TSVM_TEMPLATE "ops/compute/cpu/simd/general/fft.inc"
#include "ops/compute/portable/for_reals.h"

const tsvm_fft_kernels TSVM_SIMD(tsvm_fft_simd) = {transform_f32, transform_f64, sizeof(vec)};
