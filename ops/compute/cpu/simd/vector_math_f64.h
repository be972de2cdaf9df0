/* Transcendental functions of float64 vectors, with the conventions of vector_math.h. The long ones
 * are not inlined: a call costs little beside them, and many formulas share them. */
#pragma once

#include "ops/compute/cpu/simd/vector.h"

#define VEC_SHARED static __attribute__((noinline, unused))

typedef int64_t lvec __attribute__((vector_size(4 * VEC_LANES))); /* also a mask of doubles */
typedef uint64_t ulvec __attribute__((vector_size(4 * VEC_LANES)));

VEC_INLINE dvec dvec_select(lvec mask, dvec yes, dvec no) {
    return (dvec)vec_select((ivec)mask, (vec)yes, (vec)no);
}
VEC_INLINE bool dvec_any(lvec mask) {
    return vec_any((ivec)mask);
}
VEC_INLINE dvec dvec_max(dvec a, dvec b) {
#ifdef TSVM_FOR_AVX2
    return _mm256_max_pd(a, b);
#else
    return dvec_select(a > b, a, b);
#endif
}
VEC_INLINE dvec dvec_min(dvec a, dvec b) {
#ifdef TSVM_FOR_AVX2
    return _mm256_min_pd(a, b);
#else
    return dvec_select(a < b, a, b);
#endif
}
VEC_INLINE lvec dvec_is_nan(dvec x) {
    return x != x; /* NOLINT(misc-redundant-expression) */
}
VEC_INLINE dvec dvec_maximum(dvec a, dvec b) {
    return (dvec)((lvec)dvec_max(a, b) | dvec_is_nan(a));
}
VEC_INLINE dvec dvec_minimum(dvec a, dvec b) {
    return (dvec)((lvec)dvec_min(a, b) | dvec_is_nan(a));
}
VEC_INLINE dvec dvec_clamp(dvec x, double low, double high) {
    return dvec_min(dvec_splat(high), dvec_max(dvec_splat(low), x));
}
VEC_INLINE dvec dvec_abs(dvec x) {
    return (dvec)((lvec)x & INT64_MAX);
}
VEC_INLINE dvec dvec_copy_sign(dvec magnitude, dvec sign) {
    return (dvec)((lvec)dvec_abs(magnitude) | ((lvec)sign & INT64_MIN));
}
VEC_INLINE dvec dvec_sqrt(dvec x) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_sqrt_pd(x);
#elif defined(TSVM_FOR_AVX2)
    return _mm256_sqrt_pd(x);
#else
    for (int i = 0; i < DVEC_LANES; i++)
        x[i] = sqrt(x[i]);
    return x;
#endif
}

/* The first or the second half of a vector of floats, and two halves back again. */
VEC_INLINE dvec dvec_from_floats(vec x, bool second) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_cvtps_pd(second ? _mm512_extractf32x8_ps(x, 1) : _mm512_castps512_ps256(x));
#elif defined(TSVM_FOR_AVX2)
    return _mm256_cvtps_pd(second ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
#else
    dvec wide = {0};
    for (int i = 0; i < DVEC_LANES; i++)
        wide[i] = x[second * DVEC_LANES + i];
    return wide;
#endif
}
VEC_INLINE vec vec_from_doubles(dvec first, dvec second) {
#if defined(TSVM_FOR_AVX512)
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(first)),
                              _mm512_cvtpd_ps(second), 1);
#elif defined(TSVM_FOR_AVX2)
    return _mm256_set_m128(_mm256_cvtpd_ps(second), _mm256_cvtpd_ps(first));
#else
    vec narrow = {0};
    for (int i = 0; i < VEC_LANES; i++)
        narrow[i] = (float)(i < DVEC_LANES ? first[i] : second[i - DVEC_LANES]);
    return narrow;
#endif
}

/* Even and odd powers make two chains, which halves the latency. */
VEC_INLINE dvec dvec_horner(dvec x, const double *coefficients, int count) {
    dvec square = x * x, sums[2] = {dvec_splat(coefficients[0]), dvec_splat(coefficients[1])};
    VEC_FOR (int i = 2; i < count; i++)
        sums[i % 2] = sums[i % 2] * square + coefficients[i];
    return sums[count % 2] * x + sums[1 - count % 2];
}
#define DVEC_POLYNOMIAL(x, ...)                                                                    \
    dvec_horner(x, (const double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

/* Adding this rounds to a whole number n, and leaves n + 1023 in the low bits. */
#define DVEC_ROUNDER (0x1.8p52 + 1023)
/* The first part of log(2) has 32 bits, so its products with exponents are exact. */
#define DVEC_LN2_HIGH 0x1.62e42ffp-1
#define DVEC_LN2_LOW (-0x1.718432a1b0e26p-35)

VEC_INLINE dvec dvec_power_of_two(dvec rounded) {
    return (dvec)((ulvec)rounded << 52);
}

/* Gives p, and n + DVEC_ROUNDER, such that exp(x) = 2^n (1 + p). */
VEC_INLINE dvec dvec_exp_parts(dvec x, dvec *rounded) {
    *rounded = x * M_LOG2E + DVEC_ROUNDER;
    dvec n = *rounded - DVEC_ROUNDER, r = x - n * DVEC_LN2_HIGH - n * DVEC_LN2_LOW;
    return r + r * r *
                   DVEC_POLYNOMIAL(r, 2.09147553258932e-09, 2.5105312729622103e-08,
                                   2.755727347871858e-07, 2.755725517000089e-06,
                                   2.480158732567746e-05, 0.0001984126987500228,
                                   0.0013888888888883711, 0.008333333333326084, 0.04166666666666667,
                                   0.1666666666666667, 0.5);
}

/* y 2^n. In two factors, 2^n reaches the subnormal numbers and the largest ones. */
VEC_INLINE dvec dvec_scaled(dvec y, dvec n) {
    dvec half = n * 0.5 + DVEC_ROUNDER;
    return y * dvec_power_of_two(half) *
           dvec_power_of_two(n - (half - DVEC_ROUNDER) + DVEC_ROUNDER);
}

VEC_SHARED dvec dvec_exp(dvec x) {
    dvec rounded, p = dvec_exp_parts(dvec_clamp(x, -746, 710), &rounded);
    return dvec_scaled(p + 1, rounded - DVEC_ROUNDER);
}

VEC_SHARED dvec dvec_expm1(dvec x) {
    dvec rounded, p = dvec_exp_parts(dvec_clamp(x, -40, 709.9), &rounded);
    dvec half_scale = dvec_power_of_two(rounded - 1);
    return dvec_select(dvec_abs(x) < 0x1p-54, x, (half_scale * p + (half_scale - 0.5)) * 2);
}

VEC_SHARED dvec dvec_log(dvec x) {
    const uint64_t one = 0x3ff0000000000000, root_of_half = 0x3fe6a09e667f3bcd;
    lvec subnormal = x < 0x1p-1022;
    /* x = 2^n (1 + f), with 1 + f between the roots of 1/2 and 2. */
    ulvec bits = (ulvec)dvec_select(subnormal, x * 0x1p52, x) + (one - root_of_half);
    dvec f = (dvec)((bits & 0xfffffffffffff) + root_of_half) - 1;
    dvec n = (dvec)(bits >> 52 | (ulvec)dvec_splat(0x1.8p52)) -
             dvec_select(subnormal, dvec_splat(DVEC_ROUNDER + 52), dvec_splat(DVEC_ROUNDER));
    /* log(1 + f) = 2 atanh(s), and 2 s = f - s f. */
    dvec s = f / (2 + f), z = s * s;
    dvec p = z * DVEC_POLYNOMIAL(z, 0.14617807153417325, 0.15331611722055008, 0.1818289243253687,
                                 0.22222211089379496, 0.28571428626253836, 0.3999999999989889,
                                 0.666666666666667);
    dvec y = f + (s * (p - f) + n * DVEC_LN2_LOW) + n * DVEC_LN2_HIGH;
    y = dvec_select(x == 0, dvec_splat(-INFINITY), dvec_select(x < INFINITY, y, x));
    return dvec_select(x < 0, dvec_splat(NAN), y);
}

VEC_SHARED dvec dvec_tanh(dvec x) {
    dvec rounded, p = dvec_exp_parts(dvec_min(dvec_splat(20), dvec_abs(x)) * 2, &rounded);
    dvec scale = dvec_power_of_two(rounded), grown = scale * p + (scale - 1);
    return dvec_copy_sign(grown / (grown + 2), x);
}

VEC_SHARED dvec dvec_erfc(dvec x) {
    dvec size = dvec_min(dvec_splat(27.3), dvec_abs(x)), inverse = 1 / (size + 4);
    dvec scaled = DVEC_POLYNOMIAL(
        (size - 4) * inverse, -3.29352948186403e-09, -1.511416736792333e-08, 1.0239305427585203e-08,
        1.2783129390278686e-07, -8.629365949188262e-08, -8.525842337339482e-07,
        1.4309369258020254e-06, 4.699378095850966e-06, -1.8863385851451652e-05,
        -3.637365139750899e-06, 0.0001768133731608198, -0.0004550520984414161,
        -0.0002809589361614694, 0.006112055561520028, -0.026370053335792152, 0.07638151491798655,
        -0.17401093724002412, 0.33085158787760494, -0.5408538313132373, 0.7732087022652445,
        -0.976548729080882, 1.095995661000491);
    /* The square of the leading bits is exact, and the rest of the square is small. */
    dvec leading = size + 0x1p31 - 0x1p31, rest = (leading - size) * (leading + size);
    scaled *= inverse;
    scaled += scaled * rest * (1 + rest * (0.5 + rest * (1. / 6)));
    dvec tail = scaled * dvec_exp(-leading * leading);
    return dvec_select(x < 0, 2 - tail, tail);
}

VEC_SHARED dvec dvec_erf(dvec x) {
    dvec size = dvec_abs(x);
    dvec y = size + size * DVEC_POLYNOMIAL(x * x, -7.795898827002142e-10, 1.3720064546777686e-08,
                                           -1.6208483801871705e-07, 1.6447424703317362e-06,
                                           -1.492473690741966e-05, 0.00012055294904839707,
                                           -0.0008548325975389692, 0.0052239776071164225,
                                           -0.02686617064323777, 0.11283791670945006,
                                           -0.37612638903183543, 0.12837916709551256);
    if (dvec_any(size >= 1))
        y = dvec_select(size >= 1, 1 - dvec_erfc(size), y);
    return dvec_copy_sign(y, x);
}

VEC_INLINE dvec dvec_gated(dvec x, dvec gate) {
    return x / (1 + dvec_exp(-gate));
}
VEC_INLINE dvec dvec_gelu(dvec x) {
    return x * 0.5 * dvec_erfc(x * -M_SQRT1_2);
}
VEC_INLINE dvec dvec_gelu_tanh(dvec x) {
    return dvec_gated(x, x * (x * x * 0.044715 + 1) * (M_2_SQRTPI * M_SQRT2));
}
