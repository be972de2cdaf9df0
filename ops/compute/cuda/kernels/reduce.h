/* The kernels of reduce.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/portable/reduce.h"

/* Each result's elements are cut into `pieces` runs, and a team of threads tallies each run. */
typedef struct {
    tsvm_reduce reduce;
    int64_t results, length, pieces;
    int32_t team;        /* 1, or a warp */
    tsvm_tally *tallies; /* [results, pieces]; NULL with one piece */
} tsvm_reduce_plan;

TSVM_KERNEL(reduce, tally_pieces, tsvm_reduce_plan)
TSVM_KERNEL(reduce, merge_pieces, tsvm_reduce_plan)
TSVM_KERNEL(reduce, scan, tsvm_scan)
