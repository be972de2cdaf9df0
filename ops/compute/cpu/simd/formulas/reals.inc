/* The kernels of reals.def for one dtype, and the function that finds them. */

static inline real scalar_inverse_erf(real x) {
    return (real)tsvm_erfinv(x);
}
static inline real scalar_normal_quantile(real p) {
    return (real)(-M_SQRT2 * tsvm_erfcinv(2.0 * p));
}
VEC_INLINE rvec normal_quantile(rvec p) {
    rvec gap = 2 * V(min)(p, 1 - p);
    return unless(gap < THINNEST_TAIL, scalar_normal_quantile, p,
                  (real)M_SQRT2 * inverse_erf(2 * p - 1, gap));
}

#define COMMON(name, count, result) DEFINE_FORMULA_KERNEL(kernel_##name, rvec, count, result)
#if VEC_IS_FALLBACK
#define RARE(name, count, result)
#else
#define RARE COMMON
#endif
#include "ops/compute/cpu/simd/formulas/reals.def"

static tsvm_formula_kernel *find_real_kernel(tsvm_formula formula) {
    switch (formula) {
#define COMMON(name, count, result)                                                                \
    case TSVM_MAP_##name:                                                                          \
        return kernel_##name;
#if VEC_IS_FALLBACK
#define RARE(name, count, result)
#else
#define RARE COMMON
#endif
#include "ops/compute/cpu/simd/formulas/reals.def"
    default:
        return NULL;
    }
}
