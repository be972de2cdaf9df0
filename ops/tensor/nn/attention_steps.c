/* Attention as the steps that define it, for what needs its weights. */
#include "ops/tensor/indexing.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/nn/attention.h"
#include "ops/tensor/nn/softmax.h"
#include "ops/tensor/product/matmul.h"
#include "ops/tensor/views.h"

int64_t tsvm_heads_sharing(bool grouped_heads, const tsvm_tensor *query, const tsvm_tensor *x) {
    int64_t own = tsvm_size_from_end(x, 3), heads = tsvm_size_from_end(query, 3);
    return grouped_heads && own > 1 && heads % own == 0 ? heads / own : 1;
}

tsvm_status *tsvm_repeat_heads(tsvm_op_call *call, int64_t times, tsvm_tensor **x) {
    if (times == 1)
        return NULL;
    TSVM_TRY(tsvm_unsqueeze(call, *x, -3, x));
    (*x)->size[(*x)->rank - 3] = times;
    (*x)->stride[(*x)->rank - 3] = 0;
    return tsvm_flatten(call, *x, -4, -3, x);
}

static tsvm_status *keep_where(tsvm_op_call *call, const tsvm_tensor *seen, tsvm_tensor **scores) {
    return tsvm_where(call, seen, tsvm_of_tensor(*scores), tsvm_of_float(-INFINITY), scores);
}

tsvm_status *tsvm_attention_weights(tsvm_op_call *call, const tsvm_attention_inputs *inputs,
                                    tsvm_tensor **out) {
    tsvm_tensor *scores, *earlier;
    TSVM_TRY(tsvm_transpose(call, inputs->key, -1, -2, &scores));
    TSVM_TRY(tsvm_matmul(call, inputs->query, scores, &scores));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, scores, tsvm_of_float(inputs->scale), &scores));
    if (inputs->mask)
        TSVM_TRY(inputs->mask->dtype == TSVM_BOOL8
                     ? keep_where(call, inputs->mask, &scores)
                     : tsvm_binary(call, TSVM_MAP_ADD, scores, inputs->mask, &scores));
    if (inputs->causal) {
        TSVM_TRY(tsvm_triangle_mask(call, TSVM_BOOL8, scores->size + scores->rank - 2, 0, false,
                                    &earlier));
        TSVM_TRY(keep_where(call, earlier, &scores));
    }
    return tsvm_softmax_along(
        call, inputs->empty_rows_are_nan ? TSVM_SOFTMAX_PLAIN : TSVM_SOFTMAX_SAFE, scores, -1, out);
}
