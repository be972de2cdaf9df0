/* Register tiles for float32 with int8 weights. */
#include "ops/compute/cpu/simd/tile.h"

VEC_INLINE vec load_int8(const int8_t *from) {
#if defined(TSVM_FOR_AVX512)
    return vec_from_ints((ivec)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from)));
#elif defined(TSVM_FOR_AVX2)
    return vec_from_ints((ivec)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)from)));
#elif defined(TSVM_FOR_NEON)
    int32_t four;
    memcpy(&four, from, sizeof four);
    return vec_from_ints(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(four))))));
#else
    typedef int8_t bytes __attribute__((vector_size(VEC_LANES), aligned(1), may_alias));
    return vec_from_ints(__builtin_convertvector(*(const bytes *)from, ivec));
#endif
}

#define weight int8_t
#define LOAD_WEIGHTS load_int8
#define WEIGHT_LAYOUT TSVM_SIMD(tsvm_narrow_layouts_8)
#define KERNELS tsvm_products_i8
#include "ops/compute/cpu/simd/strip.inc"
