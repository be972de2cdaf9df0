/* For each formula, the gradient of each operand A, B, C and D, from the result Y and its gradient
 * G. Values at kinks and ties are PyTorch's. So is the choice between A and Y, since the one that
 * is named is saved, and must not be overwritten. */
#include "ops/autograd/derivatives.h"

#include <math.h>
#include <stddef.h>

// clang-format off
#define A {TSVM_SYMBOL_OPERAND}
#define B {TSVM_SYMBOL_OPERAND + 1}
#define C {TSVM_SYMBOL_OPERAND + 2}
#define D {TSVM_SYMBOL_OPERAND + 3}
#define Y {TSVM_SYMBOL_RESULT}
#define G {TSVM_SYMBOL_GRADIENT}
#define N(number) {TSVM_SYMBOL_NUMBER, number}
#define F(formula, ...) __VA_ARGS__, {TSVM_MAP_##formula}
#define PLUS(...) F(ADD, __VA_ARGS__)
#define MINUS(...) F(SUB, __VA_ARGS__)
#define TIMES(...) F(MUL, __VA_ARGS__)
#define OVER(...) F(DIV, __VA_ARGS__)
#define IF(...) F(WHERE, __VA_ARGS__)
#define IS(...) (const tsvm_symbol[]){__VA_ARGS__, {TSVM_SYMBOL_END}}
#define SLOPE(...) IS(TIMES(G, __VA_ARGS__))
#define ONLY_IF(...) IS(IF(__VA_ARGS__, G, N(0)))
#define UNLESS(...) IS(IF(__VA_ARGS__, N(0), G))
#define FLAT IS(N(0))

#define BETWEEN(low, high) F(LOGICAL_AND, F(GT, A, low), F(LT, A, high))
#define OUTSIDE(low, high) F(LOGICAL_OR, F(LE, A, low), F(GE, A, high))
#define SHARED_AT_TIES(loses) IS(IF(F(loses, A, B), N(0), IF(F(EQ, A, B), TIMES(G, N(0.5)), G)))
#define GAUSSIAN(scale) F(EXP, TIMES(F(SQUARE, A), N(scale)))
#define NORMAL_PEAK (M_2_SQRTPI * M_SQRT1_2 / 2)
#define GELU_CURVE F(TANH, TIMES(PLUS(A, TIMES(F(CUBE, A), N(0.044715))), N(2 * NORMAL_PEAK)))
#define MISH_CURVE F(TANH, F(LOG1P, F(EXP, A)))
#define PI_A TIMES(A, N(M_PI))
#define RADIUS_SQUARED PLUS(F(SQUARE, A), F(SQUARE, B))
#define BY_RADIUS_SQUARED(...) IS(IF(F(EQ, RADIUS_SQUARED, N(0)), N(0), OVER(TIMES(G, __VA_ARGS__), RADIUS_SQUARED)))
#define LOGARITHM_SLOPE(formula, edge) IS(IF(F(LOGICAL_AND, F(EQ, A, N(0)), F(LE, B, N(edge))), N(0), F(formula, G, B)))

static const tsvm_symbol *const derivatives[TSVM_FORMULA_COUNT][TSVM_MAX_OPERANDS] = {
    [TSVM_MAP_IDENTITY] = {IS(G)},
    [TSVM_MAP_CONJ] = {IS(G)},
    [TSVM_MAP_ADD] = {IS(G), IS(G)},
    [TSVM_MAP_ADD_SCALED] = {IS(G), SLOPE(C), SLOPE(B)},
    [TSVM_MAP_SUB] = {IS(G), IS(F(NEG, G))},
    [TSVM_MAP_SUB_SCALED] = {IS(G), SLOPE(F(NEG, C)), SLOPE(F(NEG, B))},
    [TSVM_MAP_MUL] = {SLOPE(B), SLOPE(A)},
    [TSVM_MAP_DIV] = {IS(OVER(G, B)), IS(F(NEG, TIMES(G, OVER(OVER(A, B), B))))},
    [TSVM_MAP_TRUNC_DIVIDE] = {FLAT, FLAT},
    [TSVM_MAP_FLOOR_DIVIDE] = {FLAT, FLAT},
    [TSVM_MAP_REMAINDER] = {IS(G), SLOPE(F(NEG, F(FLOOR_DIVIDE, A, B)))},
    [TSVM_MAP_FMOD] = {IS(G), SLOPE(F(NEG, F(TRUNC_DIVIDE, A, B)))},
    [TSVM_MAP_POW] = {IS(IF(F(EQ, B, N(0)), N(0), TIMES(G, TIMES(F(POW, A, MINUS(B, N(1))), B)))),
                      SLOPE(IF(F(LOGICAL_AND, F(EQ, A, N(0)), F(GE, B, N(0))), N(0), TIMES(Y, F(LOG, A))))},
    [TSVM_MAP_SQUARE] = {SLOPE(TIMES(A, N(2)))},
    [TSVM_MAP_CUBE] = {SLOPE(TIMES(F(SQUARE, A), N(3)))},
    [TSVM_MAP_NEG] = {IS(F(NEG, G))},
    [TSVM_MAP_ABS] = {SLOPE(F(SIGN, A))},
    [TSVM_MAP_SIGN] = {FLAT},
    [TSVM_MAP_SGN] = {FLAT},
    [TSVM_MAP_ANGLE] = {FLAT},
    [TSVM_MAP_RECIPROCAL] = {SLOPE(F(NEG, F(SQUARE, Y)))},
    [TSVM_MAP_ADDCMUL] = {IS(G), SLOPE(TIMES(C, D)), SLOPE(TIMES(B, D))},
    [TSVM_MAP_ADDCDIV] = {IS(G), SLOPE(OVER(D, C)), SLOPE(OVER(TIMES(B, F(NEG, D)), F(SQUARE, C)))},
    [TSVM_MAP_LERP] = {SLOPE(MINUS(N(1), C)), SLOPE(C), SLOPE(MINUS(B, A))},
    [TSVM_MAP_HYPOT] = {SLOPE(OVER(A, Y)), SLOPE(OVER(B, Y))},
    [TSVM_MAP_COPYSIGN] = {SLOPE(IF(F(EQ, A, N(0)), N(0), OVER(Y, A))), FLAT},
    [TSVM_MAP_LDEXP] = {SLOPE(F(EXP2, B)), SLOPE(TIMES(Y, N(M_LN2)))},
    [TSVM_MAP_MANTISSA] = {IS(OVER(G, F(EXP2, F(EXPONENT, A))))},
    [TSVM_MAP_EXPONENT] = {FLAT},

    [TSVM_MAP_FLOOR] = {FLAT},
    [TSVM_MAP_CEIL] = {FLAT},
    [TSVM_MAP_TRUNC] = {FLAT},
    [TSVM_MAP_ROUND] = {FLAT},
    [TSVM_MAP_ROUND_TO] = {FLAT},
    [TSVM_MAP_ROUND_BY] = {FLAT},
    [TSVM_MAP_FRAC] = {IS(G)},

    [TSVM_MAP_MAXIMUM] = {SHARED_AT_TIES(LT), SHARED_AT_TIES(GT)},
    [TSVM_MAP_MINIMUM] = {SHARED_AT_TIES(GT), SHARED_AT_TIES(LT)},
    [TSVM_MAP_FMAX] = {ONLY_IF(F(LOGICAL_OR, F(GE, A, B), F(NE, B, B))), UNLESS(F(LOGICAL_OR, F(GE, A, B), F(NE, B, B)))},
    [TSVM_MAP_FMIN] = {ONLY_IF(F(LOGICAL_OR, F(LE, A, B), F(NE, B, B))), UNLESS(F(LOGICAL_OR, F(LE, A, B), F(NE, B, B)))},
    [TSVM_MAP_CLAMP] = {ONLY_IF(F(LOGICAL_AND, F(GE, A, B), F(LE, A, C))),
                        ONLY_IF(F(LOGICAL_AND, F(LT, A, B), F(LT, B, C))),
                        ONLY_IF(F(LOGICAL_OR, F(GT, A, C), F(LT, C, B)))},
    [TSVM_MAP_WHERE] = {FLAT, ONLY_IF(A), UNLESS(A)},
    [TSVM_MAP_NAN_TO_NUM] = {SLOPE(F(ISFINITE, A))},

    [TSVM_MAP_SQRT] = {IS(OVER(G, TIMES(Y, N(2))))},
    [TSVM_MAP_RSQRT] = {SLOPE(TIMES(F(CUBE, Y), N(-0.5)))},
    [TSVM_MAP_EXP] = {SLOPE(Y)},
    [TSVM_MAP_EXP2] = {SLOPE(TIMES(Y, N(M_LN2)))},
    [TSVM_MAP_EXPM1] = {SLOPE(PLUS(Y, N(1)))},
    [TSVM_MAP_LOG] = {IS(OVER(G, A))},
    [TSVM_MAP_LOG2] = {IS(OVER(G, TIMES(A, N(M_LN2))))},
    [TSVM_MAP_LOG10] = {IS(OVER(G, TIMES(A, N(M_LN10))))},
    [TSVM_MAP_LOG1P] = {IS(OVER(G, PLUS(A, N(1))))},
    [TSVM_MAP_SIN] = {SLOPE(F(COS, A))},
    [TSVM_MAP_COS] = {SLOPE(F(NEG, F(SIN, A)))},
    [TSVM_MAP_TAN] = {SLOPE(PLUS(F(SQUARE, Y), N(1)))},
    [TSVM_MAP_SINH] = {SLOPE(F(COSH, A))},
    [TSVM_MAP_COSH] = {SLOPE(F(SINH, A))},
    [TSVM_MAP_TANH] = {SLOPE(MINUS(N(1), F(SQUARE, Y)))},
    [TSVM_MAP_ASIN] = {SLOPE(F(RSQRT, MINUS(N(1), F(SQUARE, A))))},
    [TSVM_MAP_ACOS] = {SLOPE(F(NEG, F(RSQRT, MINUS(N(1), F(SQUARE, A)))))},
    [TSVM_MAP_ATAN] = {IS(OVER(G, PLUS(F(SQUARE, A), N(1))))},
    [TSVM_MAP_ASINH] = {SLOPE(F(RSQRT, PLUS(F(SQUARE, A), N(1))))},
    [TSVM_MAP_ACOSH] = {SLOPE(F(RSQRT, MINUS(F(SQUARE, A), N(1))))},
    [TSVM_MAP_ATANH] = {IS(OVER(G, MINUS(N(1), F(SQUARE, A))))},
    [TSVM_MAP_ATAN2] = {BY_RADIUS_SQUARED(B), BY_RADIUS_SQUARED(F(NEG, A))},
    [TSVM_MAP_SINC] = {IS(IF(F(EQ, A, N(0)), N(0), TIMES(G, OVER(MINUS(F(COS, PI_A), OVER(F(SIN, PI_A), PI_A)), A))))},
    [TSVM_MAP_DEG2RAD] = {SLOPE(N(M_PI / 180))},
    [TSVM_MAP_RAD2DEG] = {SLOPE(N(180 / M_PI))},
    [TSVM_MAP_LOGADDEXP] = {SLOPE(F(SIGMOID, MINUS(A, B))), SLOPE(F(SIGMOID, MINUS(B, A)))},
    [TSVM_MAP_LOGADDEXP2] = {SLOPE(F(SIGMOID, TIMES(MINUS(A, B), N(M_LN2)))), SLOPE(F(SIGMOID, TIMES(MINUS(B, A), N(M_LN2))))},
    [TSVM_MAP_XLOGY] = {LOGARITHM_SLOPE(XLOGY, 0), SLOPE(OVER(A, B))},
    [TSVM_MAP_XLOG1PY] = {LOGARITHM_SLOPE(XLOG1PY, -1), SLOPE(OVER(A, PLUS(B, N(1))))},
    /* With no eps, B is negative, and the gradient outside [0, 1] is NaN. */
    [TSVM_MAP_LOGIT] = {IS(IF(F(LOGICAL_OR, F(LT, A, F(MAXIMUM, B, N(0))), F(GT, A, MINUS(N(1), F(MAXIMUM, B, N(0))))),
                              IF(F(LT, B, N(0)), N(NAN), N(0)), OVER(G, TIMES(A, MINUS(N(1), A)))))},

    [TSVM_MAP_RELU] = {UNLESS(F(LE, Y, N(0)))},
    [TSVM_MAP_RELU6] = {UNLESS(OUTSIDE(N(0), N(6)))},
    [TSVM_MAP_HARDTANH] = {UNLESS(OUTSIDE(B, C))},
    [TSVM_MAP_THRESHOLD] = {UNLESS(F(LE, A, B))},
    [TSVM_MAP_LEAKY_RELU] = {IS(IF(F(GT, A, N(0)), G, TIMES(G, B))), IS(IF(F(GT, A, N(0)), N(0), TIMES(G, A)))},
    [TSVM_MAP_ELU] = {SLOPE(TIMES(IF(F(GT, A, N(0)), N(1), TIMES(F(EXP, TIMES(F(MINIMUM, A, N(0)), D)), TIMES(B, D))), C))},
    [TSVM_MAP_SIGMOID] = {SLOPE(TIMES(Y, MINUS(N(1), Y)))},
    [TSVM_MAP_LOG_SIGMOID] = {SLOPE(F(SIGMOID, F(NEG, A)))},
    [TSVM_MAP_SILU] = {SLOPE(TIMES(F(SIGMOID, A), PLUS(TIMES(A, MINUS(N(1), F(SIGMOID, A))), N(1))))},
    [TSVM_MAP_GLU] = {SLOPE(F(SIGMOID, B)), SLOPE(TIMES(A, TIMES(F(SIGMOID, B), MINUS(N(1), F(SIGMOID, B)))))},
    [TSVM_MAP_GELU] = {SLOPE(PLUS(TIMES(PLUS(F(ERF, TIMES(A, N(M_SQRT1_2))), N(1)), N(0.5)), TIMES(TIMES(A, GAUSSIAN(-0.5)), N(NORMAL_PEAK))))},
    [TSVM_MAP_GELU_TANH] = {SLOPE(PLUS(TIMES(PLUS(GELU_CURVE, N(1)), N(0.5)),
                                       TIMES(MINUS(N(1), F(SQUARE, GELU_CURVE)), TIMES(PLUS(A, TIMES(F(CUBE, A), N(3 * 0.044715))), N(NORMAL_PEAK)))))},
    [TSVM_MAP_SOFTPLUS] = {IS(IF(F(GT, TIMES(A, B), C), G, F(GLU, G, TIMES(A, B))))},
    [TSVM_MAP_MISH] = {SLOPE(PLUS(MISH_CURVE, TIMES(F(SILU, A), MINUS(N(1), F(SQUARE, MISH_CURVE)))))},
    [TSVM_MAP_HARDSIGMOID] = {IS(IF(BETWEEN(N(-3), N(3)), OVER(G, N(6)), N(0)))},
    [TSVM_MAP_HARDSWISH] = {IS(IF(F(LE, A, N(-3)), N(0), IF(F(LT, A, N(3)), TIMES(G, PLUS(OVER(A, N(3)), N(0.5))), G)))},
    [TSVM_MAP_HARDSHRINK] = {UNLESS(F(LE, F(ABS, A), B))},
    [TSVM_MAP_SOFTSHRINK] = {UNLESS(F(LE, F(ABS, A), B))},

    [TSVM_MAP_ERF] = {SLOPE(TIMES(GAUSSIAN(-1), N(M_2_SQRTPI)))},
    [TSVM_MAP_ERFC] = {SLOPE(TIMES(GAUSSIAN(-1), N(-M_2_SQRTPI)))},
    [TSVM_MAP_ERFCX] = {SLOPE(MINUS(TIMES(TIMES(A, Y), N(2)), N(M_2_SQRTPI)))},
    [TSVM_MAP_ERFINV] = {SLOPE(OVER(F(EXP, F(SQUARE, F(ERFINV, A))), N(M_2_SQRTPI)))},
    [TSVM_MAP_NDTR] = {SLOPE(TIMES(GAUSSIAN(-0.5), N(NORMAL_PEAK)))},
    [TSVM_MAP_NDTRI] = {SLOPE(OVER(F(EXP, TIMES(F(SQUARE, Y), N(0.5))), N(NORMAL_PEAK)))},
    [TSVM_MAP_LOG_NDTR] = {SLOPE(TIMES(F(EXP, MINUS(TIMES(F(SQUARE, A), N(-0.5)), Y)), N(NORMAL_PEAK)))},
    [TSVM_MAP_ENTR] = {SLOPE(MINUS(N(-1), F(LOG, A)))},
    [TSVM_MAP_LGAMMA] = {SLOPE(F(DIGAMMA, A))},
    [TSVM_MAP_DIGAMMA] = {SLOPE(F(POLYGAMMA, A, N(1)))},
    [TSVM_MAP_POLYGAMMA] = {SLOPE(F(POLYGAMMA, A, MINUS(B, N(-1))))},
    [TSVM_MAP_ZETA] = {NULL, SLOPE(TIMES(F(ZETA, MINUS(A, N(-1)), B), F(NEG, A)))},
    [TSVM_MAP_IGAMMA] = {NULL, SLOPE(F(EXP, MINUS(MINUS(TIMES(F(LOG, B), MINUS(A, N(1))), B), F(LGAMMA, A))))},
    [TSVM_MAP_IGAMMAC] = {NULL, SLOPE(F(NEG, F(EXP, MINUS(MINUS(TIMES(F(LOG, B), MINUS(A, N(1))), B), F(LGAMMA, A)))))},
    [TSVM_MAP_I0] = {SLOPE(F(I1, A))},
    [TSVM_MAP_I0E] = {SLOPE(MINUS(F(I1E, A), TIMES(F(SIGN, A), Y)))},
    [TSVM_MAP_I1] = {SLOPE(IF(F(EQ, A, N(0)), N(0.5), MINUS(F(I0, A), OVER(Y, A))))},
    [TSVM_MAP_I1E] = {SLOPE(IF(F(EQ, A, N(0)), N(0.5), MINUS(F(I0E, A), TIMES(Y, PLUS(F(SIGN, A), F(RECIPROCAL, A))))))},
};
// clang-format on

const tsvm_symbol *tsvm_derivative_of(tsvm_formula formula, int operand) {
    return derivatives[formula][operand];
}
