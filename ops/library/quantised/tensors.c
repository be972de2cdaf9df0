/* Making quantised tensors, and taking them apart. */
#include "ops/compute/portable/quantised.h"
#include "ops/library/quantised/quantised.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/quantised/convert.h"
#include "ops/tensor/reduce.h"
#include "vm/value/containers.h"

static tsvm_status *op_quantise(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_quantise(call, tsvm_arg_tensor(call, 0), call->op->variant,
                           tsvm_arg_float(call, 1), tsvm_arg_int(call, 2), tsvm_arg_int(call, 3),
                           &out));
    return tsvm_return_tensor(call, out);
}

/* Makes fresh levels quantised, by the arguments `Tensor scales, Tensor zero_points, int axis`. */
static tsvm_status *return_with_channels(tsvm_op_call *call, tsvm_tensor *levels) {
    tsvm_tensor *scales, *zero_points;
    TSVM_TRY(tsvm_read_on_host(call, tsvm_arg_tensor(call, 1), &scales));
    TSVM_TRY(tsvm_read_on_host(call, tsvm_arg_tensor(call, 2), &zero_points));
    bool is_fractional = tsvm_dtype_is_floating(zero_points->dtype);
    TSVM_TRY(tsvm_set_qparams_from(
        levels, is_fractional ? TSVM_PER_CHANNEL_FRACTIONAL : TSVM_PER_CHANNEL,
        tsvm_arg_int(call, 3), tsvm_of_tensor(scales), tsvm_of_tensor(zero_points)));
    return tsvm_return_tensor(call, levels);
}

static tsvm_status *op_quantise_channels(tsvm_op_call *call) {
    const tsvm_tensor *zero_points = tsvm_arg_tensor(call, 2);
    tsvm_channel_qparams params = {tsvm_arg_tensor(call, 1), zero_points, tsvm_arg_int(call, 3),
                                   tsvm_dtype_is_floating(zero_points->dtype)};
    tsvm_dtype stored;
    int64_t low, high;
    tsvm_tensor *levels;
    TSVM_TRY(tsvm_read_quantised_dtype(tsvm_arg_int(call, 4), &stored));
    tsvm_level_range(stored, &low, &high);
    TSVM_TRY(tsvm_channels_to_levels(call, tsvm_arg_tensor(call, 0), &params, low, high, stored,
                                     &levels));
    TSVM_TRY(tsvm_in_suggested_format(call, levels, &levels));
    return return_with_channels(call, levels);
}

/* The levels from 0 to `top` that span a tensor's values, and 0. */
static tsvm_status *choose_levels(tsvm_op_call *call, const tsvm_tensor *x, int32_t top,
                                  tsvm_levels *out) {
    tsvm_tensor *extreme;
    tsvm_value least = tsvm_of_float(0), most = least;
    TSVM_TRY(tsvm_expect_floating(x, "self"));
    if (tsvm_numel(x) > 0) {
        TSVM_TRY(tsvm_amin(call, x, TSVM_ALL_DIMS, false, &extreme));
        TSVM_TRY(tsvm_item(call, extreme, &least));
        TSVM_TRY(tsvm_amax(call, x, TSVM_ALL_DIMS, false, &extreme));
        TSVM_TRY(tsvm_item(call, extreme, &most));
    }
    *out = tsvm_levels_for_range((float)fmin(least.f, 0), (float)fmax(most.f, 0), top);
    return NULL;
}

static tsvm_status *op_choose_qparams(tsvm_op_call *call) {
    tsvm_levels levels;
    TSVM_TRY(
        choose_levels(call, tsvm_arg_tensor(call, 0), tsvm_arg_bool(call, 1) ? 127 : 255, &levels));
    TSVM_TRY(tsvm_return_float(call, levels.scale));
    return tsvm_return_int(call, levels.zero);
}

static tsvm_status *op_quantise_dynamic(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *out;
    int64_t dtype = tsvm_arg_int(call, 1);
    if (dtype == TSVM_FLOAT16) {
        TSVM_TRY(tsvm_empty(call, TSVM_FLOAT16, x->rank, x->size, &out));
        TSVM_TRY(tsvm_copy_into(call, out, x));
        return tsvm_return_tensor(call, out);
    }
    if (dtype != TSVM_QUINT8 && dtype != TSVM_QINT8)
        return tsvm_error(TSVM_ERR_TYPE, "expected the dtype quint8, qint8 or float16");
    int32_t count = tsvm_arg_bool(call, 2) ? 128 : 256;
    tsvm_levels levels;
    TSVM_TRY(choose_levels(call, x, count - 1, &levels));
    TSVM_TRY(tsvm_contiguous(call, x, &x));
    TSVM_TRY(tsvm_quantise(call, x, TSVM_LEVELS_QUANTISE_FUSED, levels.scale,
                           levels.zero - (dtype == TSVM_QINT8 ? count / 2 : 0), dtype, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *with_qparams(tsvm_op_call *call, const tsvm_tensor *levels, tsvm_value *out) {
    tsvm_tensor *view;
    TSVM_TRY(
        tsvm_view_quantised(call, levels, tsvm_arg_float(call, 1), tsvm_arg_int(call, 2), &view));
    *out = tsvm_retain(tsvm_of_tensor(view));
    return NULL;
}

static tsvm_status *op_with_qparams(tsvm_op_call *call) {
    tsvm_value levels = call->args[0];
    if (levels.kind == TSVM_TENSOR)
        return with_qparams(call, levels.tensor, tsvm_next_result(call));
    tsvm_list *all;
    TSVM_TRY(tsvm_return_new_list(call, levels.list->count, &all));
    for (size_t i = 0; i < all->count; i++)
        TSVM_TRY(with_qparams(call, levels.list->items[i].tensor, &all->items[i]));
    return NULL;
}

static tsvm_status *op_make_per_channel(tsvm_op_call *call) {
    tsvm_tensor *levels;
    TSVM_TRY(tsvm_contiguous_copy(call, tsvm_arg_tensor(call, 0), &levels));
    return return_with_channels(call, levels);
}

/* A plain tensor gives a float32 copy, and what is no tensor stays as it is. */
static tsvm_status *dequantise_item(tsvm_op_call *call, tsvm_value item, tsvm_value *out) {
    tsvm_tensor *x = item.kind == TSVM_TENSOR ? item.tensor : NULL;
    if (x && tsvm_is_quantised(x)) {
        call->device = tsvm_device_of(x);
        TSVM_TRY(tsvm_dequantise(call, x, &item.tensor));
    } else if (x) {
        call->device = tsvm_device_of(x);
        TSVM_TRY(tsvm_empty_like(call, x, TSVM_FLOAT32, &item.tensor));
        TSVM_TRY(tsvm_copy_into(call, item.tensor, x));
    }
    *out = tsvm_retain(item);
    return NULL;
}

static tsvm_status *op_dequantise(tsvm_op_call *call) {
    tsvm_value given = call->args[0];
    if (given.kind == TSVM_TENSOR)
        return dequantise_item(call, given, tsvm_next_result(call));
    tsvm_list *all;
    TSVM_TRY(tsvm_return_new_list(call, given.list->count, &all));
    for (size_t i = 0; i < all->count; i++)
        TSVM_TRY(dequantise_item(call, given.list->items[i], &all->items[i]));
    return NULL;
}

static tsvm_status *op_part(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_quantised_part part = call->op->variant;
    TSVM_TRY(tsvm_expect_quantised(x, "self"));
    tsvm_qparams params = tsvm_qparams_of(x);
    if (part == TSVM_PART_SCHEME)
        return tsvm_return_int(call, params.scheme);
    if (part == TSVM_PART_SCALE || part == TSVM_PART_ZERO_POINT) {
        TSVM_TRY(tsvm_read_levels(x, &(tsvm_levels){0}));
        return part == TSVM_PART_SCALE ? tsvm_return_float(call, *params.scales)
                                       : tsvm_return_int(call, (int64_t)*params.zero_points);
    }
    TSVM_TRY(tsvm_view_levels(call, x, &x));
    if (part == TSVM_PART_COPY_OF_LEVELS) {
        TSVM_TRY(tsvm_in_suggested_format(call, x, &x));
        TSVM_TRY(tsvm_clone(call, x, &x));
    }
    return tsvm_return_tensor(call, x);
}

enum { CHANNEL_SCALES, CHANNEL_ZERO_POINTS, CHANNEL_AXIS };

static tsvm_status *op_channel_part(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *out;
    TSVM_TRY(tsvm_expect_quantised(x, "self"));
    if (x->qscheme == TSVM_PER_TENSOR)
        return tsvm_error(TSVM_ERR_TYPE, "expected a scale for each channel of %s, not one for all",
                          tsvm_show_tensor(x).text);
    if (call->op->variant == CHANNEL_AXIS)
        return tsvm_return_int(call, x->channel_axis);
    bool zero_points = call->op->variant == CHANNEL_ZERO_POINTS;
    tsvm_dtype dtype = x->qscheme == TSVM_PER_CHANNEL_FRACTIONAL ? TSVM_FLOAT32
                       : zero_points                             ? TSVM_INT64
                                                                 : TSVM_FLOAT64;
    TSVM_TRY(tsvm_qparam_vector(call, x, zero_points, dtype, &out));
    return tsvm_return_tensor(call, out);
}

enum { TAKES = TSVM_OP_TAKES_QUANTISED, ASKS = TAKES | TSVM_OP_ANY_DEVICE };
#define PART(flags, part) op_part, flags, TSVM_PART_##part, .role = TSVM_IS_PART_OF_QUANTISED

const tsvm_op_def tsvm_quantised_tensor_ops[] = {
    {"aten::quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor",
     op_quantise, TAKES, TSVM_LEVELS_QUANTISE_FUSED, .role = TSVM_IS_TO_QUANTISED,
     .gives = TSVM_GIVES_SAME_RANK},
    /* How the quantised operators end: they add the zero point after rounding. */
    {"tsvm::requantise(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor",
     op_quantise, TAKES, TSVM_LEVELS_QUANTISE, .role = TSVM_IS_TO_QUANTISED,
     .gives = TSVM_GIVES_SAME_RANK},
    {"aten::quantize_per_channel(Tensor self, Tensor scales, Tensor zero_points, int axis, ScalarType dtype) -> Tensor",
     op_quantise_channels, TAKES | TSVM_OP_SYNCHRONISES},
    {"aten::quantize_per_tensor_dynamic(Tensor self, ScalarType dtype, bool reduce_range) -> Tensor",
     op_quantise_dynamic, TAKES | TSVM_OP_SYNCHRONISES},
    {"aten::_choose_qparams_per_tensor(Tensor self, bool reduce_range=False) -> (float, int)",
     op_choose_qparams, TSVM_OP_SYNCHRONISES},
    {"aten::_make_per_channel_quantized_tensor(Tensor self, Tensor scale, Tensor zero_point, int axis) -> Tensor",
     op_make_per_channel, TSVM_OP_SYNCHRONISES},
    {"tsvm::with_qparams(Tensor(a) levels, float scale, int zero_point) -> Tensor(a)",
     op_with_qparams, TSVM_OP_ANY_DEVICE, .role = TSVM_IS_WITH_QPARAMS,
     .gives = TSVM_GIVES_SAME_RANK},
    /* The same, where the optimiser knows that nothing changes the result. */
    {"tsvm::lowered(Tensor(a) levels, float scale, int zero_point) -> Tensor(a)", op_with_qparams,
     TSVM_OP_ANY_DEVICE | TSVM_OP_INTERNAL, .role = TSVM_IS_LOWERED, .gives = TSVM_GIVES_SAME_RANK},
    {"tsvm::lowered.list(Tensor(a)[] levels, float scale, int zero_point) -> Tensor(a)[]",
     op_with_qparams, TSVM_OP_ANY_DEVICE | TSVM_OP_INTERNAL, .role = TSVM_IS_LOWERED},

    {"aten::dequantize.self(Tensor self) -> Tensor", op_dequantise, TAKES,
     .role = TSVM_IS_FROM_QUANTISED, .gives = TSVM_GIVES_SAME_RANK},
    {"aten::dequantize.tensors(Tensor[] tensors) -> Tensor[]", op_dequantise, TAKES,
     .role = TSVM_IS_FROM_QUANTISED},
    {"tsvm::levels(Tensor(a) self) -> Tensor(a)", PART(ASKS, LEVELS),
     .gives = TSVM_GIVES_SAME_RANK},
    {"aten::int_repr(Tensor self) -> Tensor", PART(TAKES, COPY_OF_LEVELS),
     .gives = TSVM_GIVES_SAME_RANK},
    {"aten::q_scale(Tensor self) -> float", PART(ASKS, SCALE)},
    {"aten::q_zero_point(Tensor self) -> int", PART(ASKS, ZERO_POINT)},
    {"aten::qscheme(Tensor self) -> QScheme", PART(ASKS, SCHEME)},
    {"aten::q_per_channel_scales(Tensor self) -> Tensor", op_channel_part, ASKS, CHANNEL_SCALES},
    {"aten::q_per_channel_zero_points(Tensor self) -> Tensor", op_channel_part, ASKS,
     CHANNEL_ZERO_POINTS},
    {"aten::q_per_channel_axis(Tensor self) -> int", op_channel_part, ASKS, CHANNEL_AXIS},
    {0},
};
