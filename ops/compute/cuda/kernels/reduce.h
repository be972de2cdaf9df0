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

/* Each line is cut into `pieces` runs of `run` elements, and a team of threads scans each run. With
 * several, the kernel runs once for each phase. */
typedef enum { TSVM_TALLY_RUNS, TSVM_SCAN_TALLIES, TSVM_SCAN_RUNS } tsvm_scan_phase;

typedef struct {
    tsvm_scan scan;
    int64_t pieces, run;
    int32_t team; /* 1, or a warp */
    tsvm_scan_phase phase;
    tsvm_tally *tallies; /* [lines, pieces] */
} tsvm_scan_plan;

TSVM_KERNEL(reduce, tally_pieces, tsvm_reduce_plan)
/* For sums and extremes whose result is no wider than float32. */
TSVM_TYPED_KERNEL(reduce, tally_floats, tsvm_reduce_plan, TSVM_FLOATS)
TSVM_KERNEL(reduce, merge_pieces, tsvm_reduce_plan)
TSVM_KERNEL(reduce, scan, tsvm_scan_plan)
