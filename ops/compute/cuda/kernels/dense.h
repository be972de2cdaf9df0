/* The kernels of gemm.cu and conv.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/dense.h"

/* A block of the tiled kernels computes a square of this many rows and columns. */
enum { TSVM_TILE = 64, TSVM_LARGE_TILE = 128 };
/* They hold depths and coordinates in 32 bits, and so take none beyond this. */
enum { TSVM_MOST_EXTENT = 1 << 29 };
/* A thread of a depthwise convolution computes this many neighbouring pixels. */
enum { TSVM_STRIP = 4 };

/* Float16 always has tensor cores, and bfloat16 from compute capability 8.0 on. */
#define TSVM_TILED_FLOATS(X, ...)                                                                  \
    X(f32, TSVM_FLOAT32, float, __VA_ARGS__)                                                       \
    X(bf16, TSVM_BFLOAT16, bfloat16, __VA_ARGS__)
#define TSVM_TILED_FACTORS(X, ...)                                                                 \
    TSVM_NUMBERS(X, __VA_ARGS__) X(bf16, TSVM_BFLOAT16, bfloat16, __VA_ARGS__)

/* How a product's tiles are shared among blocks. A grid has the tiles along x, and parts along y.
 */
typedef struct {
    tsvm_divisor down, across;
    /* Where tiles are too few to fill the GPU, this many blocks each take a part of the depth. They
     * leave their sums in `partials`, and the last to take a ticket adds them up, in order. */
    uint32_t parts, tile;
    int32_t part_depth;
    float *partials;
    uint32_t *tickets;
} tsvm_tiling;

typedef struct {
    tsvm_gemm gemm;
    tsvm_tiling tiling;
} tsvm_gemm_plan;

/* A team of lanes for each element. Where elements are few and deep, `parts` warps share each. */
typedef struct {
    tsvm_gemm gemm;
    int32_t team, parts;
    int64_t part_depth;
    void *partials; /* [elements, parts] */
    uint32_t *tickets;
} tsvm_dot_plan;

/* For a convolution that is not transposed, and whose weight is contiguous or channels-last. */
typedef struct {
    tsvm_conv conv; /* its input_activation is a clamp */
    tsvm_tiling tiling;
    int32_t pixels, depth, filters; /* the last two are those of one group */
    tsvm_divisor out_size[3], weight_size[3], channels, filter_vec4s;
    int32_t weight_is_channels_last;
    /* Whether each vec4 of a filter meets one aligned vec4 of the input. */
    int32_t meets_vec4s;
    /* The same for 16 bytes of a half type, which need no scale. */
    int32_t meets_chunks;
} tsvm_conv_plan;

TSVM_TYPED_KERNEL(gemm, tiled_gemm, tsvm_gemm_plan, TSVM_TILED_FACTORS)
TSVM_KERNEL(gemm, large_tiled_gemm, tsvm_gemm_plan)
TSVM_TYPED_KERNEL(gemm, dot_gemm, tsvm_dot_plan, TSVM_FACTORS)

TSVM_TYPED_KERNEL(conv, tiled_conv, tsvm_conv_plan, TSVM_TILED_FLOATS)
TSVM_KERNEL(conv, large_tiled_conv, tsvm_conv_plan)
TSVM_TYPED_KERNEL(conv, depthwise_conv, tsvm_conv_plan, TSVM_FLOATS)
TSVM_TYPED_KERNEL(conv, narrow_conv, tsvm_conv_plan, TSVM_FLOATS)
TSVM_TYPED_KERNEL(direct_conv, direct_conv, tsvm_conv, TSVM_FACTORS)
