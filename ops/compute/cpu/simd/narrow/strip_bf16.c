/* Register tiles for float32 with bfloat16 weights. */
#include "ops/compute/cpu/simd/tile.h"

VEC_INLINE vec load_bfloat16(const uint16_t *from) {
    return (vec)(vec_load_uint16(from) << 16);
}

#define weight uint16_t
#define LOAD_WEIGHTS load_bfloat16
#define WEIGHT_LAYOUT TSVM_SIMD(tsvm_narrow_layouts_16)
#define KERNELS tsvm_products_bf16
#include "ops/compute/cpu/simd/strip.inc"
