/* One element of a formula: tsvm_formula_f32, and the same for f64, i64 and c128. A loop should
 * give them a constant formula, which leaves no switch. */
#pragma once

#include "ops/compute/portable/formulas_complex.h"
#include "ops/compute/portable/special.h"
#include "ops/compute/primitives/formulas.h"

#define TSVM_TEMPLATE "ops/compute/portable/formulas.inc"
#include "ops/compute/portable/for_reals.h"

/* Never traps: a divisor of zero gives zero, and INT64_MIN / -1 wraps. */
TSVM_PORTABLE int64_t tsvm_trunc_divide(int64_t a, int64_t b) {
    return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

TSVM_PORTABLE int64_t tsvm_floor_divide_i64(int64_t a, int64_t b) {
    int64_t quotient = tsvm_trunc_divide(a, b);
    return quotient - (quotient * b != a && (a < 0) != (b < 0));
}

TSVM_PORTABLE int64_t tsvm_power_i64(int64_t base, int64_t exponent) {
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    uint64_t result = 1, square = (uint64_t)base;
    for (; exponent != 0; exponent >>= 1) {
        if (exponent & 1)
            result *= square;
        square *= square;
    }
    return (int64_t)result;
}

TSVM_PORTABLE int64_t tsvm_gcd(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a - b * tsvm_trunc_divide(a, b);
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

TSVM_PORTABLE int64_t tsvm_lcm(int64_t a, int64_t b) {
    int64_t multiple = tsvm_trunc_divide(a, tsvm_gcd(a, b)) * b;
    return multiple < 0 ? -multiple : multiple;
}

TSVM_PORTABLE int64_t tsvm_formula_i64(tsvm_formula formula, int64_t a, int64_t b, int64_t c,
                                       int64_t d) {
    switch (formula) {
#define FORMULA(name, inputs, parameters, rules, of_reals, of_integers)                            \
    case TSVM_MAP_##name:                                                                          \
        return (of_integers);
#include "ops/compute/primitives/formulas.def"
    default:
        return 0;
    }
}
