/* embedding_bag in one pass, which no combination of primitives gives. */
#pragma once

#include "ops/compute/cpu/isa.h"

/* Sums, or with `averages` the means, of rows of a float32 table. No count is 0. */
typedef struct {
    const float *table;
    const int64_t *offsets; /* of a row for each index */
    const float *weights;   /* for each index, or NULL */
    const int64_t *starts;  /* of each bag among the indices; they never fall, or pass the end */
    int64_t bags, indices, columns;
    int64_t padding; /* the offset of a row that is left out, or -1 */
    bool averages;
    float *out;
} tsvm_bags;

tsvm_status *tsvm_cpu_bags(tsvm_exec *exec, const tsvm_bags *job);
