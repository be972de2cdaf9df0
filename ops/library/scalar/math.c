/* Python's math and cmath modules. */
#include "ops/library/scalar/numbers.h"

static double degrees(double x) {
    return x * (180 / M_PI);
}

static double radians(double x) {
    return x * (M_PI / 180);
}

static double complex complex_log10(double complex z) {
    return clog(z) / M_LN10;
}

static double log_gamma(double x) {
    int sign; /* lgamma itself writes a global */
    return lgamma_r(x, &sign);
}

/*  name   on floats   on complex numbers */
#define FUNCTIONS(X)                                                                               \
    X(acos, acos, cacos)                                                                           \
    X(acosh, acosh, cacosh)                                                                        \
    X(asin, asin, casin)                                                                           \
    X(asinh, asinh, casinh)                                                                        \
    X(atan, atan, catan)                                                                           \
    X(atanh, atanh, catanh)                                                                        \
    X(cos, cos, ccos)                                                                              \
    X(cosh, cosh, ccosh)                                                                           \
    X(sin, sin, csin)                                                                              \
    X(sinh, sinh, csinh)                                                                           \
    X(tan, tan, ctan)                                                                              \
    X(tanh, tanh, ctanh)                                                                           \
    X(exp, exp, cexp)                                                                              \
    X(log, log, clog)                                                                              \
    X(log10, log10, complex_log10)                                                                 \
    X(sqrt, sqrt, csqrt)                                                                           \
    X(expm1, expm1, NULL)                                                                          \
    X(log1p, log1p, NULL)                                                                          \
    X(erf, erf, NULL)                                                                              \
    X(erfc, erfc, NULL)                                                                            \
    X(gamma, tgamma, NULL)                                                                         \
    X(lgamma, log_gamma, NULL)                                                                     \
    X(fabs, fabs, NULL)                                                                            \
    X(degrees, degrees, NULL)                                                                      \
    X(radians, radians, NULL)                                                                      \
    X(round, nearbyint, NULL)

enum {
#define POSITION(name, on_float, on_complex) FUNCTION_##name,
    FUNCTIONS(POSITION)
};

static tsvm_status *op_function(tsvm_op_call *call) {
    static const struct {
        double (*on_float)(double);
        double complex (*on_complex)(double complex);
    } functions[] = {
#define ENTRY(name, on_float, on_complex) {on_float, on_complex},
        FUNCTIONS(ENTRY)};
    int at = call->op->variant;
    if (call->args[0].kind != TSVM_COMPLEX)
        return tsvm_return_float(call, functions[at].on_float(tsvm_arg_float(call, 0)));
    if (!functions[at].on_complex)
        return tsvm_error(TSVM_ERR_TYPE, "expected a real number, got a complex one");
    return tsvm_return_complex(call, functions[at].on_complex(tsvm_arg_complex(call, 0)));
}

static tsvm_status *op_floor_or_ceil(tsvm_op_call *call) {
    tsvm_value x = call->args[0];
    if (x.kind == TSVM_FLOAT)
        x.f = call->op->variant ? ceil(x.f) : floor(x.f);
    return tsvm_return_truncated(call, x);
}

enum { IS_NAN, IS_INFINITE, IS_FINITE };

static tsvm_status *op_classify(tsvm_op_call *call) {
    double complex z = tsvm_arg_complex(call, 0);
    bool nan = isnan(creal(z)) || isnan(cimag(z)), infinite = isinf(creal(z)) || isinf(cimag(z));
    bool answers[] = {[IS_NAN] = nan, [IS_INFINITE] = infinite, [IS_FINITE] = !nan && !infinite};
    /* PyTorch declares a bool but, for these two on a float, gives an int; str() and the host can
     * tell. Their rows are effects so that the int never becomes a constant of type bool. */
    bool as_int = call->op->flags & TSVM_OP_EFFECT;
    return tsvm_return_owned(
        call, (tsvm_value){as_int ? TSVM_INT : TSVM_BOOL, .i = answers[call->op->variant]});
}

static tsvm_status *op_angle(tsvm_op_call *call) {
    return tsvm_return_float(call, carg(tsvm_arg_complex(call, 0)));
}

static tsvm_status *op_polar(tsvm_op_call *call) {
    double radius = tsvm_arg_float(call, 0), angle = tsvm_arg_float(call, 1);
    return tsvm_complex_new(radius * cos(angle), radius * sin(angle), tsvm_next_result(call));
}

static tsvm_status *op_modf(tsvm_op_call *call) {
    double whole;
    TSVM_TRY(tsvm_return_float(call, modf(tsvm_arg_float(call, 0), &whole)));
    return tsvm_return_float(call, whole);
}

static tsvm_status *op_frexp(tsvm_op_call *call) {
    int exponent;
    TSVM_TRY(tsvm_return_float(call, frexp(tsvm_arg_float(call, 0), &exponent)));
    return tsvm_return_int(call, exponent);
}

static tsvm_status *op_ldexp(tsvm_op_call *call) {
    return tsvm_return_float(call, scalbln(tsvm_arg_float(call, 0), tsvm_arg_int(call, 1)));
}

static tsvm_status *op_factorial(tsvm_op_call *call) {
    int64_t n = tsvm_arg_int(call, 0), product = 1;
    if (n < 0)
        return tsvm_error(TSVM_ERR_VALUE, "factorial() not defined for negative values");
    /* Wrapping soon makes it 0 for good. */
    for (int64_t i = 2; i <= n && product != 0; i++)
        product *= i;
    return tsvm_return_int(call, product);
}

/* clang-format off */
#define FUNCTION_ROWS(name, on_float, on_complex)                                                  \
    {"aten::" #name ".int(int a) -> float", op_function, 0, FUNCTION_##name},                      \
    {"aten::" #name ".float(float a) -> float", op_function, 0, FUNCTION_##name},                  \
    {"aten::" #name ".complex(complex a) -> complex", op_function, 0, FUNCTION_##name},            \
    {"aten::" #name ".Scalar(Scalar a) -> Scalar", op_function, 0, FUNCTION_##name},

const tsvm_op_def tsvm_math_ops[] = {
    FUNCTIONS(FUNCTION_ROWS)
    {"aten::floor.int(int a) -> int", op_floor_or_ceil, 0, false},
    {"aten::floor.float(float a) -> int", op_floor_or_ceil, 0, false},
    {"aten::floor.Scalar(Scalar a) -> Scalar", op_floor_or_ceil, 0, false},
    {"aten::ceil.int(int a) -> int", op_floor_or_ceil, 0, true},
    {"aten::ceil.float(float a) -> int", op_floor_or_ceil, 0, true},
    {"aten::ceil.Scalar(Scalar a) -> Scalar", op_floor_or_ceil, 0, true},
    {"aten::isnan.float(float a) -> bool", op_classify, TSVM_OP_EFFECT, IS_NAN},
    {"aten::isnan.complex(complex a) -> bool", op_classify, 0, IS_NAN},
    {"aten::isinf.float(float a) -> bool", op_classify, TSVM_OP_EFFECT, IS_INFINITE},
    {"aten::isinf.complex(complex a) -> bool", op_classify, 0, IS_INFINITE},
    {"aten::isfinite.float(float a) -> bool", op_classify, 0, IS_FINITE},
    {"aten::isfinite.complex(complex a) -> bool", op_classify, 0, IS_FINITE},
    {"aten::angle.int(int a) -> float", op_angle},
    {"aten::angle.float(float a) -> float", op_angle},
    {"aten::angle.complex(complex a) -> float", op_angle},
    {"aten::angle.Scalar(Scalar a) -> Scalar", op_angle},
    REAL_PAIR_ROWS("aten::polar", "complex", "complex", op_polar, 0),
    {"aten::polar.Scalar_Scalar(Scalar a, Scalar b) -> Scalar", op_polar},
    {"aten::modf(float a) -> (float, float)", op_modf},
    {"aten::frexp.float(float a) -> (float, int)", op_frexp},
    {"aten::ldexp.float(float x, int i) -> float", op_ldexp},
    {"aten::factorial.int(int a) -> int", op_factorial},
    {0},
};
/* clang-format on */
