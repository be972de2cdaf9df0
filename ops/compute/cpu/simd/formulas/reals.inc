/* The kernels of reals.def for one dtype, and the function that finds them. */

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
