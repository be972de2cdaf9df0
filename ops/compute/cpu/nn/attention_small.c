/* Attention for heads whose keys and values stay in a core's caches. */
#include "ops/compute/cpu/nn/attention.h"

#include "ops/compute/cpu/product/product.h"

typedef struct {
    const tsvm_attention *job;
    const tsvm_small_head_kernels *kernels;
    int64_t width, blocks; /* of queries: in a block, and blocks in a head */
    /* Each worker's scratch has scores, then columns, keys and values. Sizes count floats. */
    float *scratch;
    int64_t columns_at, keys_at, values_at, worker_size;
} plan;

bool tsvm_has_small_heads(const tsvm_exec *exec, const tsvm_attention *job) {
    int64_t lanes = tsvm_float32_products(exec->settings->isa)->lanes;
    double floats = (double)job->keys * (double)(job->depth + job->value_depth);
    return job->dtype == TSVM_FLOAT32 && !tsvm_dtype_is_half(job->cache_dtype) && job->depth > 0 &&
           job->queries > lanes && tsvm_min(job->keys, job->value_depth) >= TSVM_SMALL_HEAD_LEAST &&
           floats * sizeof(float) <= (double)tsvm_block_bytes(exec);
}

static float *head_of(const tsvm_attention *job, const tsvm_matrix *matrix, int64_t head,
                      int64_t sharing) {
    return matrix->data ? (float *)matrix->data + tsvm_head_offset(job, matrix, head, sharing)
                        : NULL;
}

static void attend_blocks(const void *context, int64_t begin, int64_t end, int worker) {
    const plan *p = context;
    const tsvm_attention *job = p->job;
    float *scratch = p->scratch + worker * p->worker_size;
    tsvm_small_head head = {job, .scores = scratch, .columns = scratch + p->columns_at,
                            .keys = scratch + p->keys_at, .values = scratch + p->values_at};
    for (int64_t item = begin; item < end; item++) {
        int64_t number = item / p->blocks, block = item % p->blocks;
        if (item == begin || block == 0) {
            head.queries = head_of(job, &job->query, number, 1);
            head.mask = head_of(job, &job->mask, number, 1);
            head.out = head_of(job, &job->out, number, 1);
            p->kernels->gather(head.keys, head_of(job, &job->key, number, job->sharing[0]),
                               job->key.row_stride, job->keys, job->depth);
            p->kernels->gather(head.values, head_of(job, &job->value, number, job->sharing[1]),
                               job->value.row_stride, job->keys, job->value_depth);
        }
        p->kernels->attend(&head, block * p->width);
    }
}

tsvm_status *tsvm_attend_small_heads(tsvm_exec *exec, const tsvm_attention *job) {
    int64_t lanes = tsvm_float32_products(exec->settings->isa)->lanes,
            heads = job->batch * job->heads;
    plan p = {job, TSVM_SIMD_PICK(exec, tsvm_small_heads), TSVM_SMALL_HEAD_VECTORS * lanes};
    p.blocks = tsvm_ceil_div(job->queries, p.width);
    p.columns_at = job->keys * p.width;
    p.keys_at =
        p.columns_at + tsvm_round_up(tsvm_max(job->depth, job->value_depth), lanes) * p.width;
    p.values_at = p.keys_at + tsvm_round_up(job->keys * job->depth + lanes, p.width);
    p.worker_size = p.values_at + tsvm_round_up(job->keys * job->value_depth + lanes, p.width);
    TSVM_TRY(tsvm_scratch(exec, p.worker_size, exec->thread_count * sizeof(float), &p.scratch));
    double work = (double)(p.width * job->keys * (job->depth + job->value_depth + 16));
    return tsvm_dense_for(exec, heads * p.blocks, work, p.blocks, attend_blocks, &p);
}
