/* Resampling on the CPU. */
#include "ops/compute/cpu/nn/resample.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/portable/resample.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

/* A piece of work starts with empty slots, so it should span several rows. */
enum { LEAST_ROWS = 8 };

static void resample_doubles(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_resample *job = context;
    int64_t position[5];
    (void)worker;
    tsvm_ncdhw_position(&job->out, begin, position);
    for (int64_t i = begin; i < end; i++, tsvm_ncdhw_advance(&job->out, position))
        tsvm_resample_element_f64(job, position);
}

tsvm_status *tsvm_cpu_resample(tsvm_exec *exec, const tsvm_resample *job) {
    int64_t count = tsvm_ncdhw_count(&job->out), slots = job->axes[0].most * job->axes[1].most;
    if (job->dtype == TSVM_FLOAT64) {
        tsvm_stoppable_for(exec, count,
                           tsvm_grain_for(slots * job->axes[2].most * TSVM_SCALAR_COST),
                           resample_doubles, job);
        return NULL;
    }
    tsvm_resample_plan plan = {job, job->channels_last ? job->out.size[1] : 1, slots};
    int64_t length = job->out.size[4] * plan.pixel;
    slots *= exec->thread_count;
    TSVM_TRY(tsvm_scratch(exec, slots, length * sizeof(float), &plan.slots));
    TSVM_TRY(tsvm_scratch(exec, slots, sizeof *plan.owners, &plan.owners));
    tsvm_stoppable_for(exec, count / length, tsvm_max(tsvm_grain_for(2 * length), LEAST_ROWS),
                       TSVM_SIMD_PICK(exec, tsvm_resampling)->rows, &plan);
    return NULL;
}
