/* The instructions that multiply integers and add neighbouring products. Where a set lacks one, it
 * is spelled out: that is how `wide`, and TSVM_EMULATES_VNNI, test the tiles on any processor. */
#pragma once

#include "ops/compute/cpu/simd/integer/bytes.h"

#if defined(TSVM_FOR_PORTABLE) && defined(__SSE2__)
#include <emmintrin.h>
#endif

/* Keeps the compiler from regrouping a sum, which would spill the accumulators. */
#if defined(TSVM_FOR_AVX2) || defined(TSVM_FOR_AVX512)
#define IN_REGISTER(x) __asm__("" : "+v"(x))
#else
#define IN_REGISTER(x) (void)(x)
#endif

/* Four bytes in every lane. */
VEC_INLINE ivec vec_splat_quad(const void *from) {
#ifdef TSVM_FOR_AVX2
    /* On AMD's processors this one, unlike the integer form, takes only the load unit. */
    float bits;
    memcpy(&bits, from, sizeof bits);
    return (ivec)_mm256_set1_ps(bits);
#else
    int32_t bits;
    memcpy(&bits, from, sizeof bits);
    return (ivec){VEC_EACH_LANE(VEC_PICK_SAME, bits)};
#endif
}

/* pmaddwd */
VEC_INLINE ivec vec_multiply_words(wvec a, wvec b) {
#if defined(TSVM_FOR_AVX512)
    return (ivec)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(TSVM_FOR_AVX2)
    return (ivec)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(TSVM_FOR_PORTABLE) && defined(__SSE2__)
    return (ivec)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    return ((ivec)a >> 16) * ((ivec)b >> 16) +
           ((ivec)((uvec)a << 16) >> 16) * ((ivec)((uvec)b << 16) >> 16);
#endif
}

/* pmaddubsw, of unsigned by signed bytes. The sums must fit. */
VEC_INLINE wvec vec_multiply_bytes(ivec a, ivec b) {
#if defined(TSVM_FOR_AVX512)
    return (wvec)_mm512_maddubs_epi16((__m512i)a, (__m512i)b);
#elif defined(TSVM_FOR_AVX2)
    return (wvec)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
#else
    return (wvec)((uwvec)a & 0xFF) * vec_even_weights(b) +
           (wvec)((uwvec)a >> 8) * vec_odd_weights(b);
#endif
}

/* vpdpbusd, or sdot, for which `a` is signed. They are in assembly so that the rest of the file
 * needs no more than its own set. */
VEC_INLINE ivec vec_add_dots(ivec sums, ivec a, ivec b) {
#if defined(TSVM_FOR_NEON) && defined(__clang__)
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
#elif defined(TSVM_FOR_NEON)
    __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
#elif defined(TSVM_FOR_AVX512) && !defined(TSVM_EMULATES_VNNI)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(TSVM_FOR_AVX2) && !defined(TSVM_EMULATES_VNNI)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#else
    sums += vec_multiply_words((wvec)((uwvec)a & 0xFF), vec_even_weights(b)) +
            vec_multiply_words((wvec)((uwvec)a >> 8), vec_odd_weights(b));
#endif
    return sums;
}
