/* Softmax on the CPU. */
#include "ops/compute/cpu/nn/softmax.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/cpu/nn/float64_rows.h"
#include "ops/compute/portable/softmax.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

enum { EXPONENTIAL_COST = 4 };

static void softmax_doubles(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (int64_t row = begin; row < end; row++)
        tsvm_softmax_row_f64(job, row);
}

tsvm_status *tsvm_cpu_softmax(tsvm_exec *exec, const tsvm_softmax *job) {
    const tsvm_softmax_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_softmaxes);
    int64_t cost = job->length * EXPONENTIAL_COST;
    if (job->dtype == TSVM_FLOAT64 && job->inner == 1)
        tsvm_stoppable_for(exec, job->outer, tsvm_grain_for(4 * cost),
                           TSVM_SIMD_PICK(exec, tsvm_float64_rows)->softmax, job);
    else if (job->dtype == TSVM_FLOAT64)
        tsvm_stoppable_for(exec, job->outer * job->inner, tsvm_grain_for(cost * TSVM_SCALAR_COST),
                           softmax_doubles, job);
    else if (job->inner == 1)
        tsvm_stoppable_for(exec, job->outer, tsvm_grain_for(cost), kernels->rows, job);
    else
        tsvm_stoppable_for(exec, job->outer * tsvm_ceil_div(job->inner, TSVM_SOFTMAX_STRIP),
                           tsvm_grain_for(cost * tsvm_min(job->inner, TSVM_SOFTMAX_STRIP)),
                           kernels->strips, job);
    return NULL;
}
