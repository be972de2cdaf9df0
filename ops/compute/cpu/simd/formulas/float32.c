/* The vector forms of formulas over float32 and complex64. */
#include "ops/compute/cpu/simd/formulas/kernel.h"
#include "ops/compute/cpu/simd/formulas/special.h"
#include "ops/compute/cpu/simd/vector_math.h"
#include "ops/compute/cpu/simd/vector_math_f64.h"
#include "ops/compute/portable/special.h"

typedef float real;
typedef vec rvec;
typedef ivec rmask;
#define V(name) vec_##name
#define MATH(name) name##f
#define PER_DTYPE(of_float32, of_float64) of_float32
#include "ops/compute/cpu/simd/formulas/functions.inc"

/* 2^(y (n + log2(m))), to 1e-9, so that a result that float32 can hold comes out exactly. */
VEC_INLINE dvec wide_power(dvec m, dvec n, dvec y) {
    dvec s = (m - 1) / (m + 1);
    dvec logarithm =
        n + s * DVEC_POLYNOMIAL(s * s, 0.3407329932424559, 0.41167268734376855, 0.5770835830070087,
                                0.9617966733682309, 2.885390081790048);
    dvec t = dvec_clamp(y * logarithm, -200, 200), whole = t + DVEC_ROUNDER;
    dvec r = t - (whole - DVEC_ROUNDER);
    return dvec_power_of_two(whole) * DVEC_POLYNOMIAL(r, 1.5297323760701075e-05,
                                                      0.0001546144469856913, 0.001333350238616277,
                                                      0.009618056678524637, 0.055504108839096185,
                                                      0.24022650922288757, 0.6931471805599453, 1);
}

VEC_SHARED vec power(vec x, vec y) {
    vec size = vec_abs(x);
    ivec exponent = ((ivec)size - 0x3f3504f3) >> 23;
    vec m = (vec)((uvec)size - ((uvec)exponent << 23)), n = vec_from_ints(exponent);
    dvec halves[2];
    VEC_FOR (int i = 0; i < 2; i++)
        halves[i] =
            wide_power(dvec_from_floats(m, i), dvec_from_floats(n, i), dvec_from_floats(y, i));
    vec result = vec_from_doubles(halves[0], halves[1]);
    ivec is_usual = (x >= SMALLEST_NORMAL) & (x < INFINITY) & (vec_abs(y) < INFINITY);
    if (!vec_any(~is_usual))
        return result;
    ivec is_whole = rounded(y) == y, is_odd = is_whole & (rounded(y / 2) * 2 != y);
    ivec vanishes = (x == 0) & (y > 0);
    result = (vec)(((ivec)result & ~vanishes) | ((ivec)x & is_odd & INT32_MIN));
    is_usual |= is_whole & (size >= SMALLEST_NORMAL) & (size < INFINITY) & (vec_abs(y) < INFINITY);
    return unless_two(~(is_usual | vanishes), powf, x, y, result);
}

VEC_SHARED vec vec_erfc(vec x) {
    vec size = vec_min(vec_splat(10.1f), vec_abs(x)), inverse = 1 / (size + 2);
    vec scaled = inverse * VEC_POLYNOMIAL((size - 2) * inverse, 6.37217892e-05f, 3.85452023e-05f,
                                          -0.000587997381f, -0.000822651391f, 0.00306168857f,
                                          0.00647225186f, -0.0215057147f, -0.0364412499f,
                                          0.279471774f, -0.687160719f, 1.02158271f);
    /* The second factor makes up for the rounding of the square. */
    vec square = size * size;
    vec tail = (scaled + scaled * less_product(square, size, size)) * vec_exp(-square);
    return vec_select(x < 0, 2 - tail, tail);
}

VEC_SHARED vec inverse_erf(vec x, vec gap) {
    return rough_inverse_erf(x, gap);
}

static inline float scalar_digamma(float x) {
    return (float)tsvm_digamma(x);
}
static inline float scalar_log_gamma(float x) {
    return (float)tsvm_log_gamma(x);
}
#define THROUGH_DOUBLES(function, scalar, x)                                                       \
    unless(~(((x) > 0) & ((x) < 1e25f)), scalar, x,                                                \
           vec_from_doubles(function(dvec_from_floats(x, false)),                                  \
                            function(dvec_from_floats(x, true))))

VEC_SHARED vec digamma(vec x) {
    return THROUGH_DOUBLES(dvec_digamma, scalar_digamma, x);
}
DEFINE_FORMULA_KERNEL(kernel_LGAMMA, vec, 1, THROUGH_DOUBLES(dvec_log_gamma, scalar_log_gamma, a))

#include "ops/compute/cpu/simd/formulas/reals.inc"
/* This one builds on those. */
#include "ops/compute/cpu/simd/formulas/complex.inc"

static tsvm_formula_kernel *find(tsvm_dtype dtype, tsvm_formula formula) {
    if (dtype == TSVM_COMPLEX64)
        return VEC_IS_FALLBACK ? NULL : find_complex_kernel(formula);
    return formula == TSVM_MAP_LGAMMA && !VEC_IS_FALLBACK ? kernel_LGAMMA
                                                          : find_real_kernel(formula);
}

const tsvm_formula_kernels TSVM_SIMD(tsvm_float32_formulas) = {find};
