/* A block's place in a tsvm_tiling, with or without tensor cores. */
#pragma once

#include "ops/compute/cuda/kernels/dense.h"
#include "ops/compute/cuda/kernels/teams.cuh"
#include "ops/compute/cuda/kernels/vec4.cuh"

/* The volatile read has what follows from it worked out afresh, and not held in registers. */
DEVICE uint32_t fresh_block_index() {
    uint32_t index;
    asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(index));
    return index;
}

/* Which tile a block computes. */
template <int TILE> struct tile_place {
    uint32_t product = fresh_block_index();
    int64_t top, left;

    __device__ explicit tile_place(const tsvm_tiling &tiling) {
        left = (int64_t)take_digit(product, tiling.across) * TILE;
        top = (int64_t)take_digit(product, tiling.down) * TILE;
    }
};

DEVICE int64_t batch_offset(const tsvm_gemm &job, const tsvm_matrix &matrix, int64_t product) {
    return product / job.batch[1] * matrix.batch_stride[0] +
           product % job.batch[1] * matrix.batch_stride[1];
}

/* Each thread has four vec4s of the small tile. The last block gets true, and the whole sums. */
DEVICE bool join_parts(const tsvm_tiling &tiling, vec4<float> *sums) {
    auto place_of = [&](uint32_t part, int i) {
        uint32_t row = (blockIdx.x * tiling.parts + part) * 4 + i;
        return tiling.partials + 4 * (row * TSVM_BLOCK_THREADS + threadIdx.x);
    };
    FOR_VEC4(i) {
        *(vec4<float> *)place_of(blockIdx.y, i) = sums[i];
        sums[i] = {};
    }
    if (!is_last_block(&tiling.tickets[blockIdx.x], tiling.parts))
        return false;
#pragma unroll 4
    for (uint32_t part = 0; part < tiling.parts; part++)
        FOR_VEC4(i)
            sums[i] += load_fresh_vec4(place_of(part, i));
    return true;
}
