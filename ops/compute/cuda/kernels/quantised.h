/* The kernels of quantised.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/quantised.h"

/* Gives a dynamic input its levels. Each block of find_ranges has a range, and every block of
 * quantise_dynamic joins them all. */
typedef struct {
    const float *values;
    uint8_t *out;
    float *ranges; /* how far each reaches below 0, and above */
    tsvm_levels *chosen;
    int64_t count, range_count, top;
} tsvm_dynamic_plan;

/* A block's pixels, and its filters. */
enum { TSVM_LEVEL_TILE = 64 };

typedef struct {
    tsvm_quantised_conv product; /* whose input is levels */
    const tsvm_levels *chosen;   /* stands for product.levels.input, unless it is NULL */
} tsvm_quantised_conv_plan;

TSVM_KERNEL(quantised, level_map, tsvm_level_map)
TSVM_KERNEL(quantised, find_ranges, tsvm_dynamic_plan)
TSVM_KERNEL(quantised, quantise_dynamic, tsvm_dynamic_plan)
TSVM_KERNEL(quantised, quantised_conv, tsvm_quantised_conv_plan)
TSVM_KERNEL(quantised, tiled_quantised_conv, tsvm_quantised_conv_plan)
