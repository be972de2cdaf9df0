/* The vector forms of the formulas that models spend time in. */
#include "ops/compute/cpu/pointwise.h"

#include "ops/compute/cpu/simd/vector_math.h"

/* 1 where the mask holds, and else 0. */
VEC_INLINE vec truth(ivec mask) {
    return (vec)(mask & (ivec)vec_splat(1));
}

/* To the nearest whole number, ties to even. Floats from 2^23 on are whole already. */
VEC_INLINE vec rounded(vec x) {
    vec size = vec_abs(x);
    return vec_select(size < 0x1p23f, vec_copy_sign(size + 0x1p23f - 0x1p23f, x), x);
}
VEC_INLINE vec rounded_down(vec x) {
    vec nearest = rounded(x);
    return nearest - truth(nearest > x);
}

/* The quotient corrects for the rounding of 1 + x. */
VEC_INLINE vec log_one_plus(vec x) {
    vec sum = 1 + x, logarithm = vec_log(sum);
    vec corrected = vec_select(x < 0x1p24f, logarithm * (x / (sum - 1)), logarithm);
    return vec_select(sum == 1, x, corrected);
}

/* A result within 2 ULP of a whole number becomes it, so that powers of the base are exact. */
VEC_INLINE vec log_in_base(vec x, float log_of_e) {
    vec y = vec_log(x) * log_of_e, whole = rounded(y);
    return vec_select(vec_abs(y - whole) <= vec_abs(whole) * 0x1p-23f, whole, y);
}

/* tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2). */
VEC_INLINE vec mish(vec x) {
    vec e = vec_exp(vec_min(vec_splat(20), x)), n = e * (e + 2);
    return x * (n / (n + 2));
}

/* sin(x + quarters * pi / 2), with an absolute error under 2e-7. */
VEC_INLINE vec sine(vec x, int quarters) {
    if (vec_any(~(vec_abs(x) < 8192))) {
        for (int i = 0; i < VEC_LANES; i++)
            x[i] = quarters ? cosf(x[i]) : sinf(x[i]);
        return x;
    }
    /* pi / 2 comes in three parts, of which the first two give exact products. */
    vec n = rounded(x * (float)M_2_PI);
    vec r = x - n * 0x1.92p0f - n * 0x1.fb4p-12f - n * 0x1.4442d2p-24f, s = r * r;
    vec odd = r * VEC_POLYNOMIAL(s, 1.f / 362880, -1.f / 5040, 1.f / 120, -1.f / 6, 1);
    vec even = VEC_POLYNOMIAL(s, 1.f / 40320, -1.f / 720, 1.f / 24, -1.f / 2, 1);
    ivec quadrant = vec_to_ints(n) + quarters;
    vec y = vec_select((quadrant & 1) != 0, even, odd);
    return vec_select(x == 0, quarters ? even : x, vec_select((quadrant & 2) != 0, -y, y));
}

// clang-format off
#define VECTOR_FORMULAS(X)                                                                         \
    X(ADD,         2, a + b)                                                                       \
    X(ADD_SCALED,  3, a + c * b)                                                                   \
    X(SUB,         2, a - b)                                                                       \
    X(SUB_SCALED,  3, a - c * b)                                                                   \
    X(MUL,         2, (a * b))                                                                     \
    X(DIV,         2, a / b)                                                                       \
    X(SQUARE,      1, (a * a))                                                                     \
    X(CUBE,        1, (a * a * a))                                                                 \
    X(NEG,         1, -a)                                                                          \
    X(ABS,         1, vec_abs(a))                                                                  \
    X(RECIPROCAL,  1, 1 / a)                                                                       \
    X(ADDCMUL,     4, a + d * b * c)                                                               \
    X(FLOOR,       1, rounded_down(a))                                                             \
    X(CEIL,        1, -rounded_down(-a))                                                           \
    X(ROUND,       1, rounded(a))                                                                  \
    X(MAXIMUM,     2, vec_maximum(a, b))                                                           \
    X(MINIMUM,     2, vec_minimum(a, b))                                                           \
    X(CLAMP,       3, vec_minimum(vec_maximum(a, b), c))                                           \
    X(WHERE,       3, vec_select(a != 0, b, c))                                                    \
    X(EQ,          2, truth(a == b))                                                               \
    X(NE,          2, truth(a != b))                                                               \
    X(LT,          2, truth(a < b))                                                                \
    X(LE,          2, truth(a <= b))                                                               \
    X(GT,          2, truth(a > b))                                                                \
    X(GE,          2, truth(a >= b))                                                               \
    X(LOGICAL_NOT, 1, truth(a == 0))                                                               \
    X(LOGICAL_AND, 2, truth((a != 0) & (b != 0)))                                                  \
    X(LOGICAL_OR,  2, truth((a != 0) | (b != 0)))                                                  \
    X(LOGICAL_XOR, 2, truth((a != 0) ^ (b != 0)))                                                  \
    X(SQRT,        1, vec_sqrt(a))                                                                 \
    X(RSQRT,       1, 1 / vec_sqrt(a))                                                             \
    X(EXP,         1, vec_exp(a))                                                                  \
    X(LOG,         1, vec_log(a))                                                                  \
    X(LOG2,        1, log_in_base(a, (float)M_LOG2E))                                              \
    X(LOG10,       1, log_in_base(a, (float)M_LOG10E))                                             \
    X(LOG1P,       1, log_one_plus(a))                                                             \
    X(SIN,         1, sine(a, 0))                                                                  \
    X(COS,         1, sine(a, 1))                                                                  \
    X(TANH,        1, vec_tanh(a))                                                                 \
    X(ERF,         1, vec_erf(a))                                                                  \
    X(RELU,        1, vec_max(vec_zero(), a))                                                      \
    X(RELU6,       1, vec_clamp(a, 0, 6))                                                          \
    X(HARDTANH,    3, vec_minimum(vec_maximum(a, b), c))                                           \
    X(THRESHOLD,   3, vec_select(a <= b, c, a))                                                    \
    X(LEAKY_RELU,  2, vec_select(a > 0, a, a * b))                                                 \
    X(ELU,         4, vec_select(a > 0, a, vec_expm1(a * d) * b) * c)                              \
    X(SIGMOID,     1, vec_sigmoid(a))                                                              \
    X(LOG_SIGMOID, 1, vec_min(vec_zero(), a) - log_one_plus(vec_exp(-vec_abs(a))))                 \
    X(SILU,        1, vec_silu(a))                                                                 \
    X(GLU,         2, a * vec_sigmoid(b))                                                          \
    X(GELU,        1, vec_gelu(a))                                                                 \
    X(GELU_TANH,   1, vec_gelu_tanh(a))                                                            \
    X(SOFTPLUS,    3, vec_select(a * b > c, a, log_one_plus(vec_exp(a * b)) / b))                  \
    X(MISH,        1, mish(a))                                                                     \
    X(HARDSIGMOID, 1, vec_clamp(a + 3, 0, 6) / 6)                                                  \
    X(HARDSWISH,   1, a * vec_clamp(a + 3, 0, 6) / 6)
// clang-format on

typedef vec vector_formula(vec a, vec b, vec c, vec d);

/* An operand that is constant along a row is spread over one vector in memory, and its mask keeps
 * every load there. So one loop serves every pattern of broadcasting. */
VEC_INLINE void run(vector_formula *formula, int count, const tsvm_loop_block *blocks, int64_t rows,
                    int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        float *out = (float *)blocks[0].data + row * blocks[0].row_stride;
        vec spread[TSVM_MAX_OPERANDS], x[TSVM_MAX_OPERANDS] = {0};
        const float *from[TSVM_MAX_OPERANDS];
        int64_t mask[TSVM_MAX_OPERANDS];
        VEC_FOR (int k = 0; k < count; k++) {
            from[k] = (const float *)blocks[1 + k].data + row * blocks[1 + k].row_stride;
            mask[k] = -blocks[1 + k].column_stride;
            if (!mask[k]) {
                spread[k] = vec_splat(*from[k]);
                from[k] = (const float *)&spread[k];
            }
        }
        int64_t i = 0;
        for (; i + VEC_LANES <= columns; i += VEC_LANES) {
            VEC_FOR (int k = 0; k < count; k++)
                x[k] = vec_load(from[k] + (i & mask[k]));
            vec_store(out + i, formula(x[0], x[1], x[2], x[3]));
        }
        if (i < columns) {
            VEC_FOR (int k = 0; k < count; k++) {
                x[k] = vec_load_part(from[k] + (i & mask[k]), columns - i);
            }
            vec_store_part(out + i, formula(x[0], x[1], x[2], x[3]), columns - i);
        }
    }
}

#define DEFINE_KERNEL(name, count, result)                                                         \
    VEC_INLINE vec formula_##name(vec a, vec b, vec c, vec d) {                                    \
        (void)b, (void)c, (void)d;                                                                 \
        return (result);                                                                           \
    }                                                                                              \
    static void kernel_##name(const tsvm_loop_block *blocks, int64_t rows, int64_t columns) {      \
        run(formula_##name, count, blocks, rows, columns);                                         \
    }
VECTOR_FORMULAS(DEFINE_KERNEL)

#define LIST_KERNEL(name, count, result) [TSVM_MAP_##name] = kernel_##name,
const tsvm_formula_kernels TSVM_SIMD(tsvm_formula_kernels_for) = {{VECTOR_FORMULAS(LIST_KERNEL)}};
