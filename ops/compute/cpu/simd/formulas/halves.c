/* Arithmetic on half types where they lie. Their other formulas go through tiles of float32. */
#include "ops/compute/cpu/simd/formulas/kernel.h"

typedef vec arithmetic(vec a, vec b);

/* To the nearest bfloat16, in the high half of each lane. */
VEC_INLINE uvec to_bfloat16(vec x) {
    uvec bits = (uvec)x;
    return (uvec)vec_select(vec_is_nan(x), vec_splat(NAN), (vec)(bits + 0x7FFF + (bits >> 16 & 1)));
}

/* Each lane holds two elements. */
VEC_INLINE uvec of_bfloat16(arithmetic *apply, uvec a, uvec b) {
    const uint32_t high = 0xFFFF0000;
    return to_bfloat16(apply((vec)(a << 16), (vec)(b << 16))) >> 16 |
           (to_bfloat16(apply((vec)(a & high), (vec)(b & high))) & high);
}

#ifdef __F16C__
VEC_INLINE uvec of_float16(arithmetic *apply, uvec a, uvec b) {
#ifdef TSVM_FOR_AVX512
#define HALF(x, second) _mm512_cvtph_ps(_mm512_extracti64x4_epi64((__m512i)(x), second))
#define RESULT(second)                                                                             \
    _mm512_cvtps_ph(apply(HALF(a, second), HALF(b, second)), _MM_FROUND_TO_NEAREST_INT)
    return (uvec)_mm512_inserti64x4(_mm512_castsi256_si512(RESULT(0)), RESULT(1), 1);
#else
#define HALF(x, second) _mm256_cvtph_ps(_mm256_extracti128_si256((__m256i)(x), second))
#define RESULT(second)                                                                             \
    _mm256_cvtps_ph(apply(HALF(a, second), HALF(b, second)), _MM_FROUND_TO_NEAREST_INT)
    return (uvec)_mm256_set_m128i(RESULT(1), RESULT(0));
#endif
}
#define FLOAT16_KERNEL(name)                                                                       \
    DEFINE_FORMULA_KERNEL(float16_##name, uvec, 2, of_float16(apply_##name, a, b))
#else
#define FLOAT16_KERNEL(name) static tsvm_formula_kernel *const float16_##name = NULL;
#endif

#define HALF_FORMULAS(X)                                                                           \
    X(ADD, +)                                                                                      \
    X(SUB, -)                                                                                      \
    X(MUL, *)                                                                                      \
    X(DIV, /)

#define DEFINE_KERNELS(name, sign)                                                                 \
    VEC_INLINE vec apply_##name(vec a, vec b) {                                                    \
        return a sign b;                                                                           \
    }                                                                                              \
    DEFINE_FORMULA_KERNEL(bfloat16_##name, uvec, 2, of_bfloat16(apply_##name, a, b))               \
    FLOAT16_KERNEL(name)
HALF_FORMULAS(DEFINE_KERNELS)

static tsvm_formula_kernel *find(tsvm_dtype dtype, tsvm_formula formula) {
#define FIND_KERNEL(name, sign)                                                                    \
    if (formula == TSVM_MAP_##name && !VEC_IS_FALLBACK)                                            \
        return dtype == TSVM_BFLOAT16 ? bfloat16_##name : float16_##name;
    HALF_FORMULAS(FIND_KERNEL)
    return NULL;
}

const tsvm_formula_kernels TSVM_SIMD(tsvm_half_formulas) = {find};
