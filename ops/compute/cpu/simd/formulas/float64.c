/* The vector forms of formulas over float64 and complex128. */
#include "ops/compute/cpu/simd/formulas/kernel.h"
#include "ops/compute/cpu/simd/formulas/special.h"
#include "ops/compute/cpu/simd/vector_math_f64.h"
#include "ops/compute/portable/special.h"

typedef double real;
typedef dvec rvec;
typedef lvec rmask;
#define V(name) dvec_##name
#define MATH(name) name
#define PER_DTYPE(of_float32, of_float64) of_float64
#include "ops/compute/cpu/simd/formulas/functions.inc"

/* Small whole exponents, as potentials and cutoffs have them, by squaring. */
VEC_SHARED dvec power(dvec x, dvec y) {
    enum { BITS = 4 };
    dvec size = dvec_abs(y), biased = size + WHOLE_FROM, result = dvec_splat(1), square = x;
    VEC_FOR (int bit = 0; bit < BITS; bit++) {
        result = dvec_select(((lvec)biased & 1 << bit) == 0, result, result * square);
        square *= square;
    }
    lvec is_normal = (dvec_abs(result) >= SMALLEST_NORMAL) & (dvec_abs(result) < INFINITY);
    lvec is_usual = (biased - WHOLE_FROM == size) & (size < 1 << BITS) & (is_normal | (x == 0));
    return unless_two(~is_usual, pow, x, y, dvec_select(y < 0, 1 / result, result));
}

/* One step of Halley's method triples the digits. */
VEC_SHARED dvec inverse_erf(dvec x, dvec gap) {
    dvec size = dvec_abs(x), y = rough_inverse_erf(size, gap);
    dvec excess = dvec_erf(y) - size;
    if (dvec_any(size > 0.5))
        excess = dvec_select(size > 0.5, gap - dvec_erfc(y), excess);
    dvec newton = excess * dvec_exp(y * y) / M_2_SQRTPI;
    return dvec_copy_sign(y - newton / (1 + y * newton), x);
}

VEC_SHARED dvec digamma(dvec x) {
    return unless(~((x > 0) & (x < 1e25)), tsvm_digamma, x, dvec_digamma(x));
}

#include "ops/compute/cpu/simd/formulas/reals.inc"
/* This one builds on those. */
#include "ops/compute/cpu/simd/formulas/complex.inc"

static tsvm_formula_kernel *find(tsvm_dtype dtype, tsvm_formula formula) {
    if (dtype == TSVM_COMPLEX128)
        return VEC_IS_FALLBACK ? NULL : find_complex_kernel(formula);
    return VEC_IS_FALLBACK ? NULL : find_real_kernel(formula);
}

const tsvm_formula_kernels TSVM_SIMD(tsvm_float64_formulas) = {find};
