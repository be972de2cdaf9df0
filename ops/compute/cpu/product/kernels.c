/* Looks kernels up in kernels.def. */
#include "ops/compute/cpu/product/strip.h"

#define ROW_FOR_ISA(suffix, feature, input, weight, accumulator, out, kernels)                     \
    ROW(input, weight, accumulator, out, kernels##_##suffix, feature)
#define FOR_EACH_ISA(...)                                                                          \
    TSVM_EACH_BUILT_ISA(ROW_FOR_ISA, __VA_ARGS__)                                                  \
    ROW_FOR_ISA(portable, TSVM_ISA_PORTABLE, __VA_ARGS__)

#define ROW(input, weight, accumulator, out, kernels, features)                                    \
    extern const tsvm_product_kernels kernels;
#include "ops/compute/cpu/product/kernels.def"
#undef ROW

static const struct {
    tsvm_product_dtypes dtypes;
    tsvm_isa features;
    const tsvm_product_kernels *kernels;
} rows[] = {
#define ROW(input, weight, accumulator, out, kernels, features)                                    \
    {{TSVM_##input, TSVM_##weight, TSVM_##accumulator, TSVM_##out}, features, &(kernels)},
#include "ops/compute/cpu/product/kernels.def"
};

const tsvm_product_kernels *tsvm_product_kernels_for(tsvm_isa isa, tsvm_product_dtypes dtypes) {
    for (size_t i = 0; i < TSVM_COUNT_OF(rows); i++)
        if (tsvm_same_dtypes(rows[i].dtypes, dtypes) && !(rows[i].features & ~isa))
            return rows[i].kernels;
    return NULL;
}

tsvm_status *tsvm_find_product_kernels(const tsvm_exec *exec, tsvm_product_dtypes dtypes,
                                       const tsvm_product_kernels **out) {
    *out = tsvm_product_kernels_for(exec->settings->isa, dtypes);
    return *out ? NULL : tsvm_no_product_kernel("CPU", dtypes);
}
