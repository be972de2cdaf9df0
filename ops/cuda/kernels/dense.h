/* The kernels of gemm.cu and conv.cu. */
#pragma once

#include "ops/cuda/kernels/kernel.h"
#include "ops/primitives/dense.h"

/* A block of the tiled kernels computes a square of this many rows and columns. */
enum { TSVM_TILE = 64 };

TSVM_NUMBER_KERNEL(gemm, tiled_gemm, tsvm_gemm)
TSVM_NUMBER_KERNEL(gemm, dot_gemm, tsvm_gemm)
TSVM_KERNEL(conv, tiled_conv_f32, tsvm_conv)
TSVM_NUMBER_KERNEL(conv, direct_conv, tsvm_conv)
