/* What the registry and the optimiser need of this family. */
#pragma once

#include "ops/tensor/product/convolution.h"

/* PyTorch's packed classes are tuples here. A linear layer is a weight and a bias, and a float16
 * weight stands for itself. A cell is two of those, and whether to reduce the range. */
#define TSVM_PACKED_LINEAR "(Tensor, Tensor?)"
#define TSVM_PACKED_CELL "(" TSVM_PACKED_LINEAR ", " TSVM_PACKED_LINEAR ", bool)"
/* Weight, bias, stride, padding, dilation, output padding, groups, and whether it is transposed. */
#define TSVM_PACKED_CONV "(Tensor, Tensor?, int[], int[], int[], int[], int, bool)"
/* The table, and its bits. */
#define TSVM_PACKED_EMBEDDING "(Tensor, int)"

/* The variants of the rows with the role TSVM_IS_PART_OF_QUANTISED. */
typedef enum {
    TSVM_PART_LEVELS, /* a view */
    TSVM_PART_COPY_OF_LEVELS,
    TSVM_PART_SCALE,
    TSVM_PART_ZERO_POINT,
    TSVM_PART_SCHEME,
} tsvm_quantised_part;

/* The arguments of tsvm::linear_levels, and then those that tsvm::convolve_levels adds. */
enum {
    TSVM_STATIC_INPUT, /* then its scale and its zero point */
    TSVM_STATIC_WEIGHT = 3,
    TSVM_STATIC_WEIGHT_SCALES,
    TSVM_STATIC_WEIGHT_ZERO_POINTS,
    TSVM_STATIC_BIAS,
    TSVM_STATIC_OUTPUT_SCALE, /* then its zero point */
    TSVM_STATIC_RELU = 9,
    /* As aten::convolution ends. */
    TSVM_STATIC_STRIDE,
    TSVM_STATIC_PADDING,
    TSVM_STATIC_DILATION,
    TSVM_STATIC_TRANSPOSED,
    TSVM_STATIC_OUTPUT_PADDING,
    TSVM_STATIC_GROUPS,
};

/* From the arguments of tsvm::convolve_levels, of which it reads the weight and the geometry. */
tsvm_status *tsvm_read_static_convolution(const tsvm_value *args, tsvm_convolution *out);

/* The rule of a row, for a quantised dtype. */
static inline tsvm_quantised_rule tsvm_rule_for(const tsvm_op_def *row, tsvm_dtype dtype) {
    if (row->quantised != TSVM_MOVES_UNSIGNED_LEVELS)
        return row->quantised;
    return dtype == TSVM_QUINT8 ? TSVM_MOVES_LEVELS : TSVM_AVERAGES_LEVELS;
}
static inline bool tsvm_rule_keeps_levels(tsvm_quantised_rule rule) {
    return rule == TSVM_COPIES_LEVELS || rule == TSVM_MOVES_LEVELS;
}
static inline bool tsvm_rule_averages(tsvm_quantised_rule rule) {
    return rule == TSVM_AVERAGES_LEVELS || rule == TSVM_AVERAGES_STEPS;
}
/* Whether the rule fixes the parameters of a result of that quantised dtype; then it gives them. */
bool tsvm_fixed_qparams(tsvm_quantised_rule rule, tsvm_dtype dtype, double *scale,
                        int64_t *zero_point);

/* Runs an operator on quantised arguments, by the rule in its row. */
tsvm_status *tsvm_op_on_quantised(tsvm_op_call *call);
