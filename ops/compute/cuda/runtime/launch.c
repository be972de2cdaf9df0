/* Sizes grids, finds kernels, and hands their launches to a queue. */
#include "ops/compute/cuda/runtime/launch.h"

#include "ops/compute/cuda/runtime/threads.h"

/* A few times what a multiprocessor holds at once. More would only add the cost of starting them.
 */
enum { BLOCKS_PER_MULTIPROCESSOR = 32 };

tsvm_grid tsvm_grid_of_blocks(const tsvm_queue *queue, int64_t count) {
    int64_t most = (int64_t)queue->gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    return (tsvm_grid){{(uint32_t)tsvm_min(count, most), 1, 1}, TSVM_BLOCK_THREADS};
}

tsvm_grid tsvm_grid_of_threads(const tsvm_queue *queue, int64_t count) {
    /* Smaller blocks spread few items over every multiprocessor. */
    int64_t warps = count / TSVM_WARP_THREADS / queue->gpu->multiprocessors;
    int64_t threads = tsvm_min(tsvm_max(warps, 1) * TSVM_WARP_THREADS, TSVM_BLOCK_THREADS);
    tsvm_grid grid = tsvm_grid_of_blocks(queue, tsvm_ceil_div(count, threads));
    grid.threads = (uint32_t)threads;
    return grid;
}

tsvm_grid tsvm_grid_of_warps(const tsvm_queue *queue, int64_t count) {
    return tsvm_grid_of_threads(queue, count * TSVM_WARP_THREADS);
}

tsvm_status *tsvm_launch(tsvm_queue *queue, tsvm_kernel_image image, const char *name,
                         tsvm_grid grid, const void *job, size_t bytes) {
    if (!grid.blocks[0] || !grid.blocks[1] || !grid.blocks[2])
        return NULL;
    CUfunction kernel = tsvm_map_get(&queue->kernels, name, TSVM_BY_ADDRESS);
    if (!kernel) {
        TSVM_TRY(tsvm_gpu_bind(queue->gpu));
        TSVM_TRY(tsvm_gpu_find_kernel(queue->gpu, image, name, &kernel));
        TSVM_TRY(tsvm_map_put(&queue->kernels, name, TSVM_BY_ADDRESS, kernel));
    }
    return tsvm_queue_submit(queue, &(tsvm_command){kernel, grid, .bytes = bytes}, job);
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

void tsvm_tidy_loop(tsvm_loop *loop) {
    const tsvm_loop given = *loop;
    size_t used = given.rank * sizeof(int64_t);
    memset(loop->size, 0, sizeof *loop - offsetof(tsvm_loop, size));
    memcpy(loop->size, given.size, used);
    for (int i = 0; i < given.count; i++) {
        const tsvm_operand *from = &given.operand[i];
        loop->operand[i].data = from->data;
        loop->operand[i].dtype = from->dtype;
        memcpy(loop->operand[i].stride, from->stride, used);
        if (!from->data)
            memcpy(&loop->operand[i].constant, &from->constant, tsvm_element_size(from->dtype));
    }
}
