/* Products of matrices so small that packing them would cost more than multiplying them. They come
 * in large batches from einsum, geometry and force fields. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/dense.h"

/* Runs the product if it is such a one, and says whether it was. No size but k is 0. */
bool tsvm_cpu_small_product(tsvm_exec *exec, const tsvm_gemm *job);

typedef struct {
    /* `count` products along the inner batch dimension, from the operands' data on. The rows of `b`
     * are contiguous, and the epilogue has at most a bias. */
    void (*f32)(const tsvm_gemm *job, int64_t count);
    void (*f64)(const tsvm_gemm *job, int64_t count);
} tsvm_small_product_kernels;
TSVM_SIMD_DECLARE(tsvm_small_product_kernels, tsvm_small_products);
