/* Vectors of bytes and of words, and the way between levels and floats. */
#pragma once

#include "ops/compute/cpu/integer/kernels.h"
#include "ops/compute/cpu/simd/vector.h"

enum { VEC_BYTES = 4 * VEC_LANES };

typedef uint8_t bvec __attribute__((vector_size(VEC_BYTES)));
typedef int16_t wvec __attribute__((vector_size(VEC_BYTES)));
typedef uint16_t uwvec __attribute__((vector_size(VEC_BYTES)));

VEC_INLINE ivec vec_load_bits(const void *from) {
    typedef ivec unaligned __attribute__((aligned(1), may_alias));
    return *(const unaligned *)from;
}
VEC_INLINE void vec_store_bits(void *to, ivec v) {
    typedef ivec unaligned __attribute__((aligned(1), may_alias));
    *(unaligned *)to = v;
}

/* The even and the odd bytes of signed weights. */
VEC_INLINE wvec vec_even_weights(ivec bytes) {
    return (wvec)((uwvec)bytes << 8) >> 8;
}
VEC_INLINE wvec vec_odd_weights(ivec bytes) {
    return (wvec)bytes >> 8;
}

VEC_INLINE bvec vec_larger_bytes(bvec a, bvec b) {
#if defined(TSVM_FOR_AVX512)
    return (bvec)_mm512_max_epu8((__m512i)a, (__m512i)b);
#elif defined(TSVM_FOR_AVX2)
    return (bvec)_mm256_max_epu8((__m256i)a, (__m256i)b);
#else
    return (a & (bvec)(a > b)) | (b & ~(bvec)(a > b));
#endif
}
VEC_INLINE wvec vec_larger_words(wvec a, wvec b) {
#if defined(TSVM_FOR_AVX512)
    return (wvec)_mm512_max_epi16((__m512i)a, (__m512i)b);
#elif defined(TSVM_FOR_AVX2)
    return (wvec)_mm256_max_epi16((__m256i)a, (__m256i)b);
#else
    return (a & (a > b)) | (b & ~(a > b));
#endif
}

/* One byte for each lane. */
VEC_INLINE ivec vec_load_bytes(const uint8_t *from) {
#if defined(TSVM_FOR_AVX512)
    return (ivec)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
#elif defined(TSVM_FOR_AVX2)
    return (ivec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
#elif defined(TSVM_FOR_NEON)
    uint32_t four;
    memcpy(&four, from, sizeof four);
    return (ivec)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32(four))));
#else
    typedef uint8_t narrow __attribute__((vector_size(VEC_LANES), aligned(1), may_alias));
    return __builtin_convertvector(*(const narrow *)from, ivec);
#endif
}

VEC_INLINE vec vec_fused_multiply_add(vec a, vec b, vec c) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(TSVM_FOR_AVX2)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(TSVM_FOR_NEON)
    return vfmaq_f32(c, a, b);
#else
    for (int i = 0; i < VEC_LANES; i++)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
#endif
}

/* Signed levels are handled as unsigned ones, which are 128 higher and differ in their top bit. */
typedef struct {
    int32_t flip, zero;
    float scale;
} level_reader;

VEC_INLINE level_reader reader_of(const tsvm_levels *levels, bool is_signed) {
    return (level_reader){is_signed ? 0x80 : 0, levels->zero + (is_signed ? 128 : 0),
                          levels->scale};
}
/* Levels less their zero point. */
VEC_INLINE ivec read_steps(const level_reader *reader, const uint8_t *from) {
    return (vec_load_bytes(from) ^ reader->flip) - reader->zero;
}
VEC_INLINE vec read_values(const level_reader *reader, const uint8_t *from) {
    return vec_from_ints(read_steps(reader, from)) * reader->scale;
}

/* For round(x) + offset, clamped. */
typedef struct {
    float least, most; /* of x */
    int32_t offset, low, flip;
} level_writer;

VEC_INLINE level_writer writer_of(const tsvm_levels *levels, int32_t offset, bool is_signed) {
    int32_t shift = is_signed ? 128 : 0;
    return (level_writer){(float)(levels->low - offset), (float)(levels->high - offset),
                          offset + shift, levels->low + shift, shift};
}

/* The clamped round(x), with no offset. NaN gives the least. */
VEC_INLINE vec round_steps(const level_writer *writer, vec x) {
    const float whole_numbers = 0x1.8p23f;
    x = vec_min(vec_max(x, vec_splat(writer->least)), vec_splat(writer->most));
    return x + whole_numbers - whole_numbers;
}

/* The levels of four vectors, in their order. */
VEC_INLINE bvec write_levels(const level_writer *writer, const vec x[4]) {
#if defined(TSVM_FOR_AVX2)
    /* NaN and what is far too low convert to INT32_MIN, and the packing saturates. */
    __m256i whole[4], offset = _mm256_set1_epi16((int16_t)writer->offset);
    VEC_FOR (int i = 0; i < 4; i++)
        whole[i] = _mm256_cvtps_epi32(vec_min(vec_splat(writer->most), x[i]));
    __m256i bytes =
        _mm256_packus_epi16(_mm256_adds_epi16(_mm256_packs_epi32(whole[0], whole[1]), offset),
                            _mm256_adds_epi16(_mm256_packs_epi32(whole[2], whole[3]), offset));
    bytes = _mm256_max_epu8(bytes, _mm256_set1_epi8((char)writer->low));
    bvec levels = (bvec)vec_permute((vec)bytes, (ivec){0, 4, 1, 5, 2, 6, 3, 7});
#else
    ivec whole[4];
    VEC_FOR (int i = 0; i < 4; i++)
        whole[i] = vec_to_ints(round_steps(writer, x[i])) + writer->offset;
#if defined(TSVM_FOR_NEON)
    bvec levels = vuzp1q_u8((bvec)vuzp1q_u16((uwvec)whole[0], (uwvec)whole[1]),
                            (bvec)vuzp1q_u16((uwvec)whole[2], (uwvec)whole[3]));
#else
    typedef uint8_t narrow __attribute__((vector_size(VEC_LANES)));
    union {
        narrow parts[4];
        bvec all;
    } joined;
    VEC_FOR (int i = 0; i < 4; i++)
        joined.parts[i] = __builtin_convertvector(whole[i], narrow);
    bvec levels = joined.all;
#endif
#endif
    return levels ^ (uint8_t)writer->flip;
}
