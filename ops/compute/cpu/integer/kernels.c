/* Looks kernels up in kernels.def. */
#include "ops/compute/cpu/integer/kernels.h"

#define ROW(kernels, features) extern const tsvm_integer_kernels kernels;
#include "ops/compute/cpu/integer/kernels.def"
#undef ROW

static const struct {
    const tsvm_integer_kernels *kernels;
    tsvm_isa features;
} rows[] = {
#define ROW(kernels, features) {&(kernels), features},
#include "ops/compute/cpu/integer/kernels.def"
};

const tsvm_integer_kernels *tsvm_integer_kernels_for(tsvm_isa isa) {
    size_t i = 0;
    while (rows[i].features & ~isa)
        i++;
    return rows[i].kernels;
}
