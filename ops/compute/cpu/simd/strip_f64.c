/* Register tiles for float64. */
#include "ops/compute/cpu/simd/tile.h"

#define real double
#define RVEC(suffix) dvec##suffix
#define LANES DVEC_LANES
#define WEIGHT_LAYOUT tsvm_layouts_64
#define KERNELS tsvm_products_f64
#include "ops/compute/cpu/simd/strip.inc"
