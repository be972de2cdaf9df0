/* Quantising and dequantising on plain tensors of levels, as PT2E graphs spell them. The optimiser
 * brings quantised TorchScript to the same form. */
#include "ops/tensor/copy.h"
#include "ops/tensor/quantised/convert.h"

/* Reads `int quant_min, int quant_max, ScalarType dtype` from `at` on. */
static tsvm_status *read_bounds(const tsvm_op_call *call, int at, tsvm_levels *levels,
                                tsvm_dtype *dtype) {
    int64_t low = tsvm_arg_int(call, at), high = tsvm_arg_int(call, at + 1);
    int64_t least = INT32_MIN, most = INT32_MAX;
    TSVM_TRY(tsvm_arg_dtype(call, at + 2, TSVM_NO_DTYPE, dtype));
    if (tsvm_dtype_is_integer(*dtype) && tsvm_element_size(*dtype) < sizeof(int32_t))
        tsvm_level_range(*dtype, &least, &most);
    if (low < least || high > most || low > high)
        return tsvm_error(TSVM_ERR_VALUE, "%s can't hold levels from %" PRId64 " to %" PRId64,
                          tsvm_dtype_name(*dtype), low, high);
    levels->low = (int32_t)low;
    levels->high = (int32_t)high;
    return NULL;
}

/* Reads the five arguments that follow the input. */
static tsvm_status *read_levels(const tsvm_op_call *call, tsvm_levels *levels, tsvm_dtype *dtype) {
    int64_t zero = tsvm_arg_int(call, 2);
    if (zero != (int32_t)zero)
        return tsvm_error(TSVM_ERR_VALUE, "the zero point %" PRId64 " is out of range", zero);
    *levels = (tsvm_levels){(float)tsvm_arg_float(call, 1), (int32_t)zero};
    return read_bounds(call, 3, levels, dtype);
}

/* Levels of any other dtype, such as int16 or a float8, pass through int32. */
static tsvm_dtype working_dtype(tsvm_dtype dtype) {
    return dtype == TSVM_UINT8 || dtype == TSVM_INT8 ? dtype : TSVM_INT32;
}

static tsvm_status *op_quantise(tsvm_op_call *call) {
    tsvm_levels levels;
    tsvm_dtype dtype;
    tsvm_tensor *out;
    TSVM_TRY(read_levels(call, &levels, &dtype));
    TSVM_TRY(tsvm_to_levels(call, tsvm_arg_tensor(call, 0), call->op->variant, &levels,
                            working_dtype(dtype), &out));
    TSVM_TRY(tsvm_cast(call, out, dtype, &out));
    if (call->op->variant == TSVM_LEVELS_QUANTISE_FUSED)
        TSVM_TRY(tsvm_in_suggested_format(call, out, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *return_as(tsvm_op_call *call, tsvm_tensor *values, int dtype_at) {
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_arg_dtype(call, dtype_at, TSVM_FLOAT32, &dtype));
    TSVM_TRY(tsvm_cast(call, values, dtype, &values));
    return tsvm_return_tensor(call, values);
}

static tsvm_status *op_dequantise(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_levels levels;
    tsvm_dtype dtype;
    TSVM_TRY(read_levels(call, &levels, &dtype));
    TSVM_TRY(tsvm_expect_dtype(x, "input", dtype));
    TSVM_TRY(tsvm_cast(call, x, working_dtype(dtype), &x));
    TSVM_TRY(tsvm_from_levels(call, x, &levels, &x));
    return return_as(call, x, 6);
}

static tsvm_channel_qparams read_channels(const tsvm_op_call *call) {
    return (tsvm_channel_qparams){tsvm_arg_tensor(call, 1), tsvm_arg_optional_tensor(call, 2),
                                  tsvm_arg_int(call, 3)};
}

static tsvm_status *op_quantise_channels(tsvm_op_call *call) {
    tsvm_channel_qparams params = read_channels(call);
    tsvm_levels bounds;
    tsvm_dtype dtype;
    tsvm_tensor *out;
    TSVM_TRY(read_bounds(call, 4, &bounds, &dtype));
    TSVM_TRY(tsvm_channels_to_levels(call, tsvm_arg_tensor(call, 0), &params, bounds.low,
                                     bounds.high, dtype, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_dequantise_channels(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_channel_qparams params = read_channels(call);
    tsvm_levels bounds;
    tsvm_dtype dtype;
    TSVM_TRY(read_bounds(call, 4, &bounds, &dtype));
    TSVM_TRY(tsvm_expect_dtype(x, "input", dtype));
    TSVM_TRY(tsvm_channels_from_levels(call, x, &params, &x));
    return return_as(call, x, 7);
}

static tsvm_status *op_in_suggested_format(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_in_suggested_format(call, tsvm_arg_tensor(call, 0), &out));
    return tsvm_return_tensor(call, out);
}

#define PER_TENSOR "(Tensor input, float scale, int zero_point, int quant_min, int quant_max, "
#define FROM_LEVELS "ScalarType dtype @operand, *, ScalarType? out_dtype=None) -> Tensor"
#define ELEMENTWISE .gives = TSVM_GIVES_SAME_RANK, .layout = TSVM_LAYOUT_FOLLOWS

const tsvm_op_def tsvm_quantised_level_ops[] = {
    {"quantized_decomposed::quantize_per_tensor" PER_TENSOR "ScalarType dtype) -> Tensor",
     op_quantise, 0, TSVM_LEVELS_QUANTISE, .role = TSVM_IS_QUANTISE, ELEMENTWISE},
    /* aten::quantize_per_tensor, with its rounding and its layout. */
    {"tsvm::quantise_per_tensor" PER_TENSOR "ScalarType dtype) -> Tensor", op_quantise,
     TSVM_OP_INTERNAL, TSVM_LEVELS_QUANTISE_FUSED, .role = TSVM_IS_QUANTISE, ELEMENTWISE,
     .shown_name = "aten::quantize_per_tensor"},
    {"quantized_decomposed::dequantize_per_tensor" PER_TENSOR FROM_LEVELS, op_dequantise,
     .role = TSVM_IS_DEQUANTISE, ELEMENTWISE},
    {"quantized_decomposed::quantize_per_channel(Tensor input, Tensor scales, Tensor zero_points, int axis, int quant_min, int quant_max, ScalarType dtype) -> Tensor",
     op_quantise_channels, .gives = TSVM_GIVES_SAME_RANK},
    {"quantized_decomposed::dequantize_per_channel(Tensor input, Tensor scales, Tensor? zero_points, int axis, int quant_min, int quant_max, " FROM_LEVELS,
     op_dequantise_channels, .role = TSVM_IS_DEQUANTISE_CHANNELS, .gives = TSVM_GIVES_SAME_RANK},
    {"tsvm::in_suggested_format(Tensor(a) self) -> Tensor(a)", op_in_suggested_format,
     TSVM_OP_INTERNAL, .gives = TSVM_GIVES_SAME},
    {0},
};
