/* Sequences and random numbers on the CPU. */
#include "ops/kernels/generate.h"

#include "ops/primitives/primitives.h"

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
    tsvm_parallel_for(exec, job->count, 16384, sequence_task, job);
    return NULL;
}

static void random_task(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (int64_t i = begin; i < end; i++)
        tsvm_random_element(job, i);
}

tsvm_status *tsvm_cpu_random(tsvm_exec *exec, const tsvm_random *job) {
    tsvm_parallel_for(exec, job->count, 2048, random_task, job);
    return NULL;
}
