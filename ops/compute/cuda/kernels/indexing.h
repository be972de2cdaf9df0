/* The kernels of indexing.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/cuda/runtime/bad_index.h"
#include "ops/compute/primitives/indexing.h"

typedef struct {
    tsvm_locate locate;
    tsvm_check_slot slot;
} tsvm_locate_plan;

/* It writes nothing after a check has failed. */
typedef struct {
    tsvm_scatter scatter;
    const tsvm_bad_index_words *checks;
} tsvm_scatter_plan;

/* The mask is cut into `pieces` runs, each for one warp. */
typedef struct {
    tsvm_compact compact;
    int64_t pieces, run;
    int64_t *counts; /* of the true elements in each piece */
} tsvm_compact_plan;

/* One pass of a merge sort, which leaves sorted runs of `run` positions in each row. */
typedef struct {
    tsvm_sort sort;
    int64_t run;
    const int64_t *halves; /* [rows, length], in runs of half that; NULL in the first pass */
    int64_t *out;          /* [rows, kept] */
    int64_t kept;
} tsvm_sort_pass;

TSVM_PORTABLE int64_t tsvm_pair_count(const tsvm_pairs *pairs) {
    int64_t count = 1;
    for (int d = 0; d < pairs->rank; d++)
        count *= pairs->dim[d].size;
    return count;
}

TSVM_KERNEL(indexing, locate, tsvm_locate_plan)
TSVM_KERNEL(indexing, gather, tsvm_gather)
TSVM_KERNEL(indexing, scatter, tsvm_scatter_plan)
TSVM_TYPED_KERNEL(indexing, combine, tsvm_scatter_plan, TSVM_NUMBERS)
TSVM_KERNEL(indexing, count_true, tsvm_compact_plan)
TSVM_KERNEL(indexing, list_true, tsvm_compact_plan)
TSVM_KERNEL(indexing, sort_pass, tsvm_sort_pass)
TSVM_KERNEL(indexing, search, tsvm_search)
