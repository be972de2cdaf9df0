/* Launches reductions and scans. */
#include "ops/compute/cuda/kernels/reduce.h"

/* A result is cut into pieces while the GPU has threads to spare, and each still has this much. */
enum { LEAST_STEPS = 64, ENOUGH_THREADS = 1 << 17 };

tsvm_status *tsvm_cuda_reduce(tsvm_queue *queue, const tsvm_reduce *job) {
    tsvm_reduce_plan plan = {*job, tsvm_loop_length(&job->kept), tsvm_loop_length(&job->reduced)};
    tsvm_tidy_loop(&plan.reduce.kept);
    tsvm_tidy_loop(&plan.reduce.reduced);
    /* Neighbouring threads should read neighbouring elements. */
    bool across = plan.results >= TSVM_WARP_THREADS && job->kept.operand[0].stride[0] == 1;
    plan.team = across || plan.length < TSVM_WARP_THREADS / 2 ? 1 : TSVM_WARP_THREADS;
    plan.pieces = tsvm_max(1, tsvm_min(plan.length / plan.team / LEAST_STEPS,
                                       ENOUGH_THREADS / plan.team / tsvm_max(plan.results, 1)));
    int64_t tasks = plan.results * plan.pieces;
    if (plan.pieces > 1)
        TSVM_TRY(tsvm_gpu_scratch(queue, tasks, sizeof *plan.tallies, &plan.tallies));
    TSVM_TRY(
        tsvm_launch_tally_pieces(queue, tsvm_grid_of_threads(queue, tasks * plan.team), &plan));
    if (plan.pieces == 1)
        return NULL;
    return tsvm_launch_merge_pieces(queue, tsvm_grid_of_warps(queue, plan.results), &plan);
}

tsvm_status *tsvm_cuda_scan(tsvm_queue *queue, const tsvm_scan *job) {
    return tsvm_launch_scan(queue, tsvm_grid_of_threads(queue, job->outer * job->inner), job);
}
