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

/* How many of the query's heads share each of those of x; 0 unless they do. */
static int64_t sharing_of(const tsvm_tensor *query, const tsvm_tensor *x) {
    int64_t heads = tsvm_size_from_end(query, 3), own = tsvm_size_from_end(x, 3);
    return own > 0 && heads > own && heads % own == 0 ? heads / own : 0;
}

static bool has_batch_of(const tsvm_tensor *x, const tsvm_tensor *query, bool may_share_heads) {
    for (int d = 0; d < x->rank - 2; d++)
        if (x->size[d] != query->size[d] &&
            !(may_share_heads && d == x->rank - 3 && sharing_of(query, x)))
            return false;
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
            !has_batch_of(x, query, plan->shares_heads))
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

/* The steps need the heads that tsvm::share_heads left shared to be repeated after all. */
static tsvm_status *replay_attention(tsvm_op_call *call, const tsvm_plan *plan) {
    tsvm_value args[PLAN + 1];
    tsvm_op_call repeated = *call;
    repeated.args = memcpy(args, call->args, sizeof args);
    for (int i = TRANSPOSED_KEY; plan->shares_heads && i <= VALUE; i++) {
        tsvm_tensor *x = args[i].tensor;
        int64_t sharing = x->rank == 4 ? sharing_of(args[QUERY].tensor, x) : 0;
        if (sharing == 0)
            continue;
        TSVM_TRY(tsvm_unsqueeze(call, x, 2, &x));
        TSVM_TRY(tsvm_expand(call, x, 5, (int64_t[]){-1, -1, sharing, -1, -1}, &x));
        TSVM_TRY(tsvm_flatten(call, x, 1, 2, &args[i].tensor));
    }
    tsvm_tensor *out;
    TSVM_TRY(tsvm_replay(&repeated, plan, 0, NULL, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_attention(tsvm_op_call *call) {
    const tsvm_plan *plan = tsvm_plan_of(call->args[PLAN]);
    if (!suits_attention(call, plan))
        return replay_attention(call, plan);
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
        .grouped_heads = plan->shares_heads,
        .scale = tsvm_arg_float(call, SCALE),
        .empty_rows_are_nan = true,
    };
    TSVM_TRY(tsvm_attend(call, &inputs, &out));
    TSVM_TRY(tsvm_make_row_major(call, out, &out));
    return tsvm_return_tensor(call, out);
}

/* Whether the steps repeat each head of x, until it has as many as the query. */
static bool repeats_heads(const tsvm_tensor *x, tsvm_value repeats, const tsvm_tensor *query) {
    if (query->rank != 4 || x->rank != (repeats.kind == TSVM_INT ? 4 : 5) || tsvm_numel(x) == 0 ||
        x->stride[x->rank - 1] != 1 || query->size[1] % x->size[1] != 0)
        return false;
    int64_t sharing = query->size[1] / x->size[1];
    if (repeats.kind == TSVM_INT)
        return sharing > 0 && repeats.i == sharing;
    return x->size[2] == sharing && (sharing == 1 || x->stride[2] == 0) &&
           tsvm_lists_sizes(repeats.list,
                            (int64_t[]){x->size[0], query->size[1], x->size[3], x->size[4]}, 4);
}

/* Keys or values for an attention that lets heads share them. */
static tsvm_status *op_share_heads(tsvm_op_call *call) {
    const tsvm_tensor *query = tsvm_arg_tensor(call, TSVM_HEADS_QUERY);
    tsvm_tensor *x = tsvm_arg_tensor(call, TSVM_HEADS_INPUT);
    if (repeats_heads(x, call->args[TSVM_HEADS_REPEATS], query)) {
        TSVM_TRY(x->rank == 5 ? tsvm_select(call, x, 2, 0, &x) : NULL);
        return tsvm_return_tensor(call, x);
    }
    TSVM_TRY(tsvm_replay(call, tsvm_plan_of(call->args[TSVM_HEADS_PLAN]), 0, NULL, &x));
    if (tsvm_size_from_end(x, 3) > 1 && sharing_of(query, x))
        return tsvm_error(TSVM_ERR_SHAPE, "expected as many heads as the query %s has, but got %s",
                          tsvm_show_sizes(query).text, tsvm_show_sizes(x).text);
    return tsvm_return_tensor(call, x);
}

// clang-format off
const tsvm_op_def tsvm_fused_attention_ops[] = {
    {"tsvm::attention(Tensor query, Tensor transposed_key, Tensor value, Tensor? mask, float scale, int dim, Opaque plan) -> Tensor", op_attention, TSVM_OP_INTERNAL,
     .role = TSVM_IS_FUSED_ATTENTION},
    {"tsvm::share_heads(Tensor input, Any repeats, Tensor query, Opaque plan) -> Tensor", op_share_heads, TSVM_OP_MAY_ALIAS_SELF | TSVM_OP_INTERNAL},
    {0},
};
// clang-format on
