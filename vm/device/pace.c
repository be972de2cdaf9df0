/* The parallel loop that can be stopped. */
#include "vm/device/pace.h"

#include "vm/base/portable.h"

enum { GRAINS_BETWEEN_QUESTIONS = 32 };

typedef struct {
    const tsvm_exec *exec;
    tsvm_task_fn *task;
    const void *job;
    int64_t stretch; /* items */
} stoppable_job;

static void run_until_stopped(const void *job, int64_t begin, int64_t end, int worker) {
    const stoppable_job *work = job;
    for (int64_t count; begin < end && !tsvm_exec_must_stop(work->exec); begin += count) {
        count = tsvm_min(work->stretch, end - begin);
        work->task(work->job, begin, begin + count, worker);
    }
}

void tsvm_stoppable_for(tsvm_exec *exec, int64_t count, int64_t grain, tsvm_task_fn *task,
                        const void *job) {
    /* A grain of one item says nothing of how long that takes. */
    int64_t stretch = grain > 1 ? tsvm_min(grain, INT32_MAX) * GRAINS_BETWEEN_QUESTIONS : 1;
    if (count <= stretch)
        tsvm_parallel_for(exec, count, grain, task, job);
    else
        tsvm_parallel_for(exec, count, grain, run_until_stopped,
                          &(stoppable_job){exec, task, job, stretch});
}
