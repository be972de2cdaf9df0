/* The vector forms of the commoner formulas. */
#pragma once

#include "ops/compute/cpu/blocks.h"
#include "ops/compute/primitives/formulas.h"

/* One formula over at least one whole vector. The result and the operands have one dtype, in which
 * a truth is 0 or 1. Operand k moves on by step[k] bytes, which is a vector's size or 0. */
typedef void tsvm_formula_kernel(void *out, const void *const *from, const int64_t *step,
                                 int64_t vectors);

typedef struct {
    /* NULL for the rarer formulas. */
    tsvm_formula_kernel *(*find)(tsvm_dtype dtype, tsvm_formula formula);
} tsvm_formula_kernels;
/* The first two also serve complex numbers with such parts, and the last bools. */
TSVM_SIMD_DECLARE(tsvm_formula_kernels, tsvm_float32_formulas);
TSVM_SIMD_DECLARE(tsvm_formula_kernels, tsvm_float64_formulas);
TSVM_SIMD_DECLARE(tsvm_formula_kernels, tsvm_half_formulas);
TSVM_SIMD_DECLARE(tsvm_formula_kernels, tsvm_integer_formulas);

typedef struct {
    /* blocks[0] is the output, with column stride 1. `count` operands follow, with 0 or 1. */
    void (*apply)(tsvm_formula_kernel *kernel, int count, const tsvm_loop_block *blocks,
                  int64_t rows, int64_t columns);
} tsvm_formula_rows;
TSVM_SIMD_DECLARE(tsvm_formula_rows, tsvm_formula_rows_for);

/* Runs any formula, one element at a time. The blocks are as for `apply` but with any strides, in a
 * dtype that a tsvm_pointwise may have. */
void tsvm_apply_scalar_formula(tsvm_formula formula, const tsvm_loop_block *blocks, int64_t rows,
                               int64_t columns);

static inline int tsvm_operand_count(tsvm_formula formula) {
    return tsvm_formulas[formula].inputs + tsvm_formulas[formula].parameters;
}
