/* Sequences and random numbers on the CPU. */
#include "ops/compute/portable/generate.h"

#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

static void sequence_task(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tsvm_sequence sequence = *(const tsvm_sequence *)job;
    if (sequence.whole && sequence.dtype == TSVM_INT64) {
        for (int64_t i = begin; i < end; i++)
            ((int64_t *)sequence.out)[i] = sequence.first + i * sequence.stride;
        return;
    }
    for (int64_t i = begin; i < end; i++)
        tsvm_sequence_element(&sequence, i);
}

tsvm_status *tsvm_cpu_sequence(tsvm_exec *exec, const tsvm_sequence *job) {
    tsvm_stoppable_for(exec, job->count, 16384, sequence_task, job);
    return NULL;
}

/* aten::rand's loop is inlined with constants, which leaves no switch or call in it. */
__attribute__((flatten)) static void uniform_floats(tsvm_random job, int64_t begin, int64_t end) {
    job.distribution = TSVM_RANDOM_UNIFORM;
    job.dtype = TSVM_FLOAT32;
    for (int64_t i = begin; i < end; i++)
        tsvm_random_element(&job, i);
}

static void random_task(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tsvm_random *asked = job;
    if (asked->distribution == TSVM_RANDOM_UNIFORM && asked->dtype == TSVM_FLOAT32) {
        uniform_floats(*asked, begin, end);
        return;
    }
    for (int64_t i = begin; i < end; i++)
        tsvm_random_element(asked, i);
}

tsvm_status *tsvm_cpu_random(tsvm_exec *exec, const tsvm_random *job) {
    tsvm_stoppable_for(exec, job->count, 2048, random_task, job);
    return NULL;
}
