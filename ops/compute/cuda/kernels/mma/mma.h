/* The kernels for tensor cores. Their files are compiled for compute capabilities 7.5 and 8.0, and
 * the first has none for bfloat16. Nor has it the large tile of products, of which its shared
 * memory would hold only one. */
#pragma once

#include "ops/compute/cuda/kernels/dense.h"
#include "ops/compute/cuda/kernels/nn/attention.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define TSVM_MMA_TYPES(X, ...) X(f16, TSVM_FLOAT16, float16, __VA_ARGS__)
#define TSVM_LARGE_MMA_TYPES(X, ...)
#else
#define TSVM_MMA_TYPES TSVM_HALVES
#define TSVM_LARGE_MMA_TYPES TSVM_HALVES
#endif

/* Operands move in chunks of 16 bytes. A block of attention has a warp for each 16 queries. */
enum { TSVM_CHUNK = 8, TSVM_MMA_SLAB_DEPTH = 32, TSVM_MMA_ATTENTION_THREADS = 128 };

TSVM_TYPED_KERNEL(mma_gemm, mma_gemm, tsvm_gemm_plan, TSVM_MMA_TYPES)
TSVM_TYPED_KERNEL(mma_gemm, large_mma_gemm, tsvm_gemm_plan, TSVM_LARGE_MMA_TYPES)
TSVM_TYPED_KERNEL(mma_conv, mma_conv, tsvm_conv_plan, TSVM_MMA_TYPES)
TSVM_TYPED_KERNEL(mma_conv, large_mma_conv, tsvm_conv_plan, TSVM_LARGE_MMA_TYPES)
/* For depths up to TSVM_TILE, and up to TSVM_LARGE_TILE. A tile has as many columns. */
TSVM_TYPED_KERNEL(mma_attention, mma_attention, tsvm_attention_plan, TSVM_MMA_TYPES)
TSVM_TYPED_KERNEL(mma_attention, large_mma_attention, tsvm_attention_plan, TSVM_MMA_TYPES)
