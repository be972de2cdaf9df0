/* Checks the operands of attention, and runs its primitive. */
#include "ops/tensor/nn/attention.h"

#include "ops/compute/primitives/attention.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"

enum { QUERY, KEY, VALUE, MASK, OUT, OPERAND_COUNT };

int64_t tsvm_size_from_end(const tsvm_tensor *x, int back) {
    return back <= x->rank ? x->size[x->rank - back] : 1;
}

static int64_t stride_from_end(const tsvm_tensor *x, int back) {
    return tsvm_size_from_end(x, back) == 1 ? 0 : x->stride[x->rank - back];
}

tsvm_status *tsvm_check_attention(const tsvm_attention_inputs *in) {
    TSVM_TRY(tsvm_expect_floating(in->query, "query"));
    TSVM_TRY(tsvm_expect_dtype(in->key, "key", in->query->dtype));
    TSVM_TRY(tsvm_expect_dtype(in->value, "value", in->query->dtype));
    TSVM_TRY(tsvm_expect_rank(in->query, "query", 2, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_expect_rank(in->key, "key", 2, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_expect_rank(in->value, "value", 2, TSVM_MAX_RANK));
    if (in->mask && in->mask->dtype != TSVM_BOOL8 && in->mask->dtype != TSVM_FLOAT32)
        TSVM_TRY(tsvm_expect_dtype(in->mask, "the mask", in->query->dtype));
    if (tsvm_size_from_end(in->query, 1) != tsvm_size_from_end(in->key, 1) ||
        tsvm_size_from_end(in->key, 2) != tsvm_size_from_end(in->value, 2))
        return tsvm_error(
            TSVM_ERR_SHAPE,
            "expected [..., L, E], [..., S, E] and [..., S, V], but got %s, %s and %s",
            tsvm_show_sizes(in->query).text, tsvm_show_sizes(in->key).text,
            tsvm_show_sizes(in->value).text);
    return NULL;
}

/* Gives the sizes of the scores, and how many heads share each of the keys and the values. */
static tsvm_status *broadcast_heads(const tsvm_attention_inputs *in, tsvm_ints *shape,
                                    int64_t *sharing) {
    const tsvm_tensor *operands[] = {in->query, in->key, in->value};
    int64_t heads = tsvm_size_from_end(in->query, 3);
    shape->count = 0;
    for (int i = QUERY; i <= VALUE; i++) {
        tsvm_tensor sizes = {.rank = operands[i]->rank};
        memcpy(sizes.size, operands[i]->size, sizeof sizes.size);
        sizes.size[sizes.rank - 2] = tsvm_size_from_end(in->query, 2);
        sizes.size[sizes.rank - 1] = tsvm_size_from_end(in->key, 2);
        int64_t own = tsvm_size_from_end(operands[i], 3);
        if (i != QUERY && in->grouped_heads && own > 1 && heads % own == 0) {
            sharing[i - KEY] = heads / own;
            sizes.size[sizes.rank - 3] = heads;
        }
        TSVM_TRY(tsvm_broadcast_with(shape, &sizes));
    }
    return NULL;
}

static tsvm_status *additive_mask(tsvm_op_call *call, const tsvm_ints *scores, tsvm_attention *job,
                                  tsvm_tensor **mask) {
    if ((*mask)->dtype == TSVM_BOOL8) {
        tsvm_value operands[] = {tsvm_of_tensor(*mask), tsvm_of_float(0), tsvm_of_float(-INFINITY)};
        TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_WHERE, operands, 3, mask));
    }
    if ((*mask)->dtype == tsvm_compute_dtype(job->dtype))
        job->mask_dtype = (*mask)->dtype;
    TSVM_TRY(tsvm_cast(call, *mask, job->mask_dtype, mask));
    return tsvm_expand(call, *mask, scores->count, scores->at, mask);
}

/* Copies it unless its last dimension is contiguous. What is broadcast elsewhere stays so. */
static tsvm_status *with_contiguous_rows(tsvm_op_call *call, tsvm_tensor **x) {
    const tsvm_tensor *whole = *x;
    if (tsvm_size_from_end(whole, 1) <= 1 || stride_from_end(whole, 1) == 1)
        return NULL;
    TSVM_TRY(tsvm_alias(call, whole, x));
    for (int d = 0; d < whole->rank - 1; d++)
        if (whole->stride[d] == 0)
            (*x)->size[d] = tsvm_min(whole->size[d], 1);
    TSVM_TRY(tsvm_contiguous(call, *x, x));
    return tsvm_expand(call, *x, whole->rank, whole->size, x);
}

/* The primitive has a batch and heads; any dimensions before those are looped over here. */
static tsvm_status *run_from(tsvm_op_call *call, tsvm_tensor *const *operands, int back,
                             tsvm_attention job) {
    if (back <= 4)
        return tsvm_run_attention(call, &job);
    tsvm_matrix *matrices[] = {&job.query, &job.key, &job.value, &job.mask, &job.out};
    for (int64_t at = 0; at < tsvm_size_from_end(operands[OUT], back); at++) {
        for (int i = 0; i < OPERAND_COUNT && at > 0; i++)
            if (operands[i])
                matrices[i]->data =
                    (char *)matrices[i]->data +
                    stride_from_end(operands[i], back) * tsvm_element_size(operands[i]->dtype);
        TSVM_TRY(run_from(call, operands, back - 1, job));
    }
    return NULL;
}

static tsvm_status *run_attention(tsvm_op_call *call, tsvm_tensor **operands, tsvm_attention *job) {
    tsvm_matrix *matrices[] = {&job->query, &job->key, &job->value, &job->mask, &job->out};
    for (int i = 0; i < OPERAND_COUNT; i++) {
        if (!operands[i])
            continue;
        if (i == QUERY)
            TSVM_TRY(tsvm_cast(call, operands[i], job->dtype, &operands[i]));
        TSVM_TRY(with_contiguous_rows(call, &operands[i]));
        const tsvm_tensor *x = operands[i];
        *matrices[i] = (tsvm_matrix){
            tsvm_data(x), stride_from_end(x, 2), 1, {stride_from_end(x, 4), stride_from_end(x, 3)}};
    }
    const tsvm_tensor *out = operands[OUT];
    job->batch = tsvm_size_from_end(out, 4);
    job->heads = tsvm_size_from_end(out, 3);
    job->queries = tsvm_size_from_end(out, 2);
    call->exec->flops +=
        2 * tsvm_numel(out) / job->value_depth * job->keys * (job->depth + job->value_depth);
    return run_from(call, operands, out->rank, *job);
}

/* Whether PyTorch takes its fused kernel, which lays the result out as the query is. */
static bool follows_query(const tsvm_attention_inputs *in, const tsvm_ints *shape) {
    const tsvm_tensor *operands[] = {in->query, in->key, in->value};
    for (int i = QUERY; i <= VALUE; i++)
        if (operands[i]->rank != 4 || operands[i]->stride[3] != 1 ||
            operands[i]->size[0] != shape->at[0] || operands[i]->size[3] != shape->at[3])
            return false;
    for (int d = 0; d < 3; d++)
        if (in->query->size[d] != shape->at[d] || (shape->at[d] > 1 && in->query->stride[d] <= 1))
            return false;
    return true;
}

tsvm_status *tsvm_attend(tsvm_op_call *call, const tsvm_attention_inputs *inputs,
                         tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_attention(call, inputs, out);
    TSVM_TRY(tsvm_check_attention(inputs));
    tsvm_dtype dtype = tsvm_primitive_dtype(call, inputs->query->dtype);
    tsvm_attention job = {
        .dtype = dtype,
        .mask_dtype = dtype,
        .cache_dtype = inputs->key->dtype,
        .sharing = {1, 1},
        .keys = tsvm_size_from_end(inputs->key, 2),
        .depth = tsvm_size_from_end(inputs->key, 1),
        .value_depth = tsvm_size_from_end(inputs->value, 1),
        .scale = inputs->scale,
        .mask_fills = inputs->mask_fills,
        .causal = inputs->causal,
        .empty_rows_are_nan = inputs->empty_rows_are_nan,
    };
    tsvm_tensor *operands[] = {(tsvm_tensor *)inputs->query, (tsvm_tensor *)inputs->key,
                               (tsvm_tensor *)inputs->value, (tsvm_tensor *)inputs->mask, NULL};
    tsvm_ints shape;
    TSVM_TRY(broadcast_heads(inputs, &shape, job.sharing));
    if (inputs->mask)
        TSVM_TRY(additive_mask(call, &shape, &job, &operands[MASK]));
    shape.at[shape.count - 1] = job.value_depth;
    if (follows_query(inputs, &shape))
        TSVM_TRY(tsvm_empty_like(call, inputs->query, job.dtype, &operands[OUT]));
    else
        TSVM_TRY(tsvm_empty(call, job.dtype, shape.count, shape.at, &operands[OUT]));
    if (job.keys == 0)
        TSVM_TRY(tsvm_fill_with(call, operands[OUT], tsvm_of_int(0)));
    else if (tsvm_numel(operands[OUT]) > 0)
        TSVM_TRY(run_attention(call, operands, &job));
    return tsvm_cast(call, operands[OUT], inputs->query->dtype, out);
}
