/* Where each value dies, so that it is moved at its last use and released on every other path. */
#pragma once

#include "vm/ir/ir.h"

typedef struct tsvm_death {
    const tsvm_ssa *value;
    const struct tsvm_death *next;
} tsvm_death;

typedef struct {
    tsvm_arena arena;
    tsvm_map deaths;
} tsvm_liveness;

/* Sets `last` on every use. Free `out` even after a failure. */
tsvm_status *tsvm_find_liveness(const tsvm_graph *graph, tsvm_liveness *out);
/* The values from outside that die unread on entering a branch, given its block, or on leaving a
 * loop, given its node. Values that have no use at all are not listed. */
const tsvm_death *tsvm_deaths_at(const tsvm_liveness *liveness, const void *point);
void tsvm_liveness_free(tsvm_liveness *liveness);
