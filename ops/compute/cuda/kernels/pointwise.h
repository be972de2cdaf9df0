/* The kernels of pointwise.cu and pointwise_wide.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/cuda/runtime/bad_index.h"
#include "ops/compute/primitives/generate.h"
#include "ops/compute/primitives/pointwise.h"

/* These are computed in float64 for every dtype. They stay out of the float32 kernels, whose every
 * launch would pay for their registers. */
#define TSVM_IS_SPECIAL(formula) ((formula) > TSVM_MAP_ERFC)

/* The divisor is operand 2. */
typedef struct {
    tsvm_loop loop;
    tsvm_check_slot slot;
} tsvm_divisor_check;

TSVM_KERNEL(pointwise, check_divisors, tsvm_divisor_check)
TSVM_KERNEL(pointwise, copy, tsvm_copy)
TSVM_KERNEL(pointwise, cast, tsvm_copy)
TSVM_KERNEL(pointwise, pointwise_f32, tsvm_pointwise)
TSVM_KERNEL(pointwise, pointwise_i64, tsvm_pointwise)
TSVM_KERNEL(pointwise, chain, tsvm_chain)
TSVM_KERNEL(pointwise, sequence, tsvm_sequence)

TSVM_KERNEL(pointwise_wide, pointwise_f64, tsvm_pointwise)
TSVM_KERNEL(pointwise_wide, pointwise_c128, tsvm_pointwise)
TSVM_KERNEL(pointwise_wide, special_chain, tsvm_chain)
TSVM_KERNEL(pointwise_wide, random_numbers, tsvm_random)
