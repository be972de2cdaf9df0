/* The formulas for one `real` type, and their helpers. */

/* These three let a NaN through. */
TSVM_PORTABLE real REAL(tsvm_maximum)(real a, real b) {
    return a > b || isnan(a) ? a : b;
}
TSVM_PORTABLE real REAL(tsvm_minimum)(real a, real b) {
    return a < b || isnan(a) ? a : b;
}
TSVM_PORTABLE real REAL(tsvm_clamp)(real x, real low, real high) {
    return REAL(tsvm_minimum)(REAL(tsvm_maximum)(x, low), high);
}

/* As Python's % and //. */
TSVM_PORTABLE real REAL(tsvm_remainder)(real a, real b) {
    real rest = MATH(fmod)(a, b);
    return rest != 0 && (b < 0) != (rest < 0) ? rest + b : rest;
}
TSVM_PORTABLE real REAL(tsvm_floor_divide)(real a, real b) {
    if (b == 0)
        return a / b;
    real rest = MATH(fmod)(a, b);
    real quotient = (a - rest) / b - (rest != 0 && (b < 0) != (rest < 0));
    return quotient == 0 ? MATH(copysign)((real)0, a / b) : MATH(rint)(quotient);
}

TSVM_PORTABLE int REAL(tsvm_exponent)(real x) {
    int exponent = 0;
    if (isfinite(x))
        (void)MATH(frexp)(x, &exponent);
    return exponent;
}

TSVM_PORTABLE bool REAL(tsvm_is_close)(real a, real b, real relative, real absolute) {
    real distance = MATH(fabs)(a - b);
    return a == b || (isfinite(distance) && distance <= absolute + MATH(fabs)(relative * b));
}

/* In the base whose natural logarithm is `log_base`. */
TSVM_PORTABLE real REAL(tsvm_log_add_exp)(real a, real b, real log_base) {
    if (isinf(a) && a == b)
        return a;
    return REAL(tsvm_maximum)(a, b) +
           MATH(log1p)(MATH(exp)(-MATH(fabs)(a - b) * log_base)) / log_base;
}

TSVM_PORTABLE real REAL(tsvm_logistic)(real x) {
    return 1 / (1 + MATH(exp)(-x));
}

/* A negative margin leaves x as it is. */
TSVM_PORTABLE real REAL(tsvm_logit)(real x, real margin) {
    if (margin >= 0)
        x = x < margin ? margin : x > 1 - margin ? 1 - margin : x;
    return MATH(log)(x / (1 - x));
}

TSVM_PORTABLE real REAL(tsvm_formula)(tsvm_formula formula, real a, real b, real c, real d) {
    switch (formula) {
#define FORMULA(name, inputs, parameters, rules, of_reals, of_integers)                            \
    case TSVM_MAP_##name:                                                                          \
        return (real)(of_reals);
#include "ops/compute/primitives/formulas.def"
    default:
        return 0;
    }
}
