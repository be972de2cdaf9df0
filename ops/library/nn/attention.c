/* scaled_dot_product_attention. */
#include "ops/tensor/nn/attention.h"
#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

static tsvm_status *op_scaled_dot_product_attention(tsvm_op_call *call) {
    const tsvm_tensor *query = tsvm_arg_tensor(call, 0);
    double depth = (double)tsvm_max(tsvm_size_from_end(query, 1), 1);
    tsvm_attention_inputs inputs = {
        .query = query,
        .key = tsvm_arg_tensor(call, 1),
        .value = tsvm_arg_tensor(call, 2),
        .mask = tsvm_arg_optional_tensor(call, 3),
        .causal = tsvm_arg_bool(call, 5),
        .scale = tsvm_arg_float_or(call, 6, 1 / sqrt(depth)),
        .grouped_heads = tsvm_arg_bool(call, 7),
    };
    tsvm_tensor *out;
    TSVM_TRY(tsvm_attend(call, &inputs, &out));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_attention_ops[] = {
    {"aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0. @only_default, bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor",
     op_scaled_dot_product_attention, .gives = TSVM_GIVES_SAME_DTYPE,
     .autocast = TSVM_AUTOCAST_LOWER_IN_EAGER, .role = TSVM_IS_ATTENTION},
    {0},
};
