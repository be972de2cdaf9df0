/* Register tiles for float32. */
#include "ops/compute/cpu/simd/tile.h"

#define real float
#define RVEC(suffix) vec##suffix
#define LANES VEC_LANES
#define CLAMPS
#define KERNELS tsvm_products_f32
#include "ops/compute/cpu/simd/strip.inc"
