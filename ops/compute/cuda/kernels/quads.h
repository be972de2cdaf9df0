/* The kernel of quads.cu: the common elementwise work, at the speed of memory. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/pointwise.h"

// clang-format off
#define TSVM_QUAD_FORMULAS(X)                                                                      \
    X(IDENTITY) X(ADD) X(ADD_SCALED) X(SUB) X(SUB_SCALED) X(MUL) X(DIV) X(SQUARE) X(CUBE) X(NEG)   \
    X(ABS) X(RECIPROCAL) X(MAXIMUM) X(MINIMUM) X(CLAMP) X(SQRT) X(RSQRT) X(EXP) X(LOG) X(TANH)     \
    X(ERF) X(RELU) X(RELU6) X(HARDTANH) X(LEAKY_RELU) X(SIGMOID) X(SILU) X(GELU) X(GELU_TANH)      \
    X(HARDSIGMOID) X(HARDSWISH)
// clang-format on

TSVM_PORTABLE bool tsvm_is_quad_formula(int formula) {
#define OR_IS(name) || formula == TSVM_MAP_##name
    return false TSVM_QUAD_FORMULAS(OR_IS);
#undef OR_IS
}

enum { TSVM_QUAD_RANK = 4, TSVM_QUAD_SOURCES = 3, TSVM_KEPT_STEPS = 3 };

/* What a step reads is an input or a constant, as in a chain, or one of these. */
enum { TSVM_FROM_PREVIOUS = TSVM_FROM_STEP, TSVM_FROM_KEPT };

/* A chain whose operands share a dtype, and whose offsets fit in 31 bits. */
typedef struct {
    uint32_t quads, row_length;
    tsvm_divisor size[TSVM_QUAD_RANK - 1]; /* innermost first, and that one in quads */
    int32_t step_count;
    struct {
        uint8_t formula, source[TSVM_QUAD_SOURCES];
        uint8_t kept_as; /* TSVM_FROM_KEPT and on, where a step after the next reads it; or 0 */
    } step[TSVM_CHAIN_STEPS];
    float constant[TSVM_CHAIN_CONSTANTS];
    struct {
        void *data;
        int32_t stride[TSVM_QUAD_RANK];
    } operand[TSVM_LOOP_OPERANDS];
} tsvm_quad_chain;

TSVM_TYPED_KERNEL(quads, quad_chain, tsvm_quad_chain, TSVM_FLOATS)
