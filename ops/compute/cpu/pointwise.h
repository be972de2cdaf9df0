/* The vector forms of the commoner formulas. */
#pragma once

#include "ops/compute/cpu/blocks.h"
#include "ops/compute/primitives/formulas.h"

/* blocks[0] is the output, and the formula's operands follow. All are float32. The output has
 * column stride 1, and the others 0 or 1. */
typedef void tsvm_formula_kernel(const tsvm_loop_block *blocks, int64_t rows, int64_t columns);

typedef struct {
    tsvm_formula_kernel *kernel[TSVM_FORMULA_COUNT]; /* NULL for the rarer formulas */
} tsvm_formula_kernels;
TSVM_SIMD_DECLARE(tsvm_formula_kernels, tsvm_formula_kernels_for);
