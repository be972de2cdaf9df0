/* Register tiles for float64. */
#include "ops/compute/cpu/simd/tile.h"

#define real double
#define RVEC(suffix) dvec##suffix
#define LANES DVEC_LANES
#define KERNELS tsvm_products_f64
#include "ops/compute/cpu/simd/strip.inc"
