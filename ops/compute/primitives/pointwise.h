/* Primitives that make each element of their output from the inputs' elements at the same place.
 *
 * Operand 0 of a loop is the output. An input is either the very same memory as the output, or
 * apart from it. Elements convert as ops/compute/portable/element.h says. */
#pragma once

#include "ops/compute/primitives/formulas.h"
#include "ops/compute/primitives/loop.h"

/* Copies, casts or fills: operand 1 is the source. Equal dtypes keep every bit. */
typedef struct tsvm_copy {
    tsvm_loop loop;
} tsvm_copy;

/* The formula's inputs and parameters are operands 1 and on. */
typedef struct tsvm_pointwise {
    tsvm_formula formula;
    /* What operands are converted to, and the result from: float32, float64, int64 or complex128.
     * Constants have it already. */
    tsvm_dtype dtype;
    tsvm_loop loop;
} tsvm_pointwise;

enum { TSVM_CHAIN_CONSTANTS = 16, TSVM_CHAIN_STEPS = 16 };

/* What a step of a chain reads: one of these, plus the number of the input, constant or step. */
enum {
    TSVM_FROM_INPUT = 1,
    TSVM_FROM_CONSTANT = TSVM_LOOP_OPERANDS,
    TSVM_FROM_STEP = TSVM_FROM_CONSTANT + TSVM_CHAIN_CONSTANTS,
    TSVM_CHAIN_SOURCES = TSVM_FROM_STEP + TSVM_CHAIN_STEPS,
};

/* A short program of formulas, in float32, where a bool is 0 or 1. A step reads only the steps
 * before it, and the last gives the output. */
typedef struct {
    int32_t step_count;
    struct {
        uint8_t formula;
        uint8_t source[TSVM_MAX_OPERANDS];
    } step[TSVM_CHAIN_STEPS];
    float constant[TSVM_CHAIN_CONSTANTS];
    /* Only the CPU can work in float64 instead. It then reads these constants. */
    bool in_float64;
    double wide_constant[TSVM_CHAIN_CONSTANTS];
} tsvm_chain_program;

typedef struct tsvm_chain {
    tsvm_chain_program program;
    tsvm_loop loop;
} tsvm_chain;
