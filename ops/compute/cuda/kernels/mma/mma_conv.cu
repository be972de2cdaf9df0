/* Convolutions of half types on tensor cores, as a product of pixels and filters. */
#define RESIDENT_BLOCKS 2

#include "ops/compute/cuda/kernels/mma/mma_tile.cuh"
#include "ops/compute/cuda/kernels/window.cuh"

/* Each thread copies for one pixel, or in the large tile for two. */
template <class T, int TILE> struct pixel_loader : loader<TILE> {
    pixel_reader<T> pixels[2];

    __device__ pixel_loader(const tsvm_conv_plan &plan, uint32_t top, uint32_t group)
        : loader<TILE>(true), pixels{{plan, top + this->line, group},
                                     {plan, top + this->line + TILE / 2, group}} {
    }

    __device__ void start(chunk *slab, uint32_t k, uint32_t end) const {
        const tsvm_conv_plan &plan = pixels[0].plan;
        k += this->depth;
        if (TILE == TSVM_LARGE_TILE || plan.meets_chunks) {
            tap here(plan, k, true);
#pragma unroll
            for (int i = 0; i < this->CHUNKS; i++) {
                const T *from = pixels[i].seen.find(here);
                start_copy(this->target(slab, i), from, from && pixels[i].exists && k < end);
            }
            return;
        }
        vec4<float> low = pixels[0].read_vec4(k, end, plan.meets_vec4s);
        vec4<float> high = pixels[0].read_vec4(k + 4, end, plan.meets_vec4s);
        *this->target(slab, 0) = {pack<T>(low.at[0], low.at[1]), pack<T>(low.at[2], low.at[3]),
                                  pack<T>(high.at[0], high.at[1]), pack<T>(high.at[2], high.at[3])};
    }
};

template <class T, int TILE = TSVM_TILE> DEVICE void mma_conv(const tsvm_conv_plan &plan) {
    const tsvm_conv &job = plan.conv;
    mma_tile<T, TILE> tile;
    tile_place<TILE> place(plan.tiling);
    matrix_loader<T, TILE> filters(first_filter<T>(plan, place), plan.depth, 1,
                                   plan.filters - place.left);
    pixel_loader<T, TILE> pixels(plan, place.top, place.product);
    if (!tile.compute(plan.tiling, pixels, filters, plan.depth))
        return;
    place = tile_place<TILE>(plan.tiling);
    tile.for_each(job.out.stride[1] != 1, [&](int row, int column, const vec4<float> &sums) {
        finish_pixel<T>(plan, place, row, column, sums);
    });
}
TYPED_KERNELS(mma_conv, tsvm_conv_plan, TSVM_MMA_TYPES)

/* Only where the plan meets chunks. */
template <class T> DEVICE void large_mma_conv(const tsvm_conv_plan &plan) {
    mma_conv<T, TSVM_LARGE_TILE>(plan);
}
TYPED_KERNELS(large_mma_conv, tsvm_conv_plan, TSVM_LARGE_MMA_TYPES)
