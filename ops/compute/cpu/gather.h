/* Vector loops for indexing. */
#pragma once

#include "ops/compute/cpu/bags.h"
#include "ops/compute/portable/indexing.h"

/* The pairs of the two innermost dimensions, or a part of them. */
typedef struct {
    tsvm_dtype dtype;
    tsvm_isa isa;
    char *table, *plain;
    const int64_t *offsets;
    int64_t rows, columns;
    tsvm_pair row_step, step;
} tsvm_pair_block;

typedef void tsvm_pair_fn(const tsvm_pair_block *block);

typedef struct {
    /* Stops before the vector that has the first bad index, and says how many it did. */
    int64_t (*locate)(const tsvm_locate *job);
    /* These two are for rows that are contiguous slices of the table. The plain side is contiguous
     * too, or for a writer `repeats` one element. There may be no such writer. */
    tsvm_pair_fn *read_slices;
    tsvm_pair_fn *(*slice_writer)(tsvm_dtype dtype, tsvm_combine combine, bool repeats);
    tsvm_task_fn *fill_bags; /* its job is a tsvm_bags, and its items are bags */
} tsvm_gather_kernels;
TSVM_SIMD_DECLARE(tsvm_gather_kernels, tsvm_gather_kernels_for);
