/* Arithmetic on the levels of quantised tensors. ops/compute/portable/quantised.h defines it, and
 * every device gives those results bit for bit. */
#pragma once

#include "ops/compute/primitives/dense.h"
#include "ops/compute/primitives/loop.h"

/* A level q stands for (q - zero) * scale. Results are clamped to the levels from `low` to `high`.
 */
typedef struct {
    float scale;
    int32_t zero, low, high;
} tsvm_levels;

/* Whether the dtype is uint8 or int8, and holds the zero point and both bounds. */
TSVM_PORTABLE bool tsvm_are_byte_levels(const tsvm_levels *levels, tsvm_dtype dtype) {
    int32_t low = dtype == TSVM_INT8 ? INT8_MIN : 0, high = low + UINT8_MAX;
    return (dtype == TSVM_UINT8 || dtype == TSVM_INT8) && levels->zero >= low &&
           levels->zero <= high && levels->low >= low && levels->low <= levels->high &&
           levels->high <= high;
}

typedef struct {
    /* A float32 input is dynamic: its own range, batch included, is spread over the levels from 0
     * to input.high, and the other fields are not read. */
    tsvm_levels input;
    tsvm_levels out; /* not read for a float32 output */
    /* Where the output is levels, a residual is added to those, and the sum is quantised again. */
    tsvm_levels residual, sum;
} tsvm_product_levels;

/* A convolution of uint8, int8 or float32 by int8 weights, with exact sums in int32. A matrix
 * product is one with a single tap. The output is uint8, int8 or float32. All levels are byte
 * levels, and the weight's zero points fit in int8. The input's channels are contiguous; the
 * output, and a float32 input, are channels-last with no gaps.
 *
 * The epilogue's scale is the weights', and is never folded into them; its bias is float32, and its
 * residual has the output's dtype. Only a float32 output has an activation. */
typedef struct tsvm_quantised_conv {
    tsvm_conv conv;
    const int32_t *weight_zero;    /* NULL where all are 0 */
    int32_t scale_step, zero_step; /* between output channels: 1, or 0 where they share one */
    tsvm_product_levels levels;
} tsvm_quantised_conv;

typedef enum {
    TSVM_LEVELS_QUANTISE,       /* round(x * (1 / scale)) + zero, from float32 to any integers */
    TSVM_LEVELS_QUANTISE_FUSED, /* round(x * (1 / scale) + zero), with one fused multiply-add */
    TSVM_LEVELS_DEQUANTISE,     /* from any integers to float32 */
    /* The operands of these are all uint8, or all int8, and have byte levels. */
    TSVM_LEVELS_ADD,
    TSVM_LEVELS_MUL,
    TSVM_LEVELS_LOOK_UP,
} tsvm_level_formula;

typedef struct {
    tsvm_level_formula formula;
    tsvm_levels out, input[2];
    uint8_t table[256]; /* by the bits of the input's level */
} tsvm_level_program;

/* Operand 0 is the output, and no operand is a constant. */
typedef struct tsvm_level_map {
    tsvm_loop loop;
    tsvm_level_program program;
} tsvm_level_map;
