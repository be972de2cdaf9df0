/* Attention that a model spelled out: softmax(query @ keys * scale + mask) @ value. */
#include "ops/tensor/nn/attention.h"
#include "ops/library/fused/layout.h"
#include "ops/library/fused/plan.h"
#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

enum { QUERY, TRANSPOSED_KEY, VALUE, MASK, SCALE, DIM, PLAN };

static bool mask_fits(const tsvm_tensor *mask, const tsvm_tensor *query, int64_t keys) {
    for (int back = 1; back <= mask->rank; back++) {
        int64_t size = mask->size[mask->rank - back];
        if (back > query->rank ||
            (size != 1 && size != (back == 1 ? keys : query->size[query->rank - back])))
            return false;
    }
    return true;
}

static bool suits_attention(const tsvm_op_call *call, const tsvm_plan *plan) {
    const tsvm_tensor *query = tsvm_arg_tensor(call, QUERY), *value = tsvm_arg_tensor(call, VALUE);
    const tsvm_tensor *key = tsvm_arg_tensor(call, TRANSPOSED_KEY);
    int rank = query->rank, last = rank - 1;
    int64_t dim = tsvm_arg_int(call, DIM);
    if (tsvm_compute_dtype(query->dtype) != TSVM_FLOAT32 ||
        (plan->dtype != TSVM_NO_DTYPE && query->dtype != plan->dtype))
        return false;
    if (rank < 2 || (plan->input_rank && rank != plan->input_rank) || (dim != -1 && dim != last))
        return false;
    for (int i = QUERY; i <= VALUE; i++) {
        const tsvm_tensor *x = tsvm_arg_tensor(call, i);
        if (x->dtype != query->dtype || x->rank != rank || tsvm_numel(x) == 0 ||
            memcmp(x->size, query->size, (rank - 2) * sizeof(int64_t)) != 0)
            return false;
    }
    if (query->size[last] != key->size[last - 1] || key->size[last] != value->size[last - 1])
        return false;
    if (tsvm_arg_is_none(call, MASK))
        return true;
    const tsvm_tensor *mask = tsvm_arg_tensor(call, MASK);
    return mask->dtype == (plan->mask_hides ? TSVM_BOOL8 : query->dtype) && !mask->undefined &&
           mask_fits(mask, query, key->size[last]);
}

static tsvm_status *op_attention(tsvm_op_call *call) {
    const tsvm_plan *plan = tsvm_plan_of(call->args[PLAN]);
    if (!suits_attention(call, plan))
        return tsvm_return_replay(call, plan);
    tsvm_tensor *key, *mask = tsvm_arg_optional_tensor(call, MASK), *out;
    TSVM_TRY(tsvm_transpose(call, tsvm_arg_tensor(call, TRANSPOSED_KEY), -1, -2, &key));
    if (plan->mask_hides)
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_LOGICAL_NOT, mask, &mask));
    tsvm_attention_inputs inputs = {
        .query = tsvm_arg_tensor(call, QUERY),
        .key = key,
        .value = tsvm_arg_tensor(call, VALUE),
        .mask = mask,
        .mask_fills = plan->mask_hides,
        .scale = tsvm_arg_float(call, SCALE),
        .empty_rows_are_nan = true,
    };
    TSVM_TRY(tsvm_attend(call, &inputs, &out));
    TSVM_TRY(tsvm_make_row_major(call, out, &out));
    return tsvm_return_tensor(call, out);
}

// clang-format off
const tsvm_op_def tsvm_fused_attention_ops[] = {
    {"tsvm::attention(Tensor query, Tensor transposed_key, Tensor value, Tensor? mask, float scale, int dim, Opaque plan) -> Tensor", op_attention, TSVM_OP_INTERNAL},
    {0},
};
// clang-format on
