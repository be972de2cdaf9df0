/* What the launchers of products and convolutions share. */
#pragma once

#include "ops/compute/cuda/kernels/dense.h"

/* The kernels have one dtype for all operands, so the launchers go by the output's. */
static inline tsvm_status *tsvm_check_product_dtypes(tsvm_product_dtypes dtypes) {
    bool is_uniform = tsvm_same_dtypes(dtypes, tsvm_uniform_dtypes(dtypes.out));
    return is_uniform ? NULL : tsvm_no_product_kernel("GPU", dtypes);
}

static inline bool tsvm_has_tensor_cores(const tsvm_queue *queue, tsvm_dtype dtype) {
    return dtype == TSVM_FLOAT16 || (dtype == TSVM_BFLOAT16 && queue->gpu->capability >= 80);
}

typedef struct {
    tsvm_dtype dtype;
    int64_t products, rows, columns, depth;
    bool has_whole_chunks; /* of 16 bytes, as the large tile needs of both operands */
} tsvm_product_sizes;

/* Chooses the tile, and whether to split the depth. Depth and tiles are within TSVM_MOST_EXTENT. */
tsvm_status *tsvm_plan_tiles(tsvm_queue *queue, const tsvm_product_sizes *sizes,
                             tsvm_tiling *tiling, tsvm_grid *grid);

static inline int64_t tsvm_chunk_length(tsvm_dtype dtype) {
    return 16 / (int64_t)tsvm_element_size(dtype);
}

/* To a multiple of `length` elements. */
static inline bool tsvm_is_aligned(const void *data, tsvm_dtype dtype, int64_t length) {
    return (uintptr_t)data % (length * tsvm_element_size(dtype)) == 0;
}
