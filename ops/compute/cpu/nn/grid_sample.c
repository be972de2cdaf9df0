/* Grid sampling on the CPU. */
#include "ops/compute/cpu/nn/grid_sample.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/portable/grid_sample.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

static void sample_one_by_one(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tsvm_grid_sample *job = context;
    for (int64_t point = begin; point < end; point++)
        (job->dtype == TSVM_FLOAT32 ? tsvm_grid_sample_point_f32
                                    : tsvm_grid_sample_point_f64)(job, point);
}

static bool suits_vectors(const tsvm_grid_sample *job) {
    int64_t reach = 0;
    for (int d = 2; d < 5; d++) {
        if (job->input.size[d] >= 1 << 22)
            return false;
        reach += (job->input.size[d] - 1) * job->input.stride[d];
    }
    return job->dtype == TSVM_FLOAT32 && reach <= INT32_MAX;
}

tsvm_status *tsvm_cpu_grid_sample(tsvm_exec *exec, const tsvm_grid_sample *job) {
    /* Many points use each line of a channel several times, but their taps leave the first-level
     * cache, which only many channels repay. */
    enum { TAPS_FOR_EACH_CHANNEL = 256, MOST_TAPS = 8192 };
    int64_t points = job->input.size[0] * job->points, channels = job->input.size[1];
    int64_t grain = tsvm_grain_for((channels + 1) * TSVM_SCALAR_COST);
    if (!suits_vectors(job)) {
        tsvm_stoppable_for(exec, points, grain, sample_one_by_one, job);
        return NULL;
    }
    tsvm_grid_plan plan = {job, job->filter == TSVM_GRID_CUBIC    ? 16
                                : job->filter == TSVM_GRID_LINEAR ? 1 << job->rank
                                                                  : 1};
    plan.run =
        tsvm_min(channels, MOST_TAPS / TAPS_FOR_EACH_CHANNEL) * TAPS_FOR_EACH_CHANNEL / plan.taps;
    plan.run = tsvm_min(plan.run, tsvm_round_up(job->points, 16));
    TSVM_TRY(tsvm_scratch(exec, plan.run * plan.taps, TSVM_GRID_TAP_BYTES * exec->thread_count,
                          &plan.scratch));
    tsvm_stoppable_for(exec, points, tsvm_max(grain, plan.run / 4),
                       TSVM_SIMD_PICK(exec, tsvm_grid_sampling)->sample, &plan);
    return NULL;
}
