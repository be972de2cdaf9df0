/* The kernels of softmax.cu and norm.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/norm.h"
#include "ops/compute/primitives/softmax.h"

/* A block holds a row in its registers, with this many elements in each thread. */
enum { TSVM_HELD_ELEMENTS = 16 };

/* What a block learns of its piece of a row. A norm has the mean and the sum of squared deviations,
 * and a softmax the largest element and the sum of exponentials. */
typedef struct {
    double count, centre, sum;
} tsvm_row_summary;

/* Where rows are too few to fill the GPU, each is cut into pieces for a block each. The kernel then
 * runs twice: to summarise the pieces, and to merge the summaries and write. */
typedef struct {
    int32_t count, only_summarises;
    tsvm_row_summary *summaries; /* [rows, count] */
} tsvm_row_pieces;

typedef struct {
    tsvm_softmax softmax;
    tsvm_row_pieces pieces;
} tsvm_softmax_plan;

typedef struct {
    tsvm_norm norm;
    tsvm_row_pieces pieces;
} tsvm_norm_plan;

TSVM_TYPED_KERNEL(softmax, held_softmax, tsvm_softmax, TSVM_FLOATS)
TSVM_TYPED_KERNEL(softmax, softmax_rows, tsvm_softmax_plan, TSVM_FLOATING)
TSVM_TYPED_KERNEL(softmax, softmax_columns, tsvm_softmax, TSVM_FLOATING)

TSVM_TYPED_KERNEL(norm, held_layer_norm, tsvm_norm, TSVM_FLOATS)
TSVM_TYPED_KERNEL(norm, norm_rows, tsvm_norm_plan, TSVM_FLOATING)
TSVM_TYPED_KERNEL(norm, norm_elements, tsvm_norm, TSVM_FLOATING)
