/* Register tiles for float32. */
#include "ops/compute/cpu/simd/tile.h"

#define WEIGHT_LAYOUT TSVM_SIMD(tsvm_layouts_f32)
#define KERNELS tsvm_products_f32
#include "ops/compute/cpu/simd/strip.inc"
