/* Feeds the rows of a block to a formula's kernel, which takes only whole vectors. */
#include "ops/compute/cpu/pointwise.h"
#include "ops/compute/cpu/simd/vector_bytes.h"

VEC_INLINE void apply_with(tsvm_formula_kernel *kernel, int count, const tsvm_loop_block *blocks,
                           int64_t rows, int64_t columns) {
    int64_t size = (int64_t)tsvm_element_size(blocks[0].dtype);
    int64_t vectors = (int64_t)((uint64_t)(columns * size) / sizeof(vec));
    int64_t whole = vectors * (int64_t)sizeof(vec), left = columns * size - whole;
    int64_t step[TSVM_MAX_OPERANDS];
    VEC_FOR (int k = 0; k < count; k++)
        step[k] = blocks[1 + k].column_stride * (int64_t)sizeof(vec);
    for (int64_t row = 0; row < rows; row++) {
        char *out = (char *)blocks[0].data + row * blocks[0].row_stride * size;
        /* An operand that is constant along the row, or what is left of one that is not. */
        vec held[TSVM_MAX_OPERANDS], last;
        const void *from[TSVM_MAX_OPERANDS];
        VEC_FOR (int k = 0; k < count; k++) {
            from[k] = (const char *)blocks[1 + k].data + row * blocks[1 + k].row_stride * size;
            if (!step[k]) {
                held[k] = vec_splat_element(from[k], size);
                from[k] = &held[k];
            }
        }
        if (vectors)
            kernel(out, from, step, vectors);
        if (!left)
            continue;
        VEC_FOR (int k = 0; k < count; k++) {
            if (step[k])
                held[k] = vec_load_bytes((const char *)from[k] + whole, left);
            from[k] = &held[k];
        }
        kernel(&last, from, step, 1);
        vec_store_bytes(out + whole, last, left);
    }
}

static void apply(tsvm_formula_kernel *kernel, int count, const tsvm_loop_block *blocks,
                  int64_t rows, int64_t columns) {
    bool rows_join = rows > 1;
    for (int k = 0; rows_join && k <= count; k++)
        rows_join = blocks[k].row_stride == columns * blocks[k].column_stride;
    if (rows_join) {
        columns *= rows;
        rows = 1;
    }
    if (count == 1)
        apply_with(kernel, 1, blocks, rows, columns);
    else if (count == 2)
        apply_with(kernel, 2, blocks, rows, columns);
    else if (count == 3)
        apply_with(kernel, 3, blocks, rows, columns);
    else
        apply_with(kernel, 4, blocks, rows, columns);
}

const tsvm_formula_rows TSVM_SIMD(tsvm_formula_rows_for) = {apply};
