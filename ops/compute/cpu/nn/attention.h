/* The vector kernels that lie between the two products of float32 attention. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/attention.h"

enum { TSVM_QUERY_BLOCK = 24 }; /* the most rows that are scored together */

/* The dot products of some queries with the first `keys` keys. */
typedef struct {
    const tsvm_attention *job;
    int64_t first_query, rows, keys;
    float *scores;
    int64_t stride;    /* a multiple of the vector's length */
    const float *mask; /* at the first query, or NULL */
    float sums[TSVM_QUERY_BLOCK];
} tsvm_score_block;

typedef struct {
    /* Replaces the scores by the numerators of their softmax, and fills in the sums. */
    void (*weigh)(tsvm_score_block *block);
    /* Divides the block's rows of the output, which start at `out`, by those sums. */
    void (*divide)(const tsvm_score_block *block, float *out);
} tsvm_attention_kernels;
TSVM_SIMD_DECLARE(tsvm_attention_kernels, tsvm_attentions);
