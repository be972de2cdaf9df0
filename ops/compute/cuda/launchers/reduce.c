/* Launches reductions and scans. */
#include "ops/compute/cuda/kernels/reduce.h"

/* A result is cut into pieces while the GPU has threads to spare, and each still has this much. */
enum { LEAST_STEPS = 64, ENOUGH_THREADS = 1 << 17 };

static bool is_narrow(tsvm_dtype dtype) {
    return dtype == TSVM_FLOAT32 || tsvm_dtype_is_half(dtype);
}

/* An extreme is exact in any case. */
static bool is_narrow_result(const tsvm_reduce *job) {
    if (job->kind == TSVM_REDUCE_MAX || job->kind == TSVM_REDUCE_MIN)
        return true;
    return job->kind != TSVM_REDUCE_PRODUCT && is_narrow(job->kept.operand[1].dtype);
}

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
    tsvm_grid grid = tsvm_grid_of_threads(queue, tasks * plan.team);
    tsvm_dtype dtype = job->kept.operand[0].dtype;
    TSVM_TRY(is_narrow(dtype) && is_narrow_result(job)
                 ? tsvm_launch_tally_floats(queue, dtype, grid, &plan)
                 : tsvm_launch_tally_pieces(queue, grid, &plan));
    if (plan.pieces == 1)
        return NULL;
    return tsvm_launch_merge_pieces(queue, tsvm_grid_of_warps(queue, plan.results), &plan);
}

tsvm_status *tsvm_cuda_scan(tsvm_queue *queue, const tsvm_scan *job) {
    /* Three launches must save more steps than they cost. */
    enum { LEAST_ACROSS = 8, LEAST_SPLIT_STEPS = 64 };
    tsvm_scan_plan plan = {*job, .phase = TSVM_SCAN_RUNS};
    TSVM_CLEAR_PADDING_AFTER(plan, scan.out_dtype);
    int64_t lines = job->outer * job->inner, pieces = 1;
    plan.team =
        job->inner >= LEAST_ACROSS || job->length < TSVM_WARP_THREADS / 2 ? 1 : TSVM_WARP_THREADS;
    if (job->length / plan.team >= LEAST_SPLIT_STEPS && lines * plan.team <= ENOUGH_THREADS / 4)
        pieces = tsvm_min((int64_t)sqrt((double)job->length), ENOUGH_THREADS / plan.team / lines);
    plan.run = tsvm_round_up(tsvm_ceil_div(job->length, pieces), plan.team);
    plan.pieces = tsvm_ceil_div(job->length, plan.run);
    if (plan.pieces > 1) {
        TSVM_TRY(tsvm_gpu_scratch(queue, lines * plan.pieces, sizeof *plan.tallies, &plan.tallies));
        plan.phase = TSVM_TALLY_RUNS;
    }
    for (; plan.phase <= TSVM_SCAN_RUNS; plan.phase++) {
        int64_t tasks = lines * (plan.phase == TSVM_SCAN_TALLIES ? 1 : plan.pieces);
        TSVM_TRY(tsvm_launch_scan(queue, tsvm_grid_of_threads(queue, tasks * plan.team), &plan));
    }
    return NULL;
}
