/* Maps to, from and between levels on the CPU. */
#include "ops/compute/cpu/grain.h"
#include "ops/compute/portable/quantised.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

static void map_elements(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (; begin < end; begin++)
        tsvm_map_level(job, begin);
}

tsvm_status *tsvm_cpu_level_map(tsvm_exec *exec, const tsvm_level_map *job) {
    tsvm_stoppable_for(exec, tsvm_loop_length(&job->loop), tsvm_grain_for(TSVM_SCALAR_COST),
                       map_elements, job);
    return NULL;
}
