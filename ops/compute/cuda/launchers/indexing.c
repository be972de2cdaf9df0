/* Launches the primitives that index, compact and sort. */
#include "ops/compute/cuda/kernels/indexing.h"

#include "ops/compute/cuda/runtime/checks.h"

tsvm_status *tsvm_cuda_locate(tsvm_queue *queue, const tsvm_locate *job) {
    tsvm_locate_plan plan = {*job};
    /* Only a message needs these, and what is beyond the rank may be anything. */
    memset(plan.locate.range.index_size, 0, sizeof job->range.index_size);
    TSVM_TRY(tsvm_checks_add(queue, tsvm_bad_index, &job->range, &plan.slot));
    return tsvm_launch_locate(queue, tsvm_grid_of_threads(queue, job->count), &plan);
}

static void tidy_pairs(tsvm_pairs *pairs) {
    memset(pairs->dim + pairs->rank, 0, (TSVM_MAX_RANK - pairs->rank) * sizeof *pairs->dim);
}

tsvm_status *tsvm_cuda_gather(tsvm_queue *queue, const tsvm_gather *job) {
    tsvm_gather tidy = *job;
    tidy_pairs(&tidy.pairs);
    return tsvm_launch_gather(queue, tsvm_grid_of_threads(queue, tsvm_pair_count(&job->pairs)),
                              &tidy);
}

tsvm_status *tsvm_cuda_scatter(tsvm_queue *queue, const tsvm_scatter *job) {
    tsvm_scatter_plan tidy = {*job, tsvm_checks_outcome(queue)};
    tidy_pairs(&tidy.scatter.pairs);
    tsvm_grid grid = tsvm_grid_of_threads(queue, tsvm_pair_count(&job->pairs));
    if (job->combine == TSVM_COMBINE_ASSIGN)
        return tsvm_launch_scatter(queue, grid, &tidy);
    return tsvm_launch_combine(queue, job->pairs.dtype, grid, &tidy);
}

tsvm_status *tsvm_cuda_compact(tsvm_queue *queue, const tsvm_compact *job) {
    /* Each piece adds up the counts of all before it, which bounds their number. */
    enum { SHORTEST_RUN = 16 * TSVM_WARP_THREADS, MOST_PIECES = 2048 };
    tsvm_compact_plan plan = {*job};
    plan.run = tsvm_round_up(tsvm_ceil_div(job->count, MOST_PIECES), SHORTEST_RUN);
    plan.pieces = tsvm_ceil_div(job->count, plan.run);
    tsvm_grid grid = tsvm_grid_of_warps(queue, plan.pieces);
    if (plan.pieces > 1) {
        TSVM_TRY(tsvm_gpu_scratch(queue, plan.pieces, sizeof *plan.counts, &plan.counts));
        TSVM_TRY(tsvm_launch_count_true(queue, grid, &plan));
    }
    return tsvm_launch_list_true(queue, grid, &plan);
}

tsvm_status *tsvm_cuda_sort(tsvm_queue *queue, const tsvm_sort *job) {
    enum { FIRST_RUN = 64 };
    int64_t count = job->rows * job->length, *spare[2];
    for (int i = 0; i < 2 && job->length > FIRST_RUN << i; i++)
        TSVM_TRY(tsvm_gpu_scratch(queue, count, sizeof(int64_t), &spare[i]));
    tsvm_sort_pass pass = {*job, FIRST_RUN};
    for (int i = 0;; i++, pass.run *= 2) {
        bool last = pass.run >= job->length;
        pass.halves = pass.out;
        pass.out = last ? job->order : spare[i % 2];
        pass.kept = last ? job->kept : job->length;
        TSVM_TRY(tsvm_launch_sort_pass(queue, tsvm_grid_of_threads(queue, count), &pass));
        if (last)
            return NULL;
    }
}

tsvm_status *tsvm_cuda_search(tsvm_queue *queue, const tsvm_search *job) {
    return tsvm_launch_search(queue, tsvm_grid_of_threads(queue, job->rows * job->count), job);
}
