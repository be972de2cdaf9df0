/* Launches pooling, normalisation, softmax, recurrent cells and attention. */
#include "ops/cuda/kernels/nn.h"

#include "ops/kernels/volume.h"

/* A block for each row, with a warp for every so many of its elements. */
static tsvm_grid grid_of_rows(const tsvm_queue *queue, int64_t rows, int64_t length) {
    enum { ELEMENTS_PER_WARP = 8 * TSVM_WARP_THREADS };
    tsvm_grid grid = tsvm_grid_of_blocks(queue, rows);
    int64_t warps = tsvm_ceil_div(length, ELEMENTS_PER_WARP);
    grid.threads = (uint32_t)tsvm_min(grid.threads, warps * TSVM_WARP_THREADS);
    return grid;
}

tsvm_status *tsvm_cuda_pool(tsvm_queue *queue, const tsvm_pool *job) {
    tsvm_grid grid = tsvm_grid_of_threads(queue, tsvm_volume_count(&job->out));
    return tsvm_launch_pool(queue, job->dtype, grid, job);
}

tsvm_status *tsvm_cuda_norm(tsvm_queue *queue, const tsvm_norm *job) {
    int64_t count = job->batch * job->channels * job->inner, rows = job->batch * job->groups;
    if (job->kind == TSVM_NORM_GIVEN)
        return tsvm_launch_norm_elements(queue, job->dtype, tsvm_grid_of_threads(queue, count),
                                         job);
    return tsvm_launch_norm_rows(queue, job->dtype, grid_of_rows(queue, rows, count / rows), job);
}

tsvm_status *tsvm_cuda_softmax(tsvm_queue *queue, const tsvm_softmax *job) {
    if (job->inner > 1 || job->length < TSVM_WARP_THREADS / 4)
        return tsvm_launch_softmax_columns(
            queue, job->dtype, tsvm_grid_of_threads(queue, job->outer * job->inner), job);
    return tsvm_launch_softmax_rows(queue, job->dtype, grid_of_rows(queue, job->outer, job->length),
                                    job);
}

tsvm_status *tsvm_cuda_rnn_cell(tsvm_queue *queue, const tsvm_rnn_cell *job) {
    tsvm_grid grid = tsvm_grid_of_threads(queue, job->batch * job->width);
    return tsvm_launch_rnn_cell(queue, job->dtype, grid, job);
}

tsvm_status *tsvm_cuda_attention(tsvm_queue *queue, const tsvm_attention *job) {
    tsvm_grid grid = tsvm_grid_of_warps(queue, job->batch * job->heads * job->queries);
    return tsvm_launch_attention(queue, job->dtype, grid, job);
}
