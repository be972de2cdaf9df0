/* The kernel of vec4.cu: the common elementwise work, at the speed of memory. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/pointwise.h"

// clang-format off
#define TSVM_VEC4_FORMULAS(X)                                                                      \
    X(IDENTITY) X(ADD) X(ADD_SCALED) X(SUB) X(SUB_SCALED) X(MUL) X(DIV) X(SQUARE) X(CUBE) X(NEG)   \
    X(ABS) X(RECIPROCAL) X(MAXIMUM) X(MINIMUM) X(CLAMP) X(SQRT) X(RSQRT) X(EXP) X(LOG) X(TANH)     \
    X(ERF) X(RELU) X(RELU6) X(HARDTANH) X(LEAKY_RELU) X(SIGMOID) X(SILU) X(GELU) X(GELU_TANH)      \
    X(HARDSIGMOID) X(HARDSWISH)
// clang-format on

TSVM_PORTABLE bool tsvm_is_vec4_formula(int formula) {
#define OR_IS(name) || formula == TSVM_MAP_##name
    return false TSVM_VEC4_FORMULAS(OR_IS);
#undef OR_IS
}

enum { TSVM_VEC4_RANK = 4, TSVM_VEC4_SOURCES = 3, TSVM_KEPT_STEPS = 3 };

/* What a step reads is an input or a constant, as in a chain, or one of these. */
enum { TSVM_FROM_PREVIOUS = TSVM_FROM_STEP, TSVM_FROM_KEPT };

/* A chain whose offsets fit in 31 bits. */
typedef struct {
    tsvm_dtype dtype;          /* of the operands, */
    uint32_t float32_operands; /* but for those that have a bit here */
    uint32_t vec4s, row_length;
    tsvm_divisor size[TSVM_VEC4_RANK - 1]; /* innermost first, and that one in vec4s */
    int32_t step_count;
    struct {
        uint8_t formula, source[TSVM_VEC4_SOURCES];
        uint8_t kept_as; /* TSVM_FROM_KEPT and on, where a step after the next reads it; or 0 */
    } step[TSVM_CHAIN_STEPS];
    float constant[TSVM_CHAIN_CONSTANTS];
    struct {
        void *data;
        int32_t stride[TSVM_VEC4_RANK];
    } operand[TSVM_LOOP_OPERANDS];
} tsvm_vec4_chain;

TSVM_TYPED_KERNEL(vec4, vec4_chain, tsvm_vec4_chain, TSVM_FLOATS)
