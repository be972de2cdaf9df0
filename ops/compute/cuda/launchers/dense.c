/* See dense.h. */
#include "ops/compute/cuda/launchers/dense.h"

#include "ops/compute/cuda/kernels/mma/mma.h"
#include "ops/compute/cuda/launchers/teams.h"

/* Reasoned from what a multiprocessor holds, and not measured. */
enum { BLOCKS_PER_MULTIPROCESSOR = 2, LEAST_PART_DEPTH = 128, MOST_PARTS = 16, SLAB_DEPTH = 16 };
/* Operands of this many bytes are read by half the multiprocessors, however short the parts. */
enum { WORTH_SPREADING = 1 << 19 };

static int64_t count_tiles(const tsvm_product_sizes *sizes, int64_t tile) {
    return sizes->products * tsvm_ceil_div(sizes->rows, tile) * tsvm_ceil_div(sizes->columns, tile);
}

/* Where it fills the GPU, and computes at most a quarter more beyond the edges. */
static bool suits_large_tile(const tsvm_queue *queue, const tsvm_product_sizes *sizes) {
    int64_t large = count_tiles(sizes, TSVM_LARGE_TILE);
    return (sizes->dtype == TSVM_FLOAT32 ||
            (tsvm_dtype_is_half(sizes->dtype) && queue->gpu->capability >= 80)) &&
           sizes->has_whole_chunks && sizes->depth % 8 == 0 &&
           large >= queue->gpu->multiprocessors && 16 * large <= 5 * count_tiles(sizes, TSVM_TILE);
}

static int64_t depth_of_parts(const tsvm_queue *queue, const tsvm_product_sizes *sizes,
                              int64_t tiles) {
    int64_t element_bytes = (int64_t)tsvm_element_size(sizes->dtype);
    int64_t slab = tsvm_has_tensor_cores(queue, sizes->dtype) ? TSVM_MMA_SLAB_DEPTH : SLAB_DEPTH;
    int64_t parts = (int64_t)BLOCKS_PER_MULTIPROCESSOR * queue->gpu->multiprocessors / tiles;
    if (parts < 2 || element_bytes > 4 || tiles > TSVM_TICKETS)
        return sizes->depth;
    parts = tsvm_max(1, tsvm_min(tsvm_min(parts, MOST_PARTS), sizes->depth / LEAST_PART_DEPTH));
    int64_t depth = tsvm_round_up(tsvm_ceil_div(sizes->depth, parts), slab);
    int64_t lines = tsvm_min(sizes->rows, TSVM_TILE) + tsvm_min(sizes->columns, TSVM_TILE);
    if (tiles * lines * sizes->depth * element_bytes < WORTH_SPREADING)
        return depth;
    int64_t least_parts = tsvm_ceil_div(queue->gpu->multiprocessors, 2 * tiles);
    return tsvm_min(
        depth, least_parts == 1 ? depth : tsvm_max(sizes->depth / least_parts / slab, 1) * slab);
}

tsvm_status *tsvm_plan_tiles(tsvm_queue *queue, const tsvm_product_sizes *sizes,
                             tsvm_tiling *tiling, tsvm_grid *grid) {
    tiling->tile = suits_large_tile(queue, sizes) ? TSVM_LARGE_TILE : TSVM_TILE;
    tiling->down = tsvm_divisor_of(tsvm_ceil_div(sizes->rows, tiling->tile));
    tiling->across = tsvm_divisor_of(tsvm_ceil_div(sizes->columns, tiling->tile));
    int64_t tiles = count_tiles(sizes, tiling->tile);
    int64_t depth = tiling->tile == TSVM_TILE ? depth_of_parts(queue, sizes, tiles) : sizes->depth;
    tiling->part_depth = (int32_t)depth;
    tiling->parts = depth >= sizes->depth ? 1 : tsvm_ceil_div(sizes->depth, depth);
    *grid = (tsvm_grid){{tiles, tiling->parts, 1}, TSVM_BLOCK_THREADS};
    if (tiling->parts == 1)
        return NULL;
    TSVM_TRY(tsvm_find_tickets(queue, &tiling->tickets));
    return tsvm_gpu_scratch(queue, tiles * tiling->parts * TSVM_TILE * TSVM_TILE, sizeof(float),
                            &tiling->partials);
}
