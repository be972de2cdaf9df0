/* How long loops notice a time limit or an interrupt. One that stops early leaves its output
 * unfinished, so tsvm_exec_poll must follow before that is used. It does after every primitive. */
#pragma once

#include "vm/device/exec.h"

enum { TSVM_WORK_BETWEEN_POLLS = 1 << 20 };

/* Counts a loop's work, and asks about once a millisecond. Each thread has its own. */
typedef struct {
    const tsvm_exec *exec;
    int64_t work; /* since it last asked */
} tsvm_pace;

/* `work` is about the nanoseconds since the last use. Once true, it stays so. */
static inline bool tsvm_pace_stops(tsvm_pace *pace, int64_t work) {
    if (__builtin_expect((pace->work += work) < TSVM_WORK_BETWEEN_POLLS, 1))
        return false;
    pace->work = tsvm_exec_must_stop(pace->exec) ? TSVM_WORK_BETWEEN_POLLS : 0;
    return pace->work > 0;
}

/* The same for a handler, with the exec's own count. */
static inline tsvm_status *tsvm_exec_pace(tsvm_exec *exec, int64_t work) {
    if (__builtin_expect((exec->unpolled_work += work) < TSVM_WORK_BETWEEN_POLLS, 1))
        return NULL;
    exec->unpolled_work = 0;
    return tsvm_exec_poll(exec);
}

/* As tsvm_parallel_for, but it leaves the rest of the items out once the work must stop. A task
 * whose single items may be long needs a pace as well. */
void tsvm_stoppable_for(tsvm_exec *exec, int64_t count, int64_t grain, tsvm_task_fn *task,
                        const void *job);
