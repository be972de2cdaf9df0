/* The fused operators that nn.MultiheadAttention and nn.TransformerEncoder call in eval mode.
 *
 * Given a padding mask, the encoder passes a nested tensor through its layers. Here that is the
 * padded batch [B, T, E] of the kind TSVM_NESTED, over rows of E + 1 elements. The last, which
 * the view hides, is the row's state.
 *
 * Eager PyTorch nests a batch only if its mask is left-aligned, and a trace keeps that choice for
 * every later mask. For any other mask, the rows of padding are hidden as keys but still computed,
 * which is what the eager encoder does. */
#include "ops/tensor/map.h"
#include "ops/tensor/nn/attention.h"
#include "ops/tensor/nn/norm.h"
#include "ops/tensor/nn/softmax.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

typedef enum { MASK_POSITIONS, MASK_PADDING, MASK_WHOLE } mask_type;

enum { ROW_KEPT, ROW_DROPPED, ROW_MASKED };

/* The six arguments that both operators share, and the mask. */
typedef struct {
    int64_t width, heads;
    const tsvm_tensor *qkv_weight, *qkv_bias, *out_weight, *out_bias;
    tsvm_tensor *mask; /* to add to the scores, or NULL */
} attention_layer;

static tsvm_status *padding_of(tsvm_op_call *call, const tsvm_tensor *nested, tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_rank(nested, "a nested tensor", 3, 3));
    TSVM_TRY(tsvm_expect_sizes(nested->extra, "a nested tensor's padding", 2, nested->size));
    return tsvm_to_device(call, nested->extra, call->device, out);
}

static tsvm_status *return_nested(tsvm_op_call *call, const tsvm_tensor *padded,
                                  const tsvm_tensor *padding) {
    tsvm_tensor *nested;
    TSVM_TRY(
        tsvm_as_strided(call, padded, 3, padded->size, padded->stride, padded->offset, &nested));
    nested->extra = tsvm_retain(tsvm_of_tensor(padding)).tensor;
    nested->kind = TSVM_NESTED;
    return tsvm_return_tensor(call, nested);
}

static tsvm_status *choose(tsvm_op_call *call, const tsvm_tensor *condition, tsvm_value yes,
                           tsvm_value no, tsvm_tensor **out) {
    TSVM_TRY(tsvm_cast(call, condition, TSVM_BOOL8, out));
    return tsvm_elementwise(call, TSVM_MAP_WHERE, (tsvm_value[]){tsvm_of_tensor(*out), yes, no}, 3,
                            out);
}

/* Whatever is not 0 in a mask hides a key, even in a floating one. */
static tsvm_status *set_mask(tsvm_op_call *call, const tsvm_tensor *mask, int64_t type,
                             attention_layer *layer) {
    if (!mask)
        return NULL;
    if (type < MASK_POSITIONS || type > MASK_WHOLE)
        return tsvm_error(TSVM_ERR_VALUE, "expected a mask_type of 0, 1 or 2 with the mask");
    TSVM_TRY(choose(call, mask, tsvm_of_float(-INFINITY), tsvm_of_float(0), &layer->mask));
    if (type != MASK_PADDING || mask->rank != 2)
        return NULL;
    return tsvm_reshape(call, layer->mask, 4, (int64_t[]){mask->size[0], 1, 1, mask->size[1]},
                        &layer->mask);
}

static tsvm_status *read_layer(const tsvm_op_call *call, int first, attention_layer *layer) {
    *layer = (attention_layer){tsvm_arg_int(call, first),        tsvm_arg_int(call, first + 1),
                               tsvm_arg_tensor(call, first + 2), tsvm_arg_tensor(call, first + 3),
                               tsvm_arg_tensor(call, first + 4), tsvm_arg_tensor(call, first + 5)};
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(input, "the input", 3, 3));
    if (layer->width != input->size[2] || layer->heads < 1 || layer->width % layer->heads != 0)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected an input of width %" PRId64 " that splits into %" PRId64
                          " heads, but got %s",
                          layer->width, layer->heads, tsvm_show_sizes(input).text);
    TSVM_TRY(tsvm_expect_sizes(layer->qkv_weight, "qkv_weight", 2,
                               (int64_t[]){3 * layer->width, layer->width}));
    return tsvm_expect_sizes(layer->qkv_bias, "qkv_bias", 1, layer->qkv_weight->size);
}

/* Projects a query, a key and a value in place, to [batch, head, position, depth]. */
static tsvm_status *project_heads(tsvm_op_call *call, const attention_layer *layer,
                                  tsvm_tensor **parts) {
    tsvm_tensor *together = NULL, *weight, *bias;
    int64_t width = layer->width;
    int64_t size[] = {parts[0]->size[0], parts[0]->size[1], layer->heads, width / layer->heads};
    for (int i = 1; i < 3; i++)
        TSVM_TRY(tsvm_expect_sizes(parts[i], i == 1 ? "key" : "value", 3, parts[0]->size));
    if (parts[0] == parts[1] && parts[1] == parts[2])
        TSVM_TRY(tsvm_linear_fused(call, parts[0], layer->qkv_weight, layer->qkv_bias,
                                   &(tsvm_fusion){0}, &together));
    for (int i = 0; i < 3; i++) {
        if (together) {
            TSVM_TRY(tsvm_narrow(call, together, 2, i * width, width, &parts[i]));
        } else {
            TSVM_TRY(tsvm_narrow(call, layer->qkv_weight, 0, i * width, width, &weight));
            TSVM_TRY(tsvm_narrow(call, layer->qkv_bias, 0, i * width, width, &bias));
            TSVM_TRY(tsvm_linear(call, parts[i], weight, bias, &parts[i]));
        }
        TSVM_TRY(tsvm_reshape(call, parts[i], 4, size, &parts[i]));
        TSVM_TRY(tsvm_transpose(call, parts[i], 1, 2, &parts[i]));
    }
    return NULL;
}

/* Attention in separate steps, for a caller who wants the weights. */
static tsvm_status *attend_openly(tsvm_op_call *call, const tsvm_attention_inputs *in,
                                  tsvm_tensor **out, tsvm_tensor **weights) {
    tsvm_tensor *scores, *keys, *mask;
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, in->query, tsvm_of_float(in->scale), &scores));
    TSVM_TRY(tsvm_transpose(call, in->key, 2, 3, &keys));
    TSVM_TRY(tsvm_matmul(call, scores, keys, &scores));
    if (in->mask) {
        TSVM_TRY(tsvm_cast(call, in->mask, scores->dtype, &mask));
        TSVM_TRY(tsvm_expand(call, mask, 4, scores->size, &mask));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, scores, mask, &scores));
    }
    TSVM_TRY(tsvm_softmax_along(call, TSVM_SOFTMAX_PLAIN, scores, -1, weights));
    return tsvm_matmul(call, *weights, in->value, out);
}

/* All but the last projection. `weights` may be NULL. */
static tsvm_status *attend_by_heads(tsvm_op_call *call, const attention_layer *layer,
                                    tsvm_tensor **parts, tsvm_tensor **out, tsvm_tensor **weights) {
    TSVM_TRY(project_heads(call, layer, parts));
    tsvm_attention_inputs inputs = {parts[0],
                                    parts[1],
                                    parts[2],
                                    layer->mask,
                                    .scale = 1 / sqrt((double)parts[0]->size[3]),
                                    .empty_rows_are_nan = true};
    TSVM_TRY(weights ? attend_openly(call, &inputs, out, weights)
                     : tsvm_attend(call, &inputs, out));
    TSVM_TRY(tsvm_transpose(call, *out, 1, 2, out));
    return tsvm_flatten(call, *out, 2, 3, out);
}

static tsvm_status *op_multi_head_attention(tsvm_op_call *call) {
    tsvm_tensor *parts[] = {tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1),
                            tsvm_arg_tensor(call, 2)};
    tsvm_tensor *out, *weights = NULL;
    attention_layer layer;
    TSVM_TRY(read_layer(call, 3, &layer));
    TSVM_TRY(set_mask(call, tsvm_arg_optional_tensor(call, 9),
                      tsvm_arg_int_or(call, 12, MASK_WHOLE), &layer));
    TSVM_TRY(attend_by_heads(call, &layer, parts, &out, tsvm_arg_bool(call, 10) ? &weights : NULL));
    TSVM_TRY(
        tsvm_linear_fused(call, out, layer.out_weight, layer.out_bias, &(tsvm_fusion){0}, &out));
    TSVM_TRY(tsvm_return_tensor(call, out));
    if (!weights)
        return tsvm_return_undefined(call);
    if (tsvm_arg_bool(call, 11))
        TSVM_TRY(tsvm_mean(call, weights, 1U << 1, false, &weights));
    return tsvm_return_tensor(call, weights);
}

/* x = residual + x W^T + b. */
static tsvm_status *project_onto(tsvm_op_call *call, const tsvm_tensor *weight,
                                 const tsvm_tensor *bias, const tsvm_tensor *residual,
                                 tsvm_tensor **x) {
    TSVM_TRY(tsvm_expect_sizes(bias, "a projection's bias", 1, residual->size + 2));
    tsvm_fusion fusion = {.residual = tsvm_compute_dtype(residual->dtype) == TSVM_FLOAT32 ? residual
                                                                                          : NULL};
    TSVM_TRY(tsvm_linear_fused(call, *x, weight, bias, &fusion, x));
    return fusion.residual ? NULL : tsvm_binary(call, TSVM_MAP_ADD, *x, residual, x);
}

static tsvm_status *widen_and_activate(tsvm_op_call *call, tsvm_tensor **x) {
    const tsvm_tensor *weight = tsvm_arg_tensor(call, 14), *bias = tsvm_arg_tensor(call, 15);
    bool gelu = tsvm_arg_bool(call, 7), fuses = tsvm_compute_dtype((*x)->dtype) == TSVM_FLOAT32;
    tsvm_fusion fusion = {0};
    if (fuses)
        fusion.activation = (tsvm_activation){gelu ? TSVM_ACT_GELU : TSVM_ACT_CLAMP, 0, INFINITY};
    TSVM_TRY(tsvm_linear_fused(call, *x, weight, bias, &fusion, x));
    return fuses ? NULL : tsvm_unary(call, gelu ? TSVM_MAP_GELU : TSVM_MAP_RELU, *x, x);
}

/* Attention, or else the feed-forward network, with its residual and its norm. */
static tsvm_status *run_block(tsvm_op_call *call, const attention_layer *layer, bool attends,
                              tsvm_tensor **x) {
    const tsvm_tensor *residual = *x, *weight = tsvm_arg_tensor(call, attends ? 10 : 12);
    const tsvm_tensor *bias = tsvm_arg_tensor(call, attends ? 11 : 13);
    bool norm_first = tsvm_arg_bool(call, 8);
    double eps = tsvm_arg_float(call, 9);
    if (norm_first)
        TSVM_TRY(tsvm_layer_norm(call, *x, weight, bias, eps, x));
    if (attends) {
        TSVM_TRY(attend_by_heads(call, layer, (tsvm_tensor *[]){*x, *x, *x}, x, NULL));
        TSVM_TRY(project_onto(call, layer->out_weight, layer->out_bias, residual, x));
    } else {
        TSVM_TRY(widen_and_activate(call, x));
        TSVM_TRY(
            project_onto(call, tsvm_arg_tensor(call, 16), tsvm_arg_tensor(call, 17), residual, x));
    }
    return norm_first ? NULL : tsvm_layer_norm(call, *x, weight, bias, eps, x);
}

static tsvm_status *op_encoder_layer(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *padding = NULL;
    attention_layer layer;
    TSVM_TRY(read_layer(call, 1, &layer));
    if (x->kind == TSVM_NESTED) {
        TSVM_TRY(padding_of(call, x, &padding));
        TSVM_TRY(set_mask(call, padding, MASK_PADDING, &layer));
    } else {
        TSVM_TRY(set_mask(call, tsvm_arg_optional_tensor(call, 18),
                          tsvm_arg_int_or(call, 19, MASK_WHOLE), &layer));
    }
    TSVM_TRY(run_block(call, &layer, true, &x));
    TSVM_TRY(run_block(call, &layer, false, &x));
    return padding ? return_nested(call, x, padding) : tsvm_return_tensor(call, x);
}

/* Gives the mask's padding, and a flag of rank 0 for whether a token follows some of it. */
static tsvm_status *read_padding(tsvm_op_call *call, tsvm_tensor **padding,
                                 tsvm_tensor **has_gaps) {
    const tsvm_tensor *padded = tsvm_arg_tensor(call, 0), *kept = tsvm_arg_tensor(call, 1);
    TSVM_TRY(tsvm_expect_rank(padded, "the input", 3, 3));
    TSVM_TRY(tsvm_expect_dtype(kept, "the mask", TSVM_BOOL8));
    TSVM_TRY(tsvm_expect_sizes(kept, "the mask", 2, padded->size));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_LOGICAL_NOT, kept, padding));
    TSVM_TRY(tsvm_cumsum(call, *padding, 1, has_gaps));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_LOGICAL_AND, *has_gaps, kept, has_gaps));
    return tsvm_any(call, *has_gaps, TSVM_ALL_DIMS, false, has_gaps);
}

static tsvm_status *op_mask_is_left_aligned(tsvm_op_call *call) {
    tsvm_tensor *padding, *has_gaps;
    tsvm_value found;
    TSVM_TRY(read_padding(call, &padding, &has_gaps));
    TSVM_TRY(tsvm_item(call, has_gaps, &found));
    return tsvm_return_bool(call, !found.i);
}

static tsvm_status *fill_dropped_rows(tsvm_op_call *call, const tsvm_tensor *states,
                                      tsvm_value fill, tsvm_tensor **x) {
    tsvm_tensor *dropped;
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_EQ, states, tsvm_of_int(ROW_DROPPED), &dropped));
    TSVM_TRY(tsvm_unsqueeze(call, dropped, 2, &dropped));
    return choose(call, dropped, fill, tsvm_of_tensor(*x), x);
}

static tsvm_status *op_nested_from_mask(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *padding, *has_gaps, *states;
    tsvm_value refused = tsvm_of_bool(false);
    TSVM_TRY(read_padding(call, &padding, &has_gaps));
    if (tsvm_arg_bool(call, 2))
        TSVM_TRY(tsvm_item(call, has_gaps, &refused));
    if (refused.i)
        return tsvm_error(TSVM_ERR_VALUE, "expected a mask that is left-aligned, with no gaps");
    TSVM_TRY(choose(call, has_gaps, tsvm_of_int(ROW_MASKED), tsvm_of_int(ROW_DROPPED), &states));
    TSVM_TRY(choose(call, padding, tsvm_of_tensor(states), tsvm_of_int(ROW_KEPT), &states));
    /* A NaN in the padding must not reach the other rows. */
    TSVM_TRY(fill_dropped_rows(call, states, tsvm_of_int(0), &x));
    return return_nested(call, x, states);
}

static tsvm_status *op_to_padded_tensor(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *padding;
    tsvm_ints size;
    if (x->kind != TSVM_NESTED)
        return tsvm_error(TSVM_ERR_TYPE, "expected a nested tensor, but got %s",
                          tsvm_show_tensor(x).text);
    TSVM_TRY(padding_of(call, x, &padding));
    TSVM_TRY(tsvm_arg_ints(call, 2, &size));
    if (size.count != 3 || memcmp(size.at, x->size, 3 * sizeof *size.at) != 0)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "a nested tensor pads only to its first sizes, %s",
                          tsvm_show_sizes(x).text);
    TSVM_TRY(fill_dropped_rows(call, padding, call->args[1], &x));
    TSVM_TRY(tsvm_contiguous(call, x, &x));
    return tsvm_return_tensor(call, x);
}

const tsvm_op_def tsvm_transformer_ops[] = {
    {"aten::_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, int num_head, Tensor qkv_weight @weight, Tensor qkv_bias, Tensor proj_weight @weight, Tensor proj_bias, Tensor? mask=None, bool need_weights=True, bool average_attn_weights=True, int? mask_type=None) -> (Tensor, Tensor)",
     op_multi_head_attention, TSVM_OP_NO_DERIVATIVE, .gives = TSVM_GIVES_SAME,
     .autocast = TSVM_AUTOCAST_LOWER_IN_EAGER},
    {"aten::_transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, Tensor qkv_weight @weight, Tensor qkv_bias, Tensor proj_weight @weight, Tensor proj_bias, bool use_gelu, bool norm_first, float eps, Tensor norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, Tensor ffn_weight_1 @weight, Tensor ffn_bias_1, Tensor ffn_weight_2 @weight, Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None) -> Tensor",
     op_encoder_layer, TSVM_OP_TAKES_NESTED, .gives = TSVM_GIVES_SAME},
    {"aten::_nested_tensor_from_mask_left_aligned(Tensor t, Tensor mask) -> bool",
     op_mask_is_left_aligned, TSVM_OP_SYNCHRONISES},
    {"aten::_nested_tensor_from_mask(Tensor t, Tensor mask, bool mask_check=True) -> Tensor",
     op_nested_from_mask, TSVM_OP_SYNCHRONISES},
    {"aten::to_padded_tensor(Tensor self, float padding, SymInt[]? output_size=None) -> Tensor",
     op_to_padded_tensor, TSVM_OP_TAKES_NESTED},
    {0},
};
