/* Frees cycles of containers, which counting alone can't.
 *
 * Only a store into a container can close a cycle, and only where the types allow one, which few
 * models' do. The compiler marks those stores, and each makes a suspect of what it stores. So every
 * cycle holds a suspect, and a model with no such store pays nothing. */
#pragma once

#include "vm/value/future.h"

/* All zeros is an empty set. It holds a reference to each. */
typedef struct {
    TSVM_ARRAY(tsvm_ref *) refs;
    /* At this many, another collection has been paid for by the stores since the last. */
    size_t collect_at;
} tsvm_suspects;

/* Passes over a value that can't be part of a cycle. */
tsvm_status *tsvm_suspect(tsvm_suspects *suspects, tsvm_value value);
/* Frees the cycles that nothing else refers to. What remains in the set are the live cycles, if
 * there are any, and what they lead to. Where memory is too short to tell, nothing changes. */
void tsvm_collect_cycles(tsvm_suspects *suspects);
/* For when the suspects' owner is gone: empties each, and then the set. Needs no memory. */
void tsvm_break_cycles(tsvm_suspects *suspects);

/* tsvm_release for a value whose cycles are in no set of suspects. */
void tsvm_release_graph(tsvm_value value);
/* The same for a value that was made for the host, which says whether it needs that. */
static inline void tsvm_release_exported(tsvm_value value) {
    if (tsvm_is_counted(value) && value.ref->may_cycle)
        tsvm_release_graph(value);
    else
        tsvm_release(value);
}
