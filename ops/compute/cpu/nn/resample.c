/* Resampling on the CPU. */
#include "ops/compute/cpu/nn/resample.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/portable/ncdhw.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

/* A piece of work starts with empty slots, so it should span several rows. */
enum { LEAST_ROWS = 8 };

tsvm_status *tsvm_cpu_resample(tsvm_exec *exec, const tsvm_resample *job) {
    int64_t count = tsvm_ncdhw_count(&job->out), slots = job->axes[0].most * job->axes[1].most;
    const tsvm_resample_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_resampling);
    tsvm_resample_plan plan = {job, job->channels_last ? job->out.size[1] : 1, slots};
    int64_t length = job->out.size[4] * plan.pixel;
    slots *= exec->thread_count;
    TSVM_TRY(tsvm_scratch(exec, slots, length * tsvm_element_size(job->dtype), &plan.slots));
    TSVM_TRY(tsvm_scratch(exec, slots, sizeof *plan.owners, &plan.owners));
    tsvm_stoppable_for(exec, count / length, tsvm_max(tsvm_grain_for(2 * length), LEAST_ROWS),
                       job->dtype == TSVM_FLOAT32 ? kernels->f32 : kernels->f64, &plan);
    return NULL;
}
