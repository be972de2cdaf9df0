/* The one path by which a kernel reaches a stream. */
#include "ops/cuda/launch.h"

#include "ops/cuda/kernels/kernel.h"

/* A few times what a multiprocessor holds at once. More would only add the cost of starting them.
 */
enum { BLOCKS_PER_MULTIPROCESSOR = 32 };

tsvm_grid tsvm_grid_of_blocks(const tsvm_queue *queue, int64_t count) {
    int64_t most = (int64_t)queue->gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    return (tsvm_grid){{(uint32_t)tsvm_min(count, most), 1, 1}, TSVM_BLOCK_THREADS};
}

tsvm_grid tsvm_grid_of_threads(const tsvm_queue *queue, int64_t count) {
    tsvm_grid grid = tsvm_grid_of_blocks(queue, tsvm_ceil_div(count, TSVM_BLOCK_THREADS));
    grid.threads = (uint32_t)tsvm_min(grid.threads, tsvm_round_up(count, TSVM_WARP_THREADS));
    return grid;
}

tsvm_grid tsvm_grid_of_warps(const tsvm_queue *queue, int64_t count) {
    return tsvm_grid_of_threads(queue, count * TSVM_WARP_THREADS);
}

tsvm_status *tsvm_launch(tsvm_queue *queue, tsvm_kernel_image image, const char *name,
                         tsvm_grid grid, const void *job) {
    if (!grid.blocks[0] || !grid.blocks[1] || !grid.blocks[2])
        return NULL;
    TSVM_TRY(tsvm_queue_begin(queue));
    CUfunction kernel = tsvm_map_get(&queue->kernels, name, TSVM_BY_ADDRESS);
    if (!kernel) {
        TSVM_TRY(tsvm_gpu_find_kernel(queue->gpu, image, name, &kernel));
        TSVM_TRY(tsvm_map_put(&queue->kernels, name, TSVM_BY_ADDRESS, kernel));
    }
    void *parameters[] = {(void *)job};
    return TSVM_CU(queue->driver, cuLaunchKernel, kernel, grid.blocks[0], grid.blocks[1],
                   grid.blocks[2], grid.threads, 1, 1, 0, queue->stream, parameters, NULL);
}

tsvm_status *tsvm_gpu_scratch(tsvm_queue *queue, int64_t count, size_t size, void *out) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return tsvm_out_of_memory();
    tsvm_storage *storage;
    TSVM_TRY(tsvm_exec_allocate(queue->exec, queue->gpu->device, bytes, &storage));
    memcpy(out, &storage->data, sizeof storage->data);
    return tsvm_exec_hold(queue->exec, &storage->ref);
}
