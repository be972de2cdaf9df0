/* One query's attention, in a single pass over the keys that needs no memory but the output. */

/* `head` counts samples and heads together. */
TSVM_PORTABLE void REAL(tsvm_attention_row)(const tsvm_attention *job, int64_t head, int64_t row) {
    const real *query = (const real *)job->query.data +
                        tsvm_head_offset(job, &job->query, head, 1) + row * job->query.row_stride;
    const real *keys =
        (const real *)job->key.data + tsvm_head_offset(job, &job->key, head, job->sharing[0]);
    const real *values =
        (const real *)job->value.data + tsvm_head_offset(job, &job->value, head, job->sharing[1]);
    int64_t mask_at = tsvm_head_offset(job, &job->mask, head, 1) + row * job->mask.row_stride;
    real *out = (real *)job->out.data + tsvm_head_offset(job, &job->out, head, 1) +
                row * job->out.row_stride;
    for (int64_t d = 0; d < job->value_depth; d++)
        out[d] = 0;
    real largest = -INFINITY, sum = 0;
    for (int64_t k = 0; k < (job->causal ? tsvm_min(row + 1, job->keys) : job->keys); k++) {
        real score = 0;
        for (int64_t d = 0; d < job->depth; d++)
            score += query[d] * keys[k * job->key.row_stride + d];
        score *= (real)job->scale;
        real added = job->mask.data ? ((const real *)job->mask.data)[mask_at + k] : 0;
        score += added;
        if (score == -INFINITY || (job->mask_fills && added == -INFINITY))
            continue;
        /* What was summed so far shrinks when a larger score comes. */
        real shrink = score > largest ? MATH(exp)(largest - score) : 1;
        largest = score > largest ? score : largest;
        real weight = MATH(exp)(score - largest);
        sum = sum * shrink + weight;
        for (int64_t d = 0; d < job->value_depth; d++)
            out[d] = out[d] * shrink + weight * values[k * job->value.row_stride + d];
    }
    for (int64_t d = 0; d < job->value_depth && (sum != 0 || job->empty_rows_are_nan); d++)
        out[d] /= sum;
}
