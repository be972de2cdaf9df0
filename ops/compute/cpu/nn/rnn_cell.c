/* Recurrent cells on the CPU. */
#include "ops/compute/cpu/nn/rnn_cell.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/portable/rnn_cell.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

enum { GATE_COST = 6 };

static void step_doubles(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_rnn_cell *job = context;
    (void)worker;
    for (int64_t row = begin; row < end; row++)
        for (int64_t column = 0; column < job->width; column++)
            tsvm_rnn_cell_element_f64(job, row, column);
}

tsvm_status *tsvm_cpu_rnn_cell(tsvm_exec *exec, const tsvm_rnn_cell *job) {
    tsvm_task_fn *task =
        job->dtype == TSVM_FLOAT64 ? step_doubles : TSVM_SIMD_PICK(exec, tsvm_rnn_cells)->rows;
    tsvm_stoppable_for(exec, job->batch,
                       tsvm_grain_for(job->width * tsvm_cell_gates(job->kind) * GATE_COST), task,
                       job);
    return NULL;
}
