/* Softmax, normalisation and attention. The last two save only their inputs, and work the rest out
 * again. */
#include "ops/autograd/nodes.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/nn/attention.h"
#include "ops/tensor/nn/norm.h"
#include "ops/tensor/nn/softmax.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/reduce.h"

#include <math.h>

/* A node that saves all its inputs, of which any may be NULL. NULL where none needs a gradient. */
static tsvm_status *attach_layer(tsvm_op_call *call, tsvm_backward_fn *backward,
                                 const tsvm_tensor *const *inputs, int count, const void *details,
                                 size_t detail_bytes, tsvm_tensor *result) {
    tsvm_tape_node *node;
    bool is_tracked = false;
    for (int k = 0; k < count; k++)
        is_tracked |= tsvm_is_tracked(call, inputs[k]);
    if (!is_tracked)
        return NULL;
    TSVM_TRY(tsvm_new_node(call, backward, inputs, count, count, detail_bytes, &node));
    memcpy(node->details, details, detail_bytes);
    for (int k = 0; k < count; k++)
        TSVM_TRY(tsvm_save_tensor(call, node, k, inputs[k]));
    return tsvm_attach(call, node, result);
}

static tsvm_status *load_inputs(tsvm_op_call *call, const tsvm_tape_node *node, tsvm_tensor **out) {
    for (uint32_t k = 0; k < node->saved_count; k++)
        TSVM_TRY(tsvm_load_tensor(call, node, (int)k, &out[k]));
    return NULL;
}

/* ---- Softmax ------------------------------------------------------------------------------- */

typedef struct {
    tsvm_softmax_kind kind;
    int dim;
} softmax;

static tsvm_status *through_softmax(tsvm_op_call *call, softmax how, tsvm_tensor *y,
                                    tsvm_tensor **gradient) {
    tsvm_tensor *sums;
    if (how.kind == TSVM_SOFTMAX_LOG)
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_EXP, y, &y));
    else
        TSVM_TRY(tsvm_times(call, *gradient, y, gradient));
    TSVM_TRY(tsvm_sum(call, *gradient, 1U << how.dim, true, &sums));
    tsvm_value operands[] = {tsvm_of_tensor(*gradient), tsvm_of_tensor(y), tsvm_of_tensor(sums),
                             tsvm_of_int(-1)};
    return tsvm_elementwise(call, TSVM_MAP_ADDCMUL, operands, 4, gradient);
}

static tsvm_status *softmax_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                     tsvm_tensor *gradient) {
    tsvm_tensor *y;
    TSVM_TRY(tsvm_load_tensor(call, node, 0, &y));
    TSVM_TRY(through_softmax(call, *(softmax *)node->details, y, &gradient));
    return tsvm_pass(call, node, 0, gradient);
}

tsvm_status *tsvm_record_softmax(tsvm_op_call *call, tsvm_softmax_kind kind,
                                 const tsvm_tensor *input, int64_t dim, tsvm_tensor **out) {
    softmax how = {kind};
    tsvm_tape_node *node;
    TSVM_TRY(tsvm_wrap_dim(dim, input->rank, &how.dim));
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_softmax_along(call, kind, input, dim, out)));
    if (!tsvm_is_tracked(call, input))
        return NULL;
    TSVM_TRY(tsvm_new_node(call, softmax_backward, &input, 1, 1, sizeof how, &node));
    *(softmax *)node->details = how;
    TSVM_TRY(tsvm_attach(call, node, *out));
    return tsvm_save_tensor(call, node, 0, *out);
}

/* ---- Normalisation ------------------------------------------------------------------------- */

/* The input follows the parameters. All are seen as [batch, groups, channels of a group, inner]. */
enum { NORM_INPUT = TSVM_NORM_PARAMETER_COUNT, NORM_INPUTS };
enum { OVER_GROUP = 1U << 2 | 1U << 3, BESIDE_CHANNELS = 1U << 0 | 1U << 3 };

/* Gives (x - mean) * scale, and that scale. */
static tsvm_status *standardise(tsvm_op_call *call, const tsvm_norm *job, tsvm_tensor *const *given,
                                tsvm_tensor **x, tsvm_tensor **scale) {
    tsvm_tensor *mean = given[TSVM_NORM_MEAN], *variance = given[TSVM_NORM_VARIANCE];
    *x = given[NORM_INPUT];
    if (job->kind == TSVM_NORM_STANDARD)
        TSVM_TRY(tsvm_mean(call, *x, OVER_GROUP, true, &mean));
    if (job->kind != TSVM_NORM_RMS)
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, *x, mean, x));
    if (job->kind != TSVM_NORM_GIVEN) {
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_SQUARE, *x, &variance));
        TSVM_TRY(tsvm_mean(call, variance, OVER_GROUP, true, &variance));
    }
    TSVM_TRY(tsvm_with_number(call, TSVM_MAP_ADD, variance, job->eps, scale));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_RSQRT, *scale, scale));
    return tsvm_times(call, *x, *scale, x);
}

/* Passes a parameter the sum, for each channel, of gradient * factor * number. */
static tsvm_status *pass_to_parameter(tsvm_op_call *call, const tsvm_tape_node *node, int which,
                                      tsvm_tensor *gradient, const tsvm_tensor *factor,
                                      double number) {
    if (!tsvm_wants(node, which))
        return NULL;
    TSVM_TRY(factor ? tsvm_times(call, gradient, factor, &gradient) : NULL);
    TSVM_TRY(tsvm_accumulate(call, TSVM_REDUCE_SUM, gradient, BESIDE_CHANNELS, false,
                             gradient->dtype, 1 / number, &gradient));
    TSVM_TRY(tsvm_reshape_like(call, gradient, &node->inputs[which]->layout, &gradient));
    return tsvm_pass(call, node, which, gradient);
}

/* Takes from the gradient what goes to the statistics of each group. */
static tsvm_status *through_statistics(tsvm_op_call *call, tsvm_norm_kind kind,
                                       const tsvm_tensor *x, tsvm_tensor **gradient) {
    tsvm_tensor *along, *mean;
    TSVM_TRY(tsvm_times(call, *gradient, x, &along));
    TSVM_TRY(tsvm_mean(call, along, OVER_GROUP, true, &along));
    if (kind == TSVM_NORM_STANDARD) {
        TSVM_TRY(tsvm_mean(call, *gradient, OVER_GROUP, true, &mean));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, *gradient, mean, gradient));
    }
    tsvm_value operands[] = {tsvm_of_tensor(*gradient), tsvm_of_tensor(x), tsvm_of_tensor(along),
                             tsvm_of_int(-1)};
    return tsvm_elementwise(call, TSVM_MAP_ADDCMUL, operands, 4, gradient);
}

static tsvm_status *norm_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    const tsvm_norm *job = node->details;
    tsvm_tensor *given[NORM_INPUTS], *x, *scale;
    if (tsvm_numel(gradient) == 0) {
        for (int k = 0; k < NORM_INPUTS; k++)
            TSVM_TRY(tsvm_pass_zeros(call, node, k));
        return NULL;
    }
    int64_t groups = job->kind == TSVM_NORM_GIVEN ? job->channels : job->groups;
    int64_t size[] = {job->batch, groups, job->channels / groups, job->inner};
    TSVM_TRY(load_inputs(call, node, given));
    for (int k = 0; k < NORM_INPUTS; k++)
        if (given[k])
            TSVM_TRY(tsvm_reshape(call, given[k], 4,
                                  k == NORM_INPUT ? size : (int64_t[]){1, groups, -1, 1},
                                  &given[k]));
    TSVM_TRY(tsvm_reshape(call, gradient, 4, size, &gradient));
    TSVM_TRY(standardise(call, job, given, &x, &scale));
    TSVM_TRY(pass_to_parameter(call, node, TSVM_NORM_BIAS, gradient, NULL, 1));
    TSVM_TRY(pass_to_parameter(call, node, TSVM_NORM_WEIGHT, gradient, x, 1));
    if (given[TSVM_NORM_WEIGHT])
        TSVM_TRY(tsvm_times(call, gradient, given[TSVM_NORM_WEIGHT], &gradient));
    if (job->kind != TSVM_NORM_GIVEN)
        TSVM_TRY(through_statistics(call, job->kind, x, &gradient));
    TSVM_TRY(tsvm_times(call, gradient, scale, &gradient));
    TSVM_TRY(pass_to_parameter(call, node, TSVM_NORM_MEAN, gradient, NULL, -1));
    if (tsvm_wants(node, TSVM_NORM_VARIANCE))
        TSVM_TRY(tsvm_times(call, x, scale, &x));
    TSVM_TRY(pass_to_parameter(call, node, TSVM_NORM_VARIANCE, gradient, x, -0.5));
    TSVM_TRY(tsvm_reshape_like(call, gradient, &node->layout, &gradient));
    return tsvm_pass(call, node, NORM_INPUT, gradient);
}

tsvm_status *tsvm_record_normalisation(tsvm_op_call *call, tsvm_normalisation *norm) {
    const tsvm_tensor *inputs[NORM_INPUTS] = {[NORM_INPUT] = norm->input};
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_normalise(call, norm)));
    /* Running statistics that were not used are about to be updated. */
    int used = norm->job.kind == TSVM_NORM_GIVEN ? TSVM_NORM_PARAMETER_COUNT : TSVM_NORM_MEAN;
    for (int k = 0; k < used; k++)
        inputs[k] = norm->parameters[k];
    return attach_layer(call, norm_backward, inputs, NORM_INPUTS, &norm->job, sizeof norm->job,
                        norm->out);
}

/* ---- Attention ----------------------------------------------------------------------------- */

enum { QUERY, KEY, VALUE, MASK, ATTENTION_INPUTS };

/* Passes the keys or the values a^T b, summed over the heads that share each. */
static tsvm_status *pass_to_heads(tsvm_op_call *call, const tsvm_tape_node *node, int which,
                                  int64_t sharing, tsvm_tensor *a, const tsvm_tensor *b) {
    if (!tsvm_wants(node, which))
        return NULL;
    TSVM_TRY(tsvm_transpose(call, a, -1, -2, &a));
    TSVM_TRY(tsvm_matmul(call, a, b, &a));
    if (sharing > 1) {
        TSVM_TRY(tsvm_unflatten(call, a, -3, 2, (int64_t[]){-1, sharing}, &a));
        TSVM_TRY(tsvm_sum(call, a, 1U << (a->rank - 3), false, &a));
    }
    return tsvm_pass(call, node, which, a);
}

static tsvm_status *attention_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                       tsvm_tensor *gradient) {
    const tsvm_attention_inputs *how = node->details;
    tsvm_tensor *given[ATTENTION_INPUTS], *weights, *scores;
    int64_t sharing[ATTENTION_INPUTS];
    TSVM_TRY(load_inputs(call, node, given));
    tsvm_attention_inputs inputs = *how;
    for (int k = KEY; k <= VALUE; k++) {
        sharing[k] = tsvm_heads_sharing(how->grouped_heads, given[QUERY], given[k]);
        TSVM_TRY(tsvm_repeat_heads(call, sharing[k], &given[k]));
    }
    inputs.query = given[QUERY];
    inputs.key = given[KEY];
    inputs.mask = given[MASK];
    TSVM_TRY(tsvm_attention_weights(call, &inputs, &weights));
    TSVM_TRY(pass_to_heads(call, node, VALUE, sharing[VALUE], weights, gradient));
    TSVM_TRY(tsvm_transpose(call, given[VALUE], -1, -2, &scores));
    TSVM_TRY(tsvm_matmul(call, gradient, scores, &scores));
    TSVM_TRY(
        through_softmax(call, (softmax){TSVM_SOFTMAX_PLAIN, scores->rank - 1}, weights, &scores));
    TSVM_TRY(tsvm_pass(call, node, MASK, scores));
    TSVM_TRY(tsvm_with_number(call, TSVM_MAP_MUL, scores, how->scale, &scores));
    TSVM_TRY(pass_to_heads(call, node, KEY, sharing[KEY], scores, given[QUERY]));
    if (!tsvm_wants(node, QUERY))
        return NULL;
    TSVM_TRY(tsvm_matmul(call, scores, given[KEY], &scores));
    return tsvm_pass(call, node, QUERY, scores);
}

tsvm_status *tsvm_record_attention(tsvm_op_call *call, const tsvm_attention_inputs *inputs,
                                   tsvm_tensor **out) {
    const tsvm_tensor *given[] = {inputs->query, inputs->key, inputs->value, inputs->mask};
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_attend(call, inputs, out)));
    return attach_layer(call, attention_backward, given, ATTENTION_INPUTS, inputs, sizeof *inputs,
                        *out);
}
