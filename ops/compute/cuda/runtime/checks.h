/* Checks of indices and divisors that a GPU makes, and whose outcome the host reads later. */
#pragma once

#include "ops/compute/cuda/runtime/queue.h"
#include "ops/compute/primitives/indexing.h"

/* Makes the error for what a kernel has reported. */
typedef tsvm_status *tsvm_fault_fn(const tsvm_index_range *range, int64_t position, int64_t value);

/* Gives a kernel a place to report to. */
tsvm_status *tsvm_checks_add(tsvm_queue *queue, tsvm_fault_fn *fault, const tsvm_index_range *range,
                             tsvm_check_slot *out);
/* What a later kernel can read to learn whether one has failed; NULL where none is pending. */
static inline const tsvm_bad_index_words *tsvm_checks_outcome(const tsvm_queue *queue) {
    return queue->checks.count ? (const tsvm_bad_index_words *)queue->bad_index : NULL;
}

/* Reading the outcome takes these three in turn, with a wait for the queue after the first. `words`
 * are pinned. */
tsvm_status *tsvm_checks_fetch(tsvm_queue *queue, tsvm_bad_index_words *words);
/* Says whether one failed. Where that was made before the one numbered `*earliest`, over all of the
 * context's queues, it replaces that and `*error`, and takes back the random numbers that were
 * drawn since. */
bool tsvm_checks_read(const tsvm_exec *exec, const tsvm_index_checks *checks,
                      const tsvm_bad_index_words *words, uint64_t *earliest, tsvm_status **error,
                      uint64_t *random_position);
void tsvm_checks_clear(tsvm_index_checks *checks);
