/* See dense.h. */
#include "ops/compute/cuda/launchers/dense.h"

#include "ops/compute/portable/ncdhw.h"
#include "ops/compute/primitives/iterator.h"
#include "ops/compute/primitives/pointwise.h"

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

/* Innermost first. */
static const int *order_of(bool channels_last) {
    static const int orders[2][5] = {{4, 3, 2, 1, 0}, {1, 4, 3, 2, 0}};
    return orders[channels_last];
}

bool tsvm_is_nested(const tsvm_ncdhw *volume, bool channels_last, int64_t *stride) {
    int64_t reach = 1;
    for (int i = 0; i < 5; i++) {
        int d = order_of(channels_last)[i];
        stride[d] = volume->size[d] == 1 ? reach : volume->stride[d];
        if (stride[d] < reach || (i == 0 && stride[d] > 1))
            return false;
        reach = stride[d] * volume->size[d];
    }
    return true;
}

bool tsvm_is_dense_in(const tsvm_ncdhw *volume, bool channels_last) {
    int64_t stride[5];
    return tsvm_is_nested(volume, channels_last, stride) &&
           stride[0] * volume->size[0] == tsvm_ncdhw_count(volume);
}

tsvm_status *tsvm_make_dense(tsvm_queue *queue, tsvm_dtype dtype, bool channels_last,
                             tsvm_ncdhw *volume) {
    if (tsvm_is_dense_in(volume, channels_last))
        return NULL;
    tsvm_copy copy = {{5, 2, .operand = {{NULL, dtype}, {volume->data, dtype}}}};
    int64_t reach = 1;
    for (int i = 0; i < 5; i++) {
        int d = order_of(channels_last)[i];
        copy.loop.size[i] = volume->size[d];
        copy.loop.operand[1].stride[i] = volume->stride[d];
        copy.loop.operand[0].stride[i] = volume->stride[d] = reach;
        reach *= volume->size[d];
    }
    TSVM_TRY(tsvm_gpu_scratch(queue, reach, tsvm_element_size(dtype), &volume->data));
    copy.loop.operand[0].data = volume->data;
    tsvm_loop_finish(&copy.loop);
    return tsvm_cuda_copy(queue, &copy);
}
