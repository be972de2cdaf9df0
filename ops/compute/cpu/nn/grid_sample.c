/* Grid sampling on the CPU. */
#include "ops/compute/cpu/nn/grid_sample.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/portable/grid_sample.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

static void sample_doubles(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (int64_t point = begin; point < end; point++)
        tsvm_grid_sample_point_f64(job, point);
}

static bool suits_bilinear_kernel(const tsvm_grid_sample *job) {
    const int64_t *size = job->input.size, *stride = job->input.stride;
    return job->rank == 2 && job->filter == TSVM_GRID_LINEAR &&
           job->padding != TSVM_GRID_REFLECTION && size[3] < 1 << 22 && size[4] < 1 << 22 &&
           (size[3] - 1) * stride[3] + (size[4] - 1) * stride[4] <= INT32_MAX;
}

tsvm_status *tsvm_cpu_grid_sample(tsvm_exec *exec, const tsvm_grid_sample *job) {
    const tsvm_grid_sample_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_grid_sampling);
    tsvm_task_fn *task = job->dtype == TSVM_FLOAT64   ? sample_doubles
                         : suits_bilinear_kernel(job) ? kernels->bilinear
                                                      : kernels->any;
    tsvm_stoppable_for(exec, job->input.size[0] * job->points,
                       tsvm_grain_for((job->input.size[1] + 1) * TSVM_SCALAR_COST), task, job);
    return NULL;
}
