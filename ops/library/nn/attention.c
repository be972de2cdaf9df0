/* scaled_dot_product_attention. */
#include "ops/tensor/nn/attention.h"
#include "ops/tensor/map.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/random.h"
#include "ops/tensor/views.h"

/* Gives the weights too, where the operator has a second result. */
static tsvm_status *attend_by_steps(tsvm_op_call *call, tsvm_attention_inputs inputs,
                                    double dropout) {
    tsvm_dtype dtype = inputs.query->dtype;
    tsvm_tensor *operands[] = {(tsvm_tensor *)inputs.query, (tsvm_tensor *)inputs.key,
                               (tsvm_tensor *)inputs.value},
                *weights, *kept, *out;
    TSVM_TRY(tsvm_check_attention(&inputs));
    for (int k = 0; k < 3; k++) {
        TSVM_TRY(tsvm_cast(call, operands[k], tsvm_compute_dtype(dtype), &operands[k]));
        TSVM_TRY(tsvm_repeat_heads(
            call, tsvm_heads_sharing(inputs.grouped_heads, inputs.query, operands[k]),
            &operands[k]));
    }
    inputs.query = operands[0];
    inputs.key = operands[1];
    TSVM_TRY(tsvm_attention_weights(call, &inputs, &weights));
    if (dropout > 0) {
        TSVM_TRY(tsvm_empty_like(call, weights, weights->dtype, &kept));
        TSVM_TRY(tsvm_draw(call, kept, TSVM_RANDOM_BERNOULLI, 1 - dropout, 1 / (1 - dropout)));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, weights, kept, &weights));
    }
    TSVM_TRY(tsvm_matmul(call, weights, operands[2], &out));
    TSVM_TRY(tsvm_cast(call, out, dtype, &out));
    TSVM_TRY(tsvm_return_tensor(call, out));
    if (call->op->schema.result_count == 1)
        return NULL;
    TSVM_TRY(tsvm_cast(call, weights, dtype, &weights));
    return tsvm_return_tensor(call, weights);
}

static tsvm_status *op_scaled_dot_product_attention(tsvm_op_call *call) {
    const tsvm_tensor *query = tsvm_arg_tensor(call, 0);
    double depth = (double)tsvm_max(tsvm_size_from_end(query, 1), 1);
    tsvm_attention_inputs inputs = {
        .query = query,
        .key = tsvm_arg_tensor(call, 1),
        .value = tsvm_arg_tensor(call, 2),
        .mask = tsvm_arg_optional_tensor(call, 3),
        .causal = tsvm_arg_bool(call, 5),
        .scale = tsvm_arg_float_or(call, (int)call->arg_count - 2, 1 / sqrt(depth)),
        .grouped_heads = tsvm_arg_bool(call, (int)call->arg_count - 1),
    };
    /* The check before a handler passes over a plain tensor, which a dropout mask is. */
    if (call->op->schema.result_count > 1)
        TSVM_TRY(tsvm_op_check_argument(call->op, 6, call->args[6]));
    if (tsvm_arg_float(call, 4) > 0 || call->op->schema.result_count > 1)
        return attend_by_steps(call, inputs, tsvm_arg_float(call, 4));
    tsvm_tensor *out;
    TSVM_TRY(tsvm_attend(call, &inputs, &out));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_attention_ops[] = {
    {"aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0. @training, bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor",
     op_scaled_dot_product_attention, TSVM_OP_RANDOM, .gives = TSVM_GIVES_SAME_DTYPE,
     .autocast = TSVM_AUTOCAST_LOWER_IN_EAGER, .role = TSVM_IS_ATTENTION},
    {"aten::_scaled_dot_product_attention_math(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0. @training, bool is_causal=False, Tensor? dropout_mask=None @only_default, *, float? scale=None, bool enable_gqa=False) -> (Tensor, Tensor)",
     op_scaled_dot_product_attention, TSVM_OP_RANDOM},
    {0},
};
