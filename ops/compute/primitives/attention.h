/* Scaled dot-product attention. */
#pragma once

#include "ops/compute/primitives/dense.h"

/* out = softmax(scale * query key^T + mask) value, for each head of each sample. No size is 0,
 * except perhaps `depth`. */
typedef struct tsvm_attention {
    tsvm_dtype dtype; /* floating: see tsvm_primitive_dtype */
    int64_t batch, heads;
    /* Head h reads head h / sharing[0] of the keys, and head h / sharing[1] of the values. */
    int64_t sharing[2];
    int64_t queries, keys, depth, value_depth;
    /* Batch strides go by sample and head. All have column_stride 1; a mask's data may be NULL. */
    tsvm_matrix query, key, value, mask, out;
    double scale;
    bool causal;     /* query i sees keys 0 to i only */
    bool mask_fills; /* where the mask is -infinity so is the score, even one that was NaN */
    bool empty_rows_are_nan; /* where a query sees no key; otherwise they are 0 */
    tsvm_dtype mask_dtype;   /* `dtype`, or float32 beside a half type */
    /* Where this is a half type, the keys and the values have it, whatever `dtype` is. So the CPU
     * reads a cache as it lies. */
    tsvm_dtype cache_dtype;
} tsvm_attention;

/* In elements. `head` counts samples and heads together. */
TSVM_PORTABLE int64_t tsvm_head_offset(const tsvm_attention *job, const tsvm_matrix *matrix,
                                       int64_t head, int64_t sharing) {
    return head / job->heads * matrix->batch_stride[0] +
           head % job->heads / sharing * matrix->batch_stride[1];
}
