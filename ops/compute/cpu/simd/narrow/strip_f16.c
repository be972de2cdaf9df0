/* Register tiles for float32 with float16 weights. */
#include "ops/compute/cpu/simd/tile.h"

VEC_INLINE vec load_float16(const uint16_t *from) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
#elif defined(TSVM_FOR_AVX2)
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
#elif defined(TSVM_FOR_NEON)
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
#else
    uvec bits = vec_load_uint16(from);
    ivec magnitude = (ivec)bits & 0x7FFF;
    ivec normal = ((magnitude << 13) + (112 << 23)) | ((magnitude >= 0x7C00) & 0x7F800000);
    vec size = vec_select(magnitude < 0x400, vec_from_ints(magnitude) * 0x1p-24f, (vec)normal);
    return vec_copy_sign(size, (vec)(bits << 16));
#endif
}

#define weight uint16_t
#define LOAD_WEIGHTS load_float16
#define WEIGHT_LAYOUT TSVM_SIMD(tsvm_narrow_layouts_16)
#define KERNELS tsvm_products_f16
#include "ops/compute/cpu/simd/strip.inc"
