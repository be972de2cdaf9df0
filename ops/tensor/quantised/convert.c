/* One scale for a whole tensor takes one pass of a primitive. Scales for each channel are rare
 * outside weights, and take a few elementwise operators. */
#include "ops/tensor/quantised/convert.h"

#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

tsvm_status *tsvm_expect_quantised(const tsvm_tensor *tensor, const char *what) {
    if (tsvm_is_quantised(tensor))
        return NULL;
    return tsvm_error(TSVM_ERR_TYPE, "expected %s to be quantised, but got %s", what,
                      tsvm_show_tensor(tensor).text);
}

tsvm_status *tsvm_read_levels(const tsvm_tensor *quantised, tsvm_levels *out) {
    TSVM_TRY(tsvm_expect_quantised(quantised, "the input"));
    tsvm_qparams params = tsvm_qparams_of(quantised);
    if (params.scheme != TSVM_PER_TENSOR)
        return tsvm_error(TSVM_ERR_TYPE, "expected one scale for all of %s, not one per channel",
                          tsvm_show_tensor(quantised).text);
    *out = tsvm_levels_of(tsvm_level_dtype(quantised->dtype), *params.scales,
                          (int64_t)*params.zero_points);
    return NULL;
}

tsvm_status *tsvm_view_levels(tsvm_op_call *call, const tsvm_tensor *quantised, tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_quantised(quantised, "the input"));
    TSVM_TRY(tsvm_alias(call, quantised, out));
    tsvm_drop_qparams(*out);
    return NULL;
}

tsvm_status *tsvm_view_quantised(tsvm_op_call *call, const tsvm_tensor *levels, double scale,
                                 int64_t zero_point, tsvm_tensor **out) {
    TSVM_TRY(tsvm_alias(call, levels, out));
    return tsvm_set_qparams(
        *out, &(tsvm_qparams){TSVM_PER_TENSOR, -1, 1, &scale, &(double){(double)zero_point}});
}

tsvm_status *tsvm_in_suggested_format(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    return (tsvm_suggests_channels_last(x) ? tsvm_channels_last : tsvm_contiguous)(call, x, out);
}

tsvm_status *tsvm_qparam_vector(tsvm_op_call *call, const tsvm_tensor *quantised, bool zero_points,
                                tsvm_dtype dtype, tsvm_tensor **out) {
    tsvm_qparams params = tsvm_qparams_of(quantised);
    const double *numbers = zero_points ? params.zero_points : params.scales;
    tsvm_tensor *vector;
    TSVM_TRY(tsvm_empty_on_host(call, dtype, 1, &params.count, &vector));
    for (int64_t i = 0; i < params.count; i++)
        tsvm_element_store(dtype, (char *)tsvm_data(vector) + i * tsvm_element_size(dtype),
                           tsvm_of_float(numbers[i]));
    return tsvm_to_device(call, vector, tsvm_device_of(quantised), out);
}

tsvm_status *tsvm_read_quantised_dtype(int64_t dtype, tsvm_dtype *levels) {
    *levels = tsvm_level_dtype(dtype);
    TSVM_TRY(tsvm_dtype_check(*levels));
    if (*levels != dtype)
        return NULL;
    return tsvm_error(TSVM_ERR_TYPE, "expected a quantised dtype, but got %s",
                      tsvm_dtype_name(*levels));
}

tsvm_status *tsvm_quantise(tsvm_op_call *call, const tsvm_tensor *x, tsvm_level_formula formula,
                           double scale, int64_t zero_point, int64_t dtype, tsvm_tensor **out) {
    tsvm_dtype stored;
    TSVM_TRY(tsvm_read_quantised_dtype(dtype, &stored));
    tsvm_levels levels = tsvm_levels_of(stored, scale, zero_point);
    TSVM_TRY(tsvm_to_levels(call, x, formula, &levels, stored, out));
    TSVM_TRY(tsvm_in_suggested_format(call, *out, out));
    return tsvm_view_quantised(call, *out, scale, zero_point, out);
}

static tsvm_status *read_channels(tsvm_op_call *call, const tsvm_tensor *quantised,
                                  tsvm_channel_qparams *out) {
    tsvm_tensor *scales, *zero_points;
    TSVM_TRY(tsvm_qparam_vector(call, quantised, false, TSVM_FLOAT32, &scales));
    TSVM_TRY(tsvm_qparam_vector(call, quantised, true, TSVM_FLOAT32, &zero_points));
    *out = (tsvm_channel_qparams){scales, zero_points, quantised->channel_axis,
                                  quantised->qscheme == TSVM_PER_CHANNEL_FRACTIONAL};
    return NULL;
}

tsvm_status *tsvm_quantise_like(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *like,
                                tsvm_tensor **out) {
    tsvm_dtype stored = tsvm_level_dtype(like->dtype);
    tsvm_levels levels = tsvm_levels_of(stored, 1, 0);
    tsvm_tensor *result;
    if (like->qscheme == TSVM_PER_TENSOR) {
        TSVM_TRY(tsvm_read_levels(like, &levels));
        TSVM_TRY(tsvm_to_levels(call, x, TSVM_LEVELS_QUANTISE, &levels, stored, &result));
    } else {
        tsvm_channel_qparams params;
        TSVM_TRY(tsvm_expect_sizes(x, "the result", like->rank, like->size));
        TSVM_TRY(read_channels(call, like, &params));
        TSVM_TRY(
            tsvm_channels_to_levels(call, x, &params, levels.low, levels.high, stored, &result));
    }
    TSVM_TRY(tsvm_in_suggested_format(call, result, &result));
    tsvm_share_qparams(result, like, like->channel_axis);
    *out = result;
    return NULL;
}

tsvm_status *tsvm_dequantise(tsvm_op_call *call, const tsvm_tensor *quantised, tsvm_tensor **out) {
    tsvm_tensor *stored;
    TSVM_TRY(tsvm_view_levels(call, quantised, &stored));
    TSVM_TRY(tsvm_in_suggested_format(call, stored, &stored));
    if (quantised->qscheme == TSVM_PER_TENSOR) {
        tsvm_levels levels;
        TSVM_TRY(tsvm_read_levels(quantised, &levels));
        return tsvm_from_levels(call, stored, &levels, out);
    }
    tsvm_channel_qparams params;
    TSVM_TRY(read_channels(call, quantised, &params));
    return tsvm_channels_from_levels(call, stored, &params, out);
}

/* x op vector, along an axis, in float32. */
static tsvm_status *apply_along(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *vector,
                                int64_t axis, tsvm_tensor **x) {
    int dim;
    if (!vector)
        return NULL;
    TSVM_TRY(tsvm_existing_dim(*x, axis, &dim));
    int64_t size[TSVM_MAX_RANK], count = tsvm_numel(vector);
    if (count != 1 && count != (*x)->size[dim])
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected %" PRId64 " scales and zero points for %s, but got %" PRId64,
                          (*x)->size[dim], tsvm_show_sizes(*x).text, count);
    for (int d = 0; d < (*x)->rank; d++)
        size[d] = d == dim ? count : 1;
    tsvm_tensor *spread;
    TSVM_TRY(tsvm_cast(call, vector, TSVM_FLOAT32, &spread));
    TSVM_TRY(tsvm_reshape(call, spread, (*x)->rank, size, &spread));
    return tsvm_binary(call, formula, *x, spread, x);
}

tsvm_status *tsvm_channels_to_levels(tsvm_op_call *call, const tsvm_tensor *x,
                                     const tsvm_channel_qparams *params, int64_t low, int64_t high,
                                     tsvm_dtype dtype, tsvm_tensor **out) {
    tsvm_tensor *steps, *inverses;
    TSVM_TRY(tsvm_expect_floating(x, "input"));
    TSVM_TRY(tsvm_cast(call, x, TSVM_FLOAT32, &steps));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_RECIPROCAL, params->scales, &inverses));
    TSVM_TRY(apply_along(call, TSVM_MAP_MUL, inverses, params->axis, &steps));
    if (!params->is_fractional)
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_ROUND, steps, &steps));
    TSVM_TRY(apply_along(call, TSVM_MAP_ADD, params->zero_points, params->axis, &steps));
    tsvm_levels whole = {1, 0, (int32_t)low, (int32_t)high};
    bool is_direct = dtype == TSVM_UINT8 || dtype == TSVM_INT8;
    TSVM_TRY(tsvm_to_levels(call, steps, TSVM_LEVELS_QUANTISE, &whole,
                            is_direct ? dtype : TSVM_INT32, out));
    return tsvm_cast(call, *out, dtype, out);
}

tsvm_status *tsvm_channels_from_levels(tsvm_op_call *call, const tsvm_tensor *levels,
                                       const tsvm_channel_qparams *params, tsvm_tensor **out) {
    TSVM_TRY(tsvm_cast(call, levels, TSVM_FLOAT32, out));
    TSVM_TRY(apply_along(call, TSVM_MAP_SUB, params->zero_points, params->axis, out));
    return apply_along(call, TSVM_MAP_MUL, params->scales, params->axis, out);
}
