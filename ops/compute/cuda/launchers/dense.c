/* See dense.h. */
#include "ops/compute/cuda/launchers/dense.h"

/* Reasoned from what a multiprocessor holds, and not measured. */
enum { BLOCKS_PER_MULTIPROCESSOR = 2, LEAST_PART_DEPTH = 128, MOST_PARTS = 16, SLAB_DEPTH = 16 };

static int64_t count_tiles(const tsvm_product_sizes *sizes, int64_t tile) {
    return sizes->products * tsvm_ceil_div(sizes->rows, tile) * tsvm_ceil_div(sizes->columns, tile);
}

/* Where it fills the GPU, and computes at most a quarter more beyond the edges. */
static bool suits_large_tile(const tsvm_queue *queue, const tsvm_product_sizes *sizes) {
    int64_t large = count_tiles(sizes, TSVM_LARGE_TILE);
    return sizes->dtype == TSVM_FLOAT32 && sizes->has_whole_vec4s && sizes->depth % 8 == 0 &&
           large >= queue->gpu->multiprocessors && 16 * large <= 5 * count_tiles(sizes, TSVM_TILE);
}

static tsvm_status *find_tickets(tsvm_queue *queue, uint32_t **out) {
    const size_t bytes = TSVM_TICKETS * sizeof **out;
    if (!queue->tickets) {
        CUdeviceptr tickets;
        TSVM_TRY(tsvm_gpu_bind(queue->gpu));
        TSVM_TRY(TSVM_CU(queue->driver, cuMemAlloc, &tickets, bytes));
        tsvm_status *status = tsvm_queue_preset(queue, tickets, 0, bytes);
        if (status) {
            queue->driver->cuMemFree(tickets);
            return status;
        }
        queue->tickets = tickets;
    }
    *out = (uint32_t *)queue->tickets;
    return NULL;
}

tsvm_status *tsvm_plan_tiles(tsvm_queue *queue, const tsvm_product_sizes *sizes,
                             tsvm_tiling *tiling, tsvm_grid *grid) {
    tiling->tile = suits_large_tile(queue, sizes) ? TSVM_LARGE_TILE : TSVM_TILE;
    tiling->down = tsvm_divisor_of(tsvm_ceil_div(sizes->rows, tiling->tile));
    tiling->across = tsvm_divisor_of(tsvm_ceil_div(sizes->columns, tiling->tile));
    int64_t tiles = count_tiles(sizes, tiling->tile), parts = 1;
    if (tiling->tile == TSVM_TILE && tsvm_element_size(sizes->dtype) <= sizeof(float) &&
        tiles <= TSVM_TICKETS) {
        parts = (int64_t)BLOCKS_PER_MULTIPROCESSOR * queue->gpu->multiprocessors / tiles;
        parts = tsvm_max(1, tsvm_min(tsvm_min(parts, MOST_PARTS), sizes->depth / LEAST_PART_DEPTH));
    }
    tiling->part_depth = (int32_t)tsvm_round_up(tsvm_ceil_div(sizes->depth, parts), SLAB_DEPTH);
    tiling->parts = parts == 1 ? 1 : tsvm_ceil_div(sizes->depth, tiling->part_depth);
    *grid = (tsvm_grid){{tiles, tiling->parts, 1}, TSVM_BLOCK_THREADS};
    if (tiling->parts == 1)
        return NULL;
    TSVM_TRY(find_tickets(queue, &tiling->tickets));
    return tsvm_gpu_scratch(queue, tiles * tiling->parts * TSVM_TILE * TSVM_TILE, sizeof(float),
                            &tiling->partials);
}
