/* Whole attention layers, for fused operators. */
#pragma once

#include "ops/library/dense/matmul.h"
#include "ops/tensor/nn/attention.h"

/* The handlers of _native_multi_head_attention and _transformer_encoder_layer_fwd, for a call whose
 * first arguments are theirs. `packed` is NULL, or has the transposes of qkv_weight, proj_weight
 * and, for the layer, ffn_weight_1 and ffn_weight_2. */
tsvm_status *tsvm_multi_head_attention(tsvm_op_call *call, const tsvm_packed *const *packed);
tsvm_status *tsvm_encoder_layer(tsvm_op_call *call, const tsvm_packed *const *packed);
