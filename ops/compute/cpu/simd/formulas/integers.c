/* The vector forms of formulas over integers, each at its own width. Arithmetic wraps. */
#include "ops/compute/cpu/simd/formulas/kernel.h"

typedef VEC_OF(uint8_t) u8;
typedef VEC_OF(int8_t) i8;
typedef VEC_OF(int16_t) i16;
typedef VEC_OF(int32_t) i32;
typedef VEC_OF(int64_t) i64;

#define AS_OPERAND(x) ((__typeof__(a))(x))
#define CHOOSE(mask, yes, no) ((AS_OPERAND(mask) & (yes)) | (~AS_OPERAND(mask) & (no)))
#define TRUTH(mask) ((mask)&1)
#define LARGER(x, y) CHOOSE((x) > (y), x, y)
#define SMALLER(x, y) CHOOSE((x) < (y), x, y)

/* Few processors shift narrow lanes by a count for each, but all shift by a constant. So a shift is
 * made of the powers of two in its count. A negative count, or one of the width or more, shifts
 * everything out and leaves `fill`. */
#define SHIFTED(direction, fill)                                                                   \
    __extension__({                                                                                \
        enum { width = 8 * sizeof a[0] };                                                          \
        __typeof__(a + 0) moved = a;                                                               \
        if (width >= 32)                                                                           \
            moved = a direction(b & (width - 1));                                                  \
        VEC_FOR (int by = 1; by < width && width < 32; by *= 2)                                    \
            moved = CHOOSE((b & (__typeof__(a[0]))by) == 0, moved, moved direction by);            \
        CHOOSE((b & (__typeof__(a[0]))-width) == 0, moved, AS_OPERAND(fill));                      \
    })

// clang-format off
/* The same bits come of signed and unsigned operands. */
#define SIGNLESS_FORMULAS(X, type)                                                                 \
    X(type, ADD,                 2, a + b)                                                         \
    X(type, ADD_SCALED,          3, a + c * b)                                                     \
    X(type, SUB,                 2, a - b)                                                         \
    X(type, MUL,                 2, (a * b))                                                       \
    X(type, NEG,                 1, -a)                                                            \
    X(type, WHERE,               3, CHOOSE(a == 0, c, b))                                          \
    X(type, EQ,                  2, TRUTH(a == b))                                                 \
    X(type, NE,                  2, TRUTH(a != b))                                                 \
    X(type, LOGICAL_NOT,         1, TRUTH(a == 0))                                                 \
    X(type, BITWISE_LEFT_SHIFT,  2, SHIFTED(<<, (vec){0}))
#define ORDERED_FORMULAS(X, type)                                                                  \
    X(type, ABS,                 1, CHOOSE(a < 0, -a, a))                                          \
    X(type, RELU,                1, (a & AS_OPERAND(a > 0)))                                       \
    X(type, MAXIMUM,             2, LARGER(a, b))                                                  \
    X(type, MINIMUM,             2, SMALLER(a, b))                                                 \
    X(type, CLAMP,               3, SMALLER(LARGER(a, b), c))                                      \
    X(type, LT,                  2, TRUTH(a < b))                                                  \
    X(type, LE,                  2, TRUTH(a <= b))                                                 \
    X(type, GT,                  2, TRUTH(a > b))                                                  \
    X(type, GE,                  2, TRUTH(a >= b))                                                 \
    X(type, BITWISE_RIGHT_SHIFT, 2, SHIFTED(>>, a < 0))
/* For any width. */
#define BIT_FORMULAS(X, type)                                                                      \
    X(type, BITWISE_NOT,         1, ~a)                                                            \
    X(type, BITWISE_AND,         2, (a & b))                                                       \
    X(type, BITWISE_OR,          2, a | b)                                                         \
    X(type, BITWISE_XOR,         2, a ^ b)
#define MASK_FORMULAS(X, type)                                                                     \
    X(type, LOGICAL_AND,         2, TRUTH((a != 0) & (b != 0)))                                    \
    X(type, LOGICAL_OR,          2, TRUTH((a | b) != 0))                                           \
    X(type, LOGICAL_XOR,         2, TRUTH((a == 0) ^ (b == 0)))
// clang-format on

#define DEFINE_KERNEL(type, name, count, result)                                                   \
    DEFINE_FORMULA_KERNEL(type##_##name, type, count, result)
#define KERNEL_CASE(type, name, count, result)                                                     \
    case TSVM_MAP_##name:                                                                          \
        return type##_##name;
#define DEFINE_KERNELS(find, formulas, type)                                                       \
    formulas(DEFINE_KERNEL, type) static tsvm_formula_kernel *find(tsvm_formula formula) {         \
        switch (formula) { formulas(KERNEL_CASE, type) default : return NULL; }                    \
    }

DEFINE_KERNELS(of_bits, BIT_FORMULAS, i32)
DEFINE_KERNELS(of_masks, MASK_FORMULAS, u8)
DEFINE_KERNELS(signless_8, SIGNLESS_FORMULAS, u8)
DEFINE_KERNELS(signless_16, SIGNLESS_FORMULAS, i16)
DEFINE_KERNELS(signless_32, SIGNLESS_FORMULAS, i32)
DEFINE_KERNELS(signless_64, SIGNLESS_FORMULAS, i64)
DEFINE_KERNELS(ordered_u8, ORDERED_FORMULAS, u8)
DEFINE_KERNELS(ordered_i8, ORDERED_FORMULAS, i8)
DEFINE_KERNELS(ordered_i16, ORDERED_FORMULAS, i16)
DEFINE_KERNELS(ordered_i32, ORDERED_FORMULAS, i32)
DEFINE_KERNELS(ordered_i64, ORDERED_FORMULAS, i64)

DEFINE_FORMULA_KERNEL(same_truth, u8, 2, TRUTH((a == 0) == (b == 0)))

static tsvm_formula_kernel *find(tsvm_dtype dtype, tsvm_formula formula) {
    if (VEC_IS_FALLBACK)
        return NULL;
    switch (dtype) {
    case TSVM_BOOL8:
        if (formula == TSVM_MAP_WHERE || formula == TSVM_MAP_LOGICAL_NOT)
            return signless_8(formula);
        if (formula == TSVM_MAP_ADD || formula == TSVM_MAP_MUL)
            return formula == TSVM_MAP_ADD ? u8_LOGICAL_OR : u8_LOGICAL_AND;
        if (formula == TSVM_MAP_EQ || formula == TSVM_MAP_NE)
            return formula == TSVM_MAP_EQ ? same_truth : u8_LOGICAL_XOR;
        return of_masks(formula);
    case TSVM_UINT8:
        return signless_8(formula) ?: ordered_u8(formula) ?: of_masks(formula) ?: of_bits(formula);
    case TSVM_INT8:
        return signless_8(formula) ?: ordered_i8(formula) ?: of_masks(formula) ?: of_bits(formula);
    case TSVM_INT16:
        return signless_16(formula) ?: ordered_i16(formula) ?: of_bits(formula);
    case TSVM_INT32:
        return signless_32(formula) ?: ordered_i32(formula) ?: of_bits(formula);
    case TSVM_INT64:
        return signless_64(formula) ?: ordered_i64(formula) ?: of_bits(formula);
    default:
        return NULL;
    }
}

const tsvm_formula_kernels TSVM_SIMD(tsvm_integer_formulas) = {find};
