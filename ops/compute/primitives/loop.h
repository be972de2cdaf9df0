/* A walk over several strided operands at once, as a descriptor holds it. */
#pragma once

#include "ops/compute/primitives/descriptor.h"

enum { TSVM_LOOP_OPERANDS = 9 };

/* One element of any dtype, at the start. */
typedef union {
    float f32;
    double f64;
    int64_t i64;
    double parts[2];
} tsvm_constant;

typedef struct {
    void *data; /* NULL where every element is `constant`; the strides are then 0 */
    tsvm_dtype dtype;
    tsvm_constant constant;
    int64_t stride[TSVM_MAX_RANK]; /* in elements; 0 where it is broadcast */
} tsvm_operand;

/* Dimension 0 is the innermost. In a descriptor the rank is at least 2, no size is 0, and
 * dimensions that could merge have: contiguous operands give sizes [n, 1]. */
typedef struct {
    int32_t rank, count;
    int64_t size[TSVM_MAX_RANK];
    tsvm_operand operand[TSVM_LOOP_OPERANDS];
} tsvm_loop;

TSVM_PORTABLE int64_t tsvm_loop_length(const tsvm_loop *loop) {
    int64_t length = 1;
    for (int d = 0; d < loop->rank; d++)
        length *= loop->size[d];
    return length;
}

TSVM_PORTABLE const void *tsvm_operand_data(const tsvm_operand *operand) {
    return operand->data ? operand->data : (const void *)&operand->constant;
}

/* Where an operand's element lies at a step of the walk, in elements from its data. */
TSVM_PORTABLE int64_t tsvm_loop_offset(const tsvm_loop *loop, int operand, int64_t step) {
    int64_t offset = 0;
    for (int d = 0; step != 0; d++) {
        offset += step % loop->size[d] * loop->operand[operand].stride[d];
        step /= loop->size[d];
    }
    return offset;
}
