/* The kernels of quantised.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/quantised.h"

/* Gives a dynamic input its levels. Both volumes have the same sizes. */
typedef struct {
    tsvm_ncdhw values, out;
    tsvm_levels *chosen;
    int64_t top;
} tsvm_dynamic_plan;

typedef struct {
    tsvm_quantised_conv product; /* whose input is levels */
    const tsvm_levels *chosen;   /* stands for product.levels.input, unless it is NULL */
} tsvm_quantised_conv_plan;

TSVM_KERNEL(quantised, level_map, tsvm_level_map)
TSVM_KERNEL(quantised, choose_levels, tsvm_dynamic_plan)
TSVM_KERNEL(quantised, quantise_dynamic, tsvm_dynamic_plan)
TSVM_KERNEL(quantised, quantised_conv, tsvm_quantised_conv_plan)
