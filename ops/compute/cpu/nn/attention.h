/* The vector kernels of float32 attention: those that lie between its two products, and those
 * that do all of it for small heads. */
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

/* A small head takes this many vectors of queries at a time. It has at least LEAST queries, keys
 * and elements in a value. */
enum { TSVM_SMALL_HEAD_VECTORS = 2, TSVM_SMALL_HEAD_LEAST = 4 };

typedef struct {
    const tsvm_attention *job;
    const float *queries, *mask; /* the mask may be NULL */
    float *out;
    /* Scratch memory. The keys and the values are gathered, with no gaps. The others have a row as
     * wide as those vectors: for each key, and for the greater depth in whole vectors. */
    float *keys, *values, *scores, *columns;
} tsvm_small_head;

typedef struct {
    void (*gather)(float *to, const float *from, int64_t stride, int64_t rows, int64_t depth);
    void (*attend)(const tsvm_small_head *head, int64_t first_query);
} tsvm_small_head_kernels;
TSVM_SIMD_DECLARE(tsvm_small_head_kernels, tsvm_small_heads);

bool tsvm_has_small_heads(const tsvm_exec *exec, const tsvm_attention *job);
tsvm_status *tsvm_attend_small_heads(tsvm_exec *exec, const tsvm_attention *job);
