/* Launches pooling, normalisation, softmax and recurrent cells. */
#include "ops/compute/cuda/kernels/nn/nn.h"

#include "ops/compute/cuda/kernels/nn/rows.h"
#include "ops/compute/cuda/launchers/teams.h"
#include "ops/compute/portable/ncdhw.h"
#include "ops/compute/primitives/iterator.h"
#include "ops/compute/primitives/reduce.h"

/* Whether each plane is one window. If so, `weight` is what its average divides by. */
static bool is_global(const tsvm_pool *job, int64_t *weight) {
    *weight = 1;
    for (int axis = 0; axis < 3; axis++) {
        tsvm_window window = tsvm_pool_window(job, axis, 0);
        if (job->out.size[2 + axis] > 1 || window.count != job->input.size[2 + axis])
            return false;
        *weight *= window.weight;
    }
    return tsvm_ncdhw_count(&job->input) > 0;
}

static tsvm_status *reduce_planes(tsvm_queue *queue, const tsvm_pool *job, int64_t weight) {
    const tsvm_ncdhw *input = &job->input, *out = &job->out;
    const int64_t *size = input->size, *stride = input->stride;
    tsvm_reduce reduce;
    memset(&reduce, 0, sizeof reduce);
    reduce.kind = job->average ? TSVM_REDUCE_SUM : TSVM_REDUCE_MAX;
    reduce.divisor = (double)(!job->average ? 1 : job->divisor ? job->divisor : weight);
    reduce.kept =
        (tsvm_loop){2,
                    2,
                    {size[1], size[0]},
                    {{input->data, job->dtype, .stride = {stride[1], stride[0]}},
                     {out->data, job->dtype, .stride = {out->stride[1], out->stride[0]}}}};
    reduce.reduced =
        (tsvm_loop){3,
                    1,
                    {size[4], size[3], size[2]},
                    {{input->data, job->dtype, .stride = {stride[4], stride[3], stride[2]}}}};
    tsvm_loop_finish(&reduce.kept);
    tsvm_loop_finish(&reduce.reduced);
    return tsvm_cuda_reduce(queue, &reduce);
}

tsvm_status *tsvm_cuda_pool(tsvm_queue *queue, const tsvm_pool *job) {
    int64_t weight;
    if (job->dtype != TSVM_INT64 && !job->indices && is_global(job, &weight))
        return reduce_planes(queue, job, weight);
    tsvm_pool_plan plan = {*job, job->out};
    plan.tasks.size[1] = tsvm_ceil_div(job->out.size[1], 4);
    int64_t tasks = tsvm_ncdhw_count(&plan.tasks);
    int64_t width = tsvm_pool_window(job, 2, job->out.size[4] / 2).count;
    plan.team = tsvm_team_of(tsvm_min(width / 2, tsvm_filling_threads(queue) / tasks));
    return tsvm_launch_pool(queue, job->dtype, tsvm_grid_of_threads(queue, tasks * plan.team),
                            &plan);
}

/* A block for each row, with as many threads as hold it, up to a full block. */
static tsvm_grid grid_of_rows(const tsvm_queue *queue, int64_t rows, int64_t length) {
    tsvm_grid grid = tsvm_grid_of_blocks(queue, rows);
    int64_t threads = tsvm_ceil_div(length, TSVM_HELD_ELEMENTS);
    grid.threads = (uint32_t)tsvm_min(grid.threads, tsvm_round_up(threads, TSVM_WARP_THREADS));
    return grid;
}

enum { HELD_BY_BLOCK = TSVM_HELD_ELEMENTS * TSVM_BLOCK_THREADS };

static bool can_hold(tsvm_dtype dtype, int64_t length) {
    return dtype != TSVM_FLOAT64 && length <= HELD_BY_BLOCK;
}

/* Pieces cost a second launch, which needs enough work. They also bound the terms that one thread
 * adds in float32. Each thread of a block merges one. */
static tsvm_status *cut_rows(tsvm_queue *queue, int64_t rows, int64_t length,
                             tsvm_row_pieces *out) {
    enum { LONG_ROW = 1 << 15, MANY_ELEMENTS = 1 << 17, LONGEST_PIECE = 1 << 20 };
    int64_t count = tsvm_ceil_div(length, LONGEST_PIECE);
    if (length >= LONG_ROW || rows * length >= MANY_ELEMENTS)
        count = tsvm_max(count, tsvm_min(tsvm_ceil_div(length, HELD_BY_BLOCK),
                                         tsvm_filling_threads(queue) / TSVM_BLOCK_THREADS / rows));
    out->count = (int32_t)tsvm_min(count, TSVM_BLOCK_THREADS);
    out->only_summarises = out->count > 1;
    return out->count == 1 ? NULL
                           : tsvm_gpu_scratch(queue, rows * out->count, sizeof *out->summaries,
                                              &out->summaries);
}

tsvm_status *tsvm_cuda_norm(tsvm_queue *queue, const tsvm_norm *job) {
    tsvm_norm_plan plan = {*job};
    TSVM_CLEAR_PADDING_AFTER(plan, norm.channels_last);
    TSVM_CLEAR_PADDING_AFTER(plan, norm.parameter_dtype);
    int64_t count = job->batch * job->channels * job->inner, rows = job->batch * job->groups;
    if (job->kind == TSVM_NORM_GIVEN)
        return tsvm_launch_norm_elements(
            queue, job->dtype, tsvm_grid_of_threads(queue, tsvm_ceil_div(count, 4)), &plan.norm);
    int64_t length = count / rows;
    if (job->groups == 1 && job->inner == 1 && can_hold(job->dtype, length))
        return tsvm_launch_held_layer_norm(queue, job->dtype, grid_of_rows(queue, rows, length),
                                           &plan.norm);
    TSVM_TRY(cut_rows(queue, rows, length, &plan.pieces));
    tsvm_grid grid = grid_of_rows(queue, rows * plan.pieces.count, length);
    if (plan.pieces.only_summarises)
        TSVM_TRY(tsvm_launch_norm_rows(queue, job->dtype, grid, &plan));
    plan.pieces.only_summarises = false;
    return tsvm_launch_norm_rows(queue, job->dtype, grid, &plan);
}

tsvm_status *tsvm_cuda_softmax(tsvm_queue *queue, const tsvm_softmax *job) {
    int64_t rows = job->outer * job->inner;
    /* Threads that each walk a column read neighbouring elements, but may be too few. */
    if (job->inner == 1
            ? job->length < TSVM_WARP_THREADS / 4
            : job->length < 4 * TSVM_WARP_THREADS || rows >= tsvm_filling_threads(queue) / 16)
        return tsvm_launch_softmax_columns(queue, job->dtype, tsvm_grid_of_threads(queue, rows),
                                           job);
    if (job->inner == 1 && can_hold(job->dtype, job->length))
        return tsvm_launch_held_softmax(queue, job->dtype, grid_of_rows(queue, rows, job->length),
                                        job);
    tsvm_softmax_plan plan = {*job};
    TSVM_TRY(cut_rows(queue, rows, job->length, &plan.pieces));
    tsvm_grid grid = grid_of_rows(queue, rows * plan.pieces.count, job->length);
    if (plan.pieces.only_summarises)
        TSVM_TRY(tsvm_launch_softmax_rows(queue, job->dtype, grid, &plan));
    plan.pieces.only_summarises = false;
    return tsvm_launch_softmax_rows(queue, job->dtype, grid, &plan);
}

tsvm_status *tsvm_cuda_rnn_cell(tsvm_queue *queue, const tsvm_rnn_cell *job) {
    tsvm_grid grid = tsvm_grid_of_threads(queue, job->batch * job->width);
    return tsvm_launch_rnn_cell(queue, job->dtype, grid, job);
}
