/* Launches pooling, normalisation, softmax, recurrent cells and attention. */
#include "ops/compute/cuda/kernels/nn.h"

#include "ops/compute/cuda/kernels/dense.h"
#include "ops/compute/cuda/kernels/rows.h"
#include "ops/compute/portable/ncdhw.h"

/* A block for each row, with as many threads as hold it, up to a full block. */
static tsvm_grid grid_of_rows(const tsvm_queue *queue, int64_t rows, int64_t length) {
    tsvm_grid grid = tsvm_grid_of_blocks(queue, rows);
    int64_t threads = tsvm_ceil_div(length, TSVM_HELD_ELEMENTS);
    grid.threads = (uint32_t)tsvm_min(grid.threads, tsvm_round_up(threads, TSVM_WARP_THREADS));
    return grid;
}

static bool can_hold(tsvm_dtype dtype, int64_t length) {
    return dtype == TSVM_FLOAT32 && length <= (int64_t)TSVM_HELD_ELEMENTS * TSVM_BLOCK_THREADS;
}

tsvm_status *tsvm_cuda_pool(tsvm_queue *queue, const tsvm_pool *job) {
    tsvm_grid grid = tsvm_grid_of_threads(queue, tsvm_ncdhw_count(&job->out));
    return tsvm_launch_pool(queue, job->dtype, grid, job);
}

tsvm_status *tsvm_cuda_norm(tsvm_queue *queue, const tsvm_norm *job) {
    int64_t count = job->batch * job->channels * job->inner, rows = job->batch * job->groups;
    if (job->kind == TSVM_NORM_GIVEN)
        return tsvm_launch_norm_elements(queue, job->dtype, tsvm_grid_of_threads(queue, count),
                                         job);
    tsvm_grid grid = grid_of_rows(queue, rows, count / rows);
    if (job->groups == 1 && job->inner == 1 && can_hold(job->dtype, job->channels))
        return tsvm_launch_held_layer_norm(queue, grid, job);
    return tsvm_launch_norm_rows(queue, job->dtype, grid, job);
}

tsvm_status *tsvm_cuda_softmax(tsvm_queue *queue, const tsvm_softmax *job) {
    if (job->inner > 1 || job->length < TSVM_WARP_THREADS / 4)
        return tsvm_launch_softmax_columns(
            queue, job->dtype, tsvm_grid_of_threads(queue, job->outer * job->inner), job);
    tsvm_grid grid = grid_of_rows(queue, job->outer, job->length);
    if (can_hold(job->dtype, job->length))
        return tsvm_launch_held_softmax(queue, grid, job);
    return tsvm_launch_softmax_rows(queue, job->dtype, grid, job);
}

tsvm_status *tsvm_cuda_rnn_cell(tsvm_queue *queue, const tsvm_rnn_cell *job) {
    tsvm_grid grid = tsvm_grid_of_threads(queue, job->batch * job->width);
    return tsvm_launch_rnn_cell(queue, job->dtype, grid, job);
}

tsvm_status *tsvm_cuda_attention(tsvm_queue *queue, const tsvm_attention *job) {
    /* With fewer queries, as when a decoder takes one token, most of a tile would be empty. */
    enum { LEAST_QUERIES = 8, MOST_TILES = 65535 };
    int64_t heads = job->batch * job->heads, down = tsvm_ceil_div(job->queries, TSVM_TILE);
    int64_t across = tsvm_ceil_div(job->value_depth, TSVM_TILE);
    if (job->dtype == TSVM_FLOAT32 && job->queries >= LEAST_QUERIES &&
        tsvm_max(down, across) <= MOST_TILES && tsvm_max(heads, job->depth) <= TSVM_MOST_EXTENT)
        return tsvm_launch_tiled_attention(
            queue, (tsvm_grid){{heads, down, across}, TSVM_BLOCK_THREADS}, job);
    return tsvm_launch_attention(queue, job->dtype, tsvm_grid_of_warps(queue, heads * job->queries),
                                 job);
}
