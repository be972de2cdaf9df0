/* The fused operators that work on the levels of quantised tensors. Their arithmetic is exact where
 * that of their steps was not, so they never replay a product. */
#pragma once

#include "ops/library/fused/plan.h"
#include "ops/tensor/product/quantised.h"
#include "vm/value/containers.h"

/* The arguments of tsvm::integer_conv. tsvm::integer_product has all but the last. */
enum {
    TSVM_INTEGER_INPUT,
    TSVM_INTEGER_WEIGHT,
    TSVM_INTEGER_BIAS,
    TSVM_INTEGER_RESIDUAL,
    TSVM_INTEGER_WEIGHT_SCALE,
    TSVM_INTEGER_WEIGHT_ZERO,
    TSVM_INTEGER_INPUT_SCALE,
    TSVM_INTEGER_INPUT_ZERO,
    TSVM_INTEGER_PLAN,
    /* A tsvm_plan with the steps of a float32 epilogue, whose first argument is the product. */
    TSVM_INTEGER_STEPS,
    TSVM_INTEGER_CHANNELS_LAST,
    TSVM_INTEGER_ARGUMENTS
};
_Static_assert((int)TSVM_INTEGER_RESIDUAL == TSVM_PRODUCT_RESIDUAL, "the layout pass serves both");

typedef struct {
    tsvm_dtype input_dtype; /* TSVM_NO_DTYPE where it is dynamic */
    int input_rank;         /* or 0 for any */
    bool is_convolution, residual_comes_first;
    tsvm_convolution convolution;   /* with no tensors */
    tsvm_quantised_product product; /* likewise, and with no scale or zero point for the input */
} tsvm_integer_plan;

/* For tsvm::map_levels. */
typedef struct {
    tsvm_dtype input_dtype, dtype;
    tsvm_level_program program;
} tsvm_level_plan;

extern const tsvm_opaque_class tsvm_integer_plan_class, tsvm_level_plan_class;
