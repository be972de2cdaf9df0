/* RMS norms and rotary embeddings that a model spelled out. */
#include "ops/library/fused/plan.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/nn/norm.h"

static bool computes_in_float32(tsvm_dtype dtype) {
    return dtype == TSVM_FLOAT32 || tsvm_dtype_is_half(dtype);
}

static bool is_plain(const tsvm_op_call *call, const tsvm_tensor *x) {
    return computes_in_float32(x->dtype) && x->rank > 0 && tsvm_numel(x) > 0 &&
           tsvm_same_device(tsvm_device_of(x), call->device);
}

/* What the steps would give, or TSVM_NO_DTYPE where one norm can't stand for them. */
static tsvm_dtype dtype_of_norm(const tsvm_op_call *call, const tsvm_plan *plan) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, TSVM_RMS_INPUT);
    if (!is_plain(call, x) || !tsvm_is_row_major(x) ||
        (plan->input_rank && x->rank != plan->input_rank))
        return TSVM_NO_DTYPE;
    tsvm_value cast = call->args[TSVM_RMS_DTYPE];
    tsvm_dtype dtype = plan->dtype == TSVM_NO_DTYPE ? x->dtype : plan->dtype;
    if (cast.kind == TSVM_TENSOR && !tsvm_same_device(tsvm_device_of(cast.tensor), call->device))
        return TSVM_NO_DTYPE;
    if (cast.kind != TSVM_NONE)
        dtype = cast.kind == TSVM_TENSOR ? cast.tensor->dtype : (tsvm_dtype)cast.i;
    if (!computes_in_float32(dtype))
        return TSVM_NO_DTYPE;
    if (tsvm_arg_is_none(call, TSVM_RMS_WEIGHT))
        return dtype;
    const tsvm_tensor *weight = tsvm_arg_tensor(call, TSVM_RMS_WEIGHT);
    if (!is_plain(call, weight) || weight->rank != 1 || weight->size[0] != x->size[x->rank - 1])
        return TSVM_NO_DTYPE;
    return plan->casts_last ? dtype : tsvm_promote(dtype, weight->dtype);
}

static tsvm_status *op_rms_norm(tsvm_op_call *call) {
    const tsvm_plan *plan = tsvm_plan_of(call->args[TSVM_RMS_PLAN]);
    tsvm_dtype dtype = dtype_of_norm(call, plan);
    if (dtype == TSVM_NO_DTYPE)
        return tsvm_return_replay(call, plan);
    tsvm_tensor *x = tsvm_arg_tensor(call, TSVM_RMS_INPUT);
    tsvm_tensor *weight = tsvm_arg_optional_tensor(call, TSVM_RMS_WEIGHT);
    if (x->dtype != dtype)
        TSVM_TRY(tsvm_cast(call, x, TSVM_FLOAT32, &x));
    if (weight && weight->dtype != x->dtype)
        TSVM_TRY(tsvm_cast(call, weight, TSVM_FLOAT32, &weight));
    tsvm_normalisation norm;
    TSVM_TRY(tsvm_norm_by_last_dims(x, 1, x->size + x->rank - 1, weight, NULL, &norm));
    norm.job.kind = TSVM_NORM_RMS;
    norm.job.eps = plan->eps;
    TSVM_TRY(tsvm_normalise(call, &norm));
    TSVM_TRY(tsvm_cast(call, norm.out, dtype, &x));
    return tsvm_return_tensor(call, x);
}

/* Whether x alone decides the sizes and the strides of the steps' result. */
static bool suits_rotary(const tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, TSVM_ROTARY_INPUT);
    if (!is_plain(call, x) || x->size[x->rank - 1] % 2 != 0)
        return false;
    for (int d = 0; d < x->rank; d++)
        for (int other = 0; other <= d && x->size[d] > 1; other++)
            if (other == d ? x->stride[d] == 0
                           : x->size[other] > 1 && x->stride[other] == x->stride[d])
                return false;
    for (int i = 0; i < TSVM_ROTARY_PLAN; i++) {
        const tsvm_tensor *part = tsvm_arg_tensor(call, i);
        bool is_half = i == TSVM_ROTARY_HIGH || i == TSVM_ROTARY_LOW;
        if (part->dtype != x->dtype || !is_plain(call, part) || part->rank > x->rank ||
            (is_half && part->rank < x->rank) ||
            part->size[part->rank - 1] != x->size[x->rank - 1] >> is_half)
            return false;
        for (int back = 2; back <= part->rank; back++) {
            int64_t size = part->size[part->rank - back];
            if (size != x->size[x->rank - back] && (is_half || size != 1))
                return false;
        }
    }
    return true;
}

/* One half of the result: x * cos, less or plus the other half * sin. */
static tsvm_status *rotate_half(const tsvm_op_call *call, bool is_high, const tsvm_tensor *out) {
    enum { IN = TSVM_FROM_INPUT, STEP = TSVM_FROM_STEP };
    const tsvm_chain_program program = {
        3,
        {{TSVM_MAP_MUL, {IN, IN + 1}},
         {TSVM_MAP_MUL, {IN + 2, IN + 3}},
         {is_high ? TSVM_MAP_ADD : TSVM_MAP_SUB, {STEP, STEP + 1}}},
    };
    const tsvm_tensor *wholes[] = {tsvm_arg_tensor(call, TSVM_ROTARY_INPUT),
                                   tsvm_arg_tensor(call, TSVM_ROTARY_COS),
                                   tsvm_arg_tensor(call, TSVM_ROTARY_SIN), out};
    tsvm_tensor halves[TSVM_COUNT_OF(wholes)], *written;
    for (size_t i = 0; i < TSVM_COUNT_OF(wholes); i++) {
        int last = wholes[i]->rank - 1;
        halves[i] = *wholes[i];
        halves[i].size[last] /= 2;
        halves[i].offset += is_high * halves[i].size[last] * halves[i].stride[last];
    }
    tsvm_value inputs[] = {tsvm_of_tensor(&halves[0]), tsvm_of_tensor(&halves[1]),
                           tsvm_of_tensor(&halves[2]),
                           call->args[is_high ? TSVM_ROTARY_LOW : TSVM_ROTARY_HIGH]};
    tsvm_op_call into_half = *call;
    into_half.destination = &halves[3];
    return tsvm_apply_chain(&into_half, &program, inputs, 4, out->dtype, true, &written);
}

static tsvm_status *op_rotary(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, TSVM_ROTARY_INPUT);
    tsvm_tensor *out;
    if (suits_rotary(call)) {
        TSVM_TRY(tsvm_empty_like(call, x, x->dtype, &out));
        TSVM_TRY(rotate_half(call, false, out));
        TSVM_TRY(rotate_half(call, true, out));
        return tsvm_return_tensor(call, out);
    }
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_NEG, tsvm_arg_tensor(call, TSVM_ROTARY_HIGH), &out));
    tsvm_value halves[] = {tsvm_of_tensor(out), call->args[TSVM_ROTARY_LOW]};
    TSVM_TRY(tsvm_cat(call, halves, 2, -1, &out));
    TSVM_TRY(tsvm_replay(call, tsvm_plan_of(call->args[TSVM_ROTARY_PLAN]), 0, out, &out));
    return tsvm_return_tensor(call, out);
}

// clang-format off
const tsvm_op_def tsvm_fused_decoder_ops[] = {
    {"tsvm::rms_norm(Tensor input, Tensor? weight, Any dtype, Opaque plan) -> Tensor", op_rms_norm, TSVM_OP_HOST_NUMBERS | TSVM_OP_INTERNAL},
    {"tsvm::rotary(Tensor high, Tensor low, Tensor input, Tensor cos, Tensor sin, Opaque plan) -> Tensor", op_rotary, TSVM_OP_HOST_NUMBERS | TSVM_OP_INTERNAL},
    {0},
};
// clang-format on
