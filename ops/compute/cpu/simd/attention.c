/* The softmax inside float32 attention. Its division waits for the output, which is narrower. */
#include "ops/compute/cpu/nn/attention.h"

#include "ops/compute/cpu/simd/vector_rows.h"

/* Scales and masks a row in whole vectors, with -infinity past the `seen` keys. */
VEC_INLINE float finish_scores(float *scores, const float *mask, bool fills, float scale,
                               int64_t seen, int64_t length) {
    vec largest = vec_splat(-INFINITY);
    int64_t i = 0;
    for (; i + VEC_LANES <= seen; i += VEC_LANES) {
        vec score = vec_load(scores + i) * scale;
        if (mask)
            score = masked_score(score, vec_load(mask + i), fills);
        largest = vec_max(score, largest);
        vec_store(scores + i, score);
    }
    if (i < seen) {
        vec score = vec_load_part(scores + i, seen - i) * scale;
        if (mask)
            score = masked_score(score, vec_load_part(mask + i, seen - i), fills);
        score = vec_select(vec_first_lanes(seen - i), score, vec_splat(-INFINITY));
        largest = vec_max(score, largest);
        vec_store(scores + i, score);
        i += VEC_LANES;
    }
    for (; i < length; i += VEC_LANES)
        vec_store(scores + i, vec_splat(-INFINITY));
    float result = vec_largest(largest);
    return result == -INFINITY ? 0 : result;
}

static void weigh(tsvm_score_block *block) {
    const tsvm_attention *job = block->job;
    int64_t length = tsvm_round_up(block->keys, VEC_LANES);
    float largest[TSVM_QUERY_BLOCK];
    for (int64_t r = 0; r < block->rows; r++) {
        int64_t seen =
            job->causal ? tsvm_min(block->first_query + r + 1, block->keys) : block->keys;
        largest[r] = finish_scores(block->scores + r * block->stride,
                                   block->mask ? block->mask + r * job->mask.row_stride : NULL,
                                   job->mask_fills, (float)job->scale, seen, length);
    }
    for (int64_t r = 0; r < block->rows; r++) {
        float *row = block->scores + r * block->stride;
        block->sums[r] = row_exponentials(row, length, largest[r], row);
    }
}

static void divide(const tsvm_score_block *block, float *out) {
    const tsvm_attention *job = block->job;
    for (int64_t r = 0; r < block->rows; r++, out += job->out.row_stride) {
        float sum = block->sums[r];
        row_affine(out, job->value_depth, 0, sum == 0 && !job->empty_rows_are_nan ? 0 : 1 / sum, 0,
                   out);
    }
}

const tsvm_attention_kernels TSVM_SIMD(tsvm_attentions) = {weigh, divide};
