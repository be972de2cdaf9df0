/* Cuts a loop into blocks of rows and columns, and moves and converts such blocks. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/loop.h"

/* Strides count elements. */
typedef struct {
    void *data;
    tsvm_dtype dtype;
    int64_t row_stride, column_stride;
} tsvm_loop_block;

static inline void *tsvm_block_at(const tsvm_loop_block *block, int64_t row, int64_t column) {
    int64_t at = row * block->row_stride + column * block->column_stride;
    return (char *)block->data + at * (int64_t)tsvm_element_size(block->dtype);
}

/* With rows for columns. */
static inline tsvm_loop_block tsvm_turned_block(const tsvm_loop_block *block) {
    return (tsvm_loop_block){block->data, block->dtype, block->column_stride, block->row_stride};
}

static inline tsvm_loop_block tsvm_first_block(const tsvm_operand *operand) {
    return (tsvm_loop_block){(void *)tsvm_operand_data(operand), operand->dtype, operand->stride[1],
                             operand->stride[0]};
}

/* Gets one block of each operand, and may change `blocks`. */
typedef void tsvm_block_fn(const void *job, tsvm_loop_block *blocks, int64_t rows, int64_t columns);

/* Covers the loop with blocks of at most `block_elements`, on several threads where it is long.
 * A thread takes at least `grain` elements. */
void tsvm_for_blocks(tsvm_exec *exec, const tsvm_loop *loop, int64_t block_elements, int64_t grain,
                     tsvm_block_fn *function, const void *job);

/* Some 10 microseconds of work that memory bounds. */
enum { TSVM_STREAM_GRAIN = 32768 };

void tsvm_convert_block(tsvm_isa isa, const tsvm_loop_block *to, const tsvm_loop_block *from,
                        int64_t rows, int64_t columns);

typedef struct {
    /* Blocks of one dtype, where `to` has column stride 1. Says whether `from` suited it. */
    bool (*move)(const tsvm_loop_block *to, const tsvm_loop_block *from, int64_t rows,
                 int64_t columns);
    /* A row of float32, from and to any real dtype. */
    void (*load)(float *to, tsvm_dtype dtype, const void *from, int64_t count);
    void (*store)(tsvm_dtype dtype, void *to, const float *from, int64_t count);
    /* The start of a row, between other common dtypes. Says how many elements it did. */
    int64_t (*cast)(tsvm_dtype to_dtype, void *to, tsvm_dtype from_dtype, const void *from,
                    int64_t count);
    /* `to` has column stride 1, and `from` row stride 1. Says whether the shape
     * suited it. */
    bool (*transpose)(const tsvm_loop_block *to, const tsvm_loop_block *from, int64_t rows,
                      int64_t columns);
} tsvm_copy_kernels;
TSVM_SIMD_DECLARE(tsvm_copy_kernels, tsvm_copy_kernels_for);
