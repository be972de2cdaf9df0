/* One vector register, for the files of ops/compute/cpu/simd/.
 *
 * The types are the compiler's own vectors: arithmetic, shifts and comparisons are plain operators,
 * a scalar operand is spread over the lanes, v[i] is a lane, and a * b + c fuses where the
 * processor can. A comparison gives a mask, which is all ones in each lane where it holds. A cast
 * between vector types keeps the bits. No load or store needs alignment. */
#pragma once

#include "vm/base/portable.h"

#if defined(TSVM_FOR_AVX512) || defined(TSVM_FOR_AVX2)
#include <immintrin.h>
#elif defined(TSVM_FOR_NEON)
#include <arm_neon.h>
#endif

#if defined(TSVM_FOR_AVX512) || defined(TSVM_FOR_WIDE)
#define VEC_LANES 16
#define VEC_EACH_LANE(f, x)                                                                        \
    f(x, 0), f(x, 1), f(x, 2), f(x, 3), f(x, 4), f(x, 5), f(x, 6), f(x, 7), f(x, 8), f(x, 9),      \
        f(x, 10), f(x, 11), f(x, 12), f(x, 13), f(x, 14), f(x, 15)
#elif defined(TSVM_FOR_AVX2)
#define VEC_LANES 8
#define VEC_EACH_LANE(f, x) f(x, 0), f(x, 1), f(x, 2), f(x, 3), f(x, 4), f(x, 5), f(x, 6), f(x, 7)
#else
#define VEC_LANES 4
#define VEC_EACH_LANE(f, x) f(x, 0), f(x, 1), f(x, 2), f(x, 3)
#endif
#define DVEC_LANES (VEC_LANES / 2)

typedef float vec __attribute__((vector_size(4 * VEC_LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * VEC_LANES))); /* also a mask */
typedef uint32_t uvec __attribute__((vector_size(4 * VEC_LANES)));
typedef double dvec __attribute__((vector_size(4 * VEC_LANES)));

#define VEC_INLINE static inline __attribute__((always_inline))
/* VEC_FOR is a `for` with a constant count, unrolled so that the arrays it indexes stay in
 * registers. */
#ifdef __clang__
#define VEC_UNROLL _Pragma("unroll")
#else
#define VEC_UNROLL _Pragma("GCC unroll 32")
#endif
#define VEC_FOR(...) VEC_UNROLL for (__VA_ARGS__)

/* Lane i of the result is lane pick(x, i) of `a` and `b` laid end to end. */
#ifdef __clang__
#define VEC_SHUFFLE(a, b, pick, x) __builtin_shufflevector(a, b, VEC_EACH_LANE(pick, x))
#else
#define VEC_SHUFFLE(a, b, pick, x) __builtin_shuffle(a, b, (ivec){VEC_EACH_LANE(pick, x)})
#endif
#define VEC_PICK_SAME(x, i) (x)
#define VEC_PICK_OWN(x, i) (i)
#define VEC_PICK_PARTNER(x, i) ((i) ^ (x))
#define VEC_PICK_ALTERNATE(x, i) (2 * (i) + (x))
#define VEC_PICK_ZIP(x, i) ((x) + (i) / 2 + (i) % 2 * VEC_LANES)
#define VEC_PICK_ZIP_QUAD(x, i) ((x) + (i) / 4 * 4 + (i) % 4 / 2 + (i) % 2 * VEC_LANES)
#define VEC_PICK_LOW_BLOCK(x, i) ((i) & (x) ? (i) - (x) + VEC_LANES : (i))
#define VEC_PICK_HIGH_BLOCK(x, i) ((i) & (x) ? (i) + VEC_LANES : (i) + (x))

VEC_INLINE vec vec_zero(void) {
    return (vec){0};
}
VEC_INLINE vec vec_splat(float x) {
    return (vec){VEC_EACH_LANE(VEC_PICK_SAME, x)};
}
/* 0, 1, 2 and so on. */
VEC_INLINE ivec vec_lane_numbers(void) {
    return (ivec){VEC_EACH_LANE(VEC_PICK_OWN, 0)};
}
/* A mask of the first `count` lanes. */
VEC_INLINE ivec vec_first_lanes(int64_t count) {
    return vec_lane_numbers() < (int32_t)count;
}

VEC_INLINE vec vec_select(ivec mask, vec yes, vec no) {
#ifdef TSVM_FOR_AVX2
    return _mm256_blendv_ps(no, yes, (vec)mask);
#else
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
#endif
}

VEC_INLINE bool vec_any(ivec mask) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_movepi32_mask((__m512i)mask) != 0;
#elif defined(TSVM_FOR_AVX2)
    return _mm256_movemask_ps((vec)mask) != 0;
#else
    int32_t any = 0;
    for (int i = 0; i < VEC_LANES; i++)
        any |= mask[i];
    return any != 0;
#endif
}

typedef vec unaligned_vec __attribute__((aligned(4), may_alias));
typedef dvec unaligned_dvec __attribute__((aligned(8), may_alias));

VEC_INLINE vec vec_load(const float *from) {
    return *(const unaligned_vec *)from;
}
VEC_INLINE void vec_store(float *to, vec v) {
    *(unaligned_vec *)to = v;
}

VEC_INLINE uvec vec_load_uint16(const uint16_t *from) {
#if defined(TSVM_FOR_AVX512)
    return (uvec)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
#elif defined(TSVM_FOR_AVX2)
    return (uvec)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
#else
    typedef uint16_t narrow __attribute__((vector_size(2 * VEC_LANES), aligned(2), may_alias));
    return __builtin_convertvector(*(const narrow *)from, uvec);
#endif
}

/* These touch only the first `count` floats, from 0 to VEC_LANES. Other lanes load as 0. */
VEC_INLINE vec vec_load_part(const float *from, int64_t count) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(TSVM_FOR_AVX2)
    return _mm256_maskload_ps(from, (__m256i)vec_first_lanes(count));
#else
    vec v = {0};
    memcpy(&v, from, (size_t)count * sizeof(float));
    return v;
#endif
}
VEC_INLINE void vec_store_part(float *to, vec v, int64_t count) {
#if defined(TSVM_FOR_AVX512)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), v);
#elif defined(TSVM_FOR_AVX2)
    /* A masked store takes some 40 micro-operations on AMD's processors. */
    if (count & 8) {
        vec_store(to, v);
        return;
    }
    __m128 rest = _mm256_castps256_ps128(v);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(v, 1);
        to += 4;
    }
    if (count & 2) {
        memcpy(to, &rest, 2 * sizeof(float));
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (count & 1)
        *to = rest[0];
#else
    memcpy(to, &v, (size_t)count * sizeof(float));
#endif
}

/* For a row that has `left` floats to go, which may be more than a vector. */
VEC_INLINE vec vec_load_up_to(const float *from, int64_t left) {
    return __builtin_expect(left >= VEC_LANES, 1) ? vec_load(from) : vec_load_part(from, left);
}
VEC_INLINE void vec_store_up_to(float *to, vec v, int64_t left) {
    if (__builtin_expect(left >= VEC_LANES, 1))
        vec_store(to, v);
    else
        vec_store_part(to, v, left);
}

/* a > b ? a : b and a < b ? a : b. So a NaN in `b` comes through, and one in `a` does not. */
VEC_INLINE vec vec_max(vec a, vec b) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_max_ps(a, b);
#elif defined(TSVM_FOR_AVX2)
    return _mm256_max_ps(a, b);
#else
    return vec_select(a > b, a, b);
#endif
}
VEC_INLINE vec vec_min(vec a, vec b) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_min_ps(a, b);
#elif defined(TSVM_FOR_AVX2)
    return _mm256_min_ps(a, b);
#else
    return vec_select(a < b, a, b);
#endif
}

VEC_INLINE ivec vec_is_nan(vec x) {
    return x != x; /* NOLINT(misc-redundant-expression) */
}
/* As torch.maximum and torch.minimum: a NaN on either side comes through. */
VEC_INLINE vec vec_maximum(vec a, vec b) {
    return (vec)((ivec)vec_max(a, b) | vec_is_nan(a));
}
VEC_INLINE vec vec_minimum(vec a, vec b) {
    return (vec)((ivec)vec_min(a, b) | vec_is_nan(a));
}
/* NaN stays NaN. */
VEC_INLINE vec vec_clamp(vec x, float low, float high) {
    return vec_min(vec_splat(high), vec_max(vec_splat(low), x));
}

VEC_INLINE vec vec_abs(vec x) {
    return (vec)((ivec)x & INT32_MAX);
}
VEC_INLINE vec vec_copy_sign(vec magnitude, vec sign) {
    return (vec)((ivec)vec_abs(magnitude) | ((ivec)sign & INT32_MIN));
}
VEC_INLINE vec vec_sqrt(vec x) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_sqrt_ps(x);
#elif defined(TSVM_FOR_AVX2)
    return _mm256_sqrt_ps(x);
#elif defined(TSVM_FOR_NEON)
    return vsqrtq_f32(x);
#else
    for (int i = 0; i < VEC_LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
#endif
}

VEC_INLINE vec vec_from_ints(ivec x) {
    return __builtin_convertvector(x, vec);
}
/* Truncates; each lane must be in range. */
VEC_INLINE ivec vec_to_ints(vec x) {
    return __builtin_convertvector(x, ivec);
}

VEC_INLINE vec vec_add(vec a, vec b) {
    return a + b;
}
#define VEC_FOLD_STEP(combine, v, distance)                                                        \
    if (VEC_LANES > (distance))                                                                    \
    (v) = combine(v, VEC_SHUFFLE(v, v, VEC_PICK_PARTNER, (distance) % VEC_LANES))
#define VEC_DEFINE_FOLD(name, combine)                                                             \
    VEC_INLINE float name(vec v) {                                                                 \
        VEC_FOLD_STEP(combine, v, 8);                                                              \
        VEC_FOLD_STEP(combine, v, 4);                                                              \
        VEC_FOLD_STEP(combine, v, 2);                                                              \
        VEC_FOLD_STEP(combine, v, 1);                                                              \
        return v[0];                                                                               \
    }
/* Over all lanes. Any NaN comes through. */
VEC_DEFINE_FOLD(vec_sum, vec_add)
VEC_DEFINE_FOLD(vec_largest, vec_maximum)
VEC_DEFINE_FOLD(vec_smallest, vec_minimum)

/* Lane i of the result is v[lanes[i]]. */
VEC_INLINE vec vec_permute(vec v, ivec lanes) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_permutexvar_ps((__m512i)lanes, v);
#elif defined(TSVM_FOR_AVX2)
    return _mm256_permutevar8x32_ps(v, (__m256i)lanes);
#elif defined(TSVM_FOR_NEON)
    return (vec)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)(lanes * 0x04040404 + 0x03020100));
#else
    vec moved = v;
    for (int i = 0; i < VEC_LANES; i++)
        moved[i] = v[lanes[i]];
    return moved;
#endif
}
/* Every other float of `a` and then of `b`. */
VEC_INLINE vec vec_evens(vec a, vec b) {
    return VEC_SHUFFLE(a, b, VEC_PICK_ALTERNATE, 0);
}
VEC_INLINE vec vec_odds(vec a, vec b) {
    return VEC_SHUFFLE(a, b, VEC_PICK_ALTERNATE, 1);
}
/* a[0], b[0], a[1], b[1] and so on: the first and the second half of that. */
VEC_INLINE vec vec_zip_low(vec a, vec b) {
    return VEC_SHUFFLE(a, b, VEC_PICK_ZIP, 0);
}
VEC_INLINE vec vec_zip_high(vec a, vec b) {
    return VEC_SHUFFLE(a, b, VEC_PICK_ZIP, VEC_LANES / 2);
}

#define VEC_TRANSPOSE_STEP(rows, distance, low, low_x, high, high_x)                               \
    VEC_FOR (int i = 0; i < VEC_LANES; i++) {                                                      \
        if (i & (distance))                                                                        \
            continue;                                                                              \
        vec a = (rows)[i], b = (rows)[i + (distance)];                                             \
        (rows)[i] = VEC_SHUFFLE(a, b, low, low_x);                                                 \
        (rows)[i + (distance)] = VEC_SHUFFLE(a, b, high, high_x);                                  \
    }
/* Transposes a square in place: first within each 4x4 block, and then the blocks. */
VEC_INLINE void vec_transpose(vec rows[VEC_LANES]) {
    VEC_TRANSPOSE_STEP(rows, 2, VEC_PICK_ZIP_QUAD, 0, VEC_PICK_ZIP_QUAD, 2)
    VEC_TRANSPOSE_STEP(rows, 1, VEC_PICK_ZIP_QUAD, 0, VEC_PICK_ZIP_QUAD, 2)
#if VEC_LANES > 4
    VEC_TRANSPOSE_STEP(rows, 4, VEC_PICK_LOW_BLOCK, 4, VEC_PICK_HIGH_BLOCK, 4)
#endif
#if VEC_LANES > 8
    VEC_TRANSPOSE_STEP(rows, 8, VEC_PICK_LOW_BLOCK, 8, VEC_PICK_HIGH_BLOCK, 8)
#endif
}

VEC_INLINE dvec dvec_splat(double x) {
    return x - (dvec){0};
}
VEC_INLINE dvec dvec_load(const double *from) {
    return *(const unaligned_dvec *)from;
}
VEC_INLINE void dvec_store(double *to, dvec v) {
    *(unaligned_dvec *)to = v;
}
/* For `left` doubles to go, as for floats. */
VEC_INLINE dvec dvec_load_up_to(const double *from, int64_t left) {
    return (dvec)vec_load_up_to((const float *)from, 2 * left);
}
VEC_INLINE void dvec_store_up_to(double *to, dvec v, int64_t left) {
    vec_store_up_to((float *)to, (vec)v, 2 * left);
}
VEC_INLINE double dvec_sum(dvec v) {
    double sum = 0;
    for (int i = 0; i < DVEC_LANES; i++)
        sum += v[i];
    return sum;
}
