/* Resampling: along the width first, and then between rows. */
#include "ops/compute/cpu/nn/resample.h"

#include "ops/compute/cpu/simd/vector_bytes.h"

enum { LONG_SPAN = 5 }; /* taps, from which vectors along them beat single products */

#define TSVM_TEMPLATE "ops/compute/cpu/simd/general/resample.inc"
#include "ops/compute/portable/for_reals.h"

const tsvm_resample_kernels TSVM_SIMD(tsvm_resampling) = {resample_rows_f32, resample_rows_f64};
