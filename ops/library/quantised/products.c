/* Linear layers and convolutions with exact integer sums, on the plain parts of quantised tensors.
 * Where the optimiser knows those parts, it spells the static ones out for its own fusions. */
#include "ops/library/quantised/quantised.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/quantised/convert.h"
#include "vm/value/containers.h"

/* Gives the levels, the float32 scales, and the int32 zero points, or None where all are 0. */
static tsvm_status *split_weight(tsvm_op_call *call, const tsvm_tensor *weight, int64_t axis,
                                 tsvm_value parts[3]) {
    TSVM_TRY(tsvm_expect_dtype(weight, "weight", TSVM_QINT8));
    tsvm_qparams params = tsvm_qparams_of(weight);
    if (params.scheme == TSVM_PER_CHANNEL_FRACTIONAL ||
        (params.scheme == TSVM_PER_CHANNEL && params.axis != axis))
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a weight with whole zero points along axis %" PRId64, axis);
    bool has_zero_points = false;
    for (int64_t i = 0; i < params.count; i++)
        has_zero_points |= params.zero_points[i] != 0;
    tsvm_tensor *levels, *scales, *zero_points = NULL;
    TSVM_TRY(tsvm_view_levels(call, weight, &levels));
    TSVM_TRY(tsvm_qparam_vector(call, weight, false, TSVM_FLOAT32, &scales));
    if (has_zero_points)
        TSVM_TRY(tsvm_qparam_vector(call, weight, true, TSVM_INT32, &zero_points));
    parts[0] = tsvm_of_tensor(levels);
    parts[1] = tsvm_of_tensor(scales);
    parts[2] = tsvm_of_tensor(zero_points);
    return NULL;
}

static tsvm_status *op_split_weight(tsvm_op_call *call) {
    tsvm_value parts[3];
    TSVM_TRY(split_weight(call, tsvm_arg_tensor(call, 0), tsvm_arg_int(call, 1), parts));
    for (size_t i = 0; i < TSVM_COUNT_OF(parts); i++)
        TSVM_TRY(tsvm_return(call, parts[i]));
    return NULL;
}

/* `linear` is (weight, bias). A float16 weight has no scales. */
static tsvm_status *split_linear(tsvm_op_call *call, const tsvm_list *linear, tsvm_value *weight,
                                 tsvm_value *bias, tsvm_value qparams[2]) {
    tsvm_value parts[3] = {linear->items[0]};
    tsvm_tensor *matrix = parts[0].tensor;
    TSVM_TRY(tsvm_expect_rank(matrix, "weight", 2, 2));
    call->device = tsvm_device_of(matrix);
    if (matrix->kind != TSVM_PLAIN)
        TSVM_TRY(split_weight(call, matrix, 0, parts));
    tsvm_tensor *shift = tsvm_arg_optional_tensor(&(tsvm_op_call){.args = linear->items}, 1);
    if (!shift)
        TSVM_TRY(tsvm_zeros(call, TSVM_FLOAT32, 1, matrix->size, &shift));
    *weight = tsvm_retain(parts[0]);
    *bias = tsvm_retain(tsvm_of_tensor(shift));
    qparams[0] = tsvm_retain(parts[1]);
    qparams[1] = tsvm_retain(parts[2]);
    return NULL;
}

/* Flattens packed cells into the last arguments of tsvm::narrow_lstm and tsvm::narrow_gru. */
static tsvm_status *op_split_cells(tsvm_op_call *call) {
    const tsvm_list *cells = tsvm_arg_list(call, 0);
    tsvm_list *params, *qparams;
    TSVM_TRY(tsvm_return_new_list(call, 4 * cells->count, &params));
    TSVM_TRY(tsvm_return_new_list(call, 4 * cells->count, &qparams));
    bool reduce_range = cells->count > 0 && cells->items[0].list->items[2].i;
    for (size_t i = 0; i < cells->count; i++) {
        const tsvm_value *cell = cells->items[i].list->items;
        tsvm_value *own = params->items + 4 * i;
        if (cell[2].i != reduce_range)
            return tsvm_error(TSVM_ERR_UNSUPPORTED,
                              "layers that differ in reduce_range are not supported");
        for (size_t side = 0; side < 2; side++)
            TSVM_TRY(split_linear(call, cell[side].list, &own[side], &own[2 + side],
                                  qparams->items + 4 * i + 2 * side));
    }
    return tsvm_return_bool(call, reduce_range);
}

static tsvm_status *op_linear_dynamic(tsvm_op_call *call) {
    tsvm_quantised_product product =
        tsvm_dynamic_product(tsvm_arg_tensor(call, 2), tsvm_arg_optional_tensor(call, 3),
                             tsvm_arg_optional_tensor(call, 4), tsvm_arg_bool(call, 5));
    tsvm_tensor *out;
    TSVM_TRY(tsvm_expect_floating(tsvm_arg_tensor(call, 0), "input"));
    TSVM_TRY(tsvm_quantised_linear(call, tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1),
                                   &product, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *read_levels(const tsvm_op_call *call, int at, tsvm_dtype dtype,
                                tsvm_levels *out) {
    int64_t zero = tsvm_arg_int(call, at + 1);
    *out = tsvm_levels_of(dtype, tsvm_arg_float(call, at), zero);
    if (zero < out->low || zero > out->high)
        return tsvm_error(TSVM_ERR_VALUE, "expected a zero point from %d to %d, but got %" PRId64,
                          out->low, out->high, zero);
    return NULL;
}

static tsvm_status *read_static(const tsvm_op_call *call, tsvm_quantised_product *out) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, TSVM_STATIC_INPUT);
    if (input->dtype != TSVM_INT8)
        TSVM_TRY(tsvm_expect_dtype(input, "the input's levels", TSVM_UINT8));
    *out = (tsvm_quantised_product){tsvm_arg_tensor(call, TSVM_STATIC_WEIGHT_SCALES),
                                    tsvm_arg_optional_tensor(call, TSVM_STATIC_WEIGHT_ZERO_POINTS),
                                    tsvm_arg_optional_tensor(call, TSVM_STATIC_BIAS),
                                    .dtype = input->dtype};
    TSVM_TRY(read_levels(call, TSVM_STATIC_INPUT + 1, input->dtype, &out->levels.input));
    TSVM_TRY(read_levels(call, TSVM_STATIC_OUTPUT_SCALE, input->dtype, &out->levels.out));
    if (tsvm_arg_bool(call, TSVM_STATIC_RELU))
        out->levels.out.low = out->levels.out.zero;
    return NULL;
}

static tsvm_status *op_linear(tsvm_op_call *call) {
    tsvm_quantised_product product;
    tsvm_tensor *out;
    TSVM_TRY(read_static(call, &product));
    TSVM_TRY(tsvm_quantised_linear(call, tsvm_arg_tensor(call, TSVM_STATIC_INPUT),
                                   tsvm_arg_tensor(call, TSVM_STATIC_WEIGHT), &product, &out));
    return tsvm_return_tensor(call, out);
}

tsvm_status *tsvm_read_static_convolution(const tsvm_value *args, tsvm_convolution *out) {
    tsvm_value lists[4] = {args[TSVM_STATIC_STRIDE], args[TSVM_STATIC_PADDING],
                           args[TSVM_STATIC_DILATION]};
    if (args[TSVM_STATIC_TRANSPOSED].i)
        lists[3] = args[TSVM_STATIC_OUTPUT_PADDING];
    TSVM_TRY(tsvm_expect_rank(args[TSVM_STATIC_WEIGHT].tensor, "weight", 4, 5));
    return tsvm_convolution_init(args[TSVM_STATIC_WEIGHT].tensor, NULL, lists,
                                 args[TSVM_STATIC_GROUPS].i, out);
}

static tsvm_status *op_convolve(tsvm_op_call *call) {
    tsvm_quantised_product product;
    tsvm_convolution conv;
    tsvm_tensor *out;
    TSVM_TRY(read_static(call, &product));
    TSVM_TRY(tsvm_read_static_convolution(call->args, &conv));
    TSVM_TRY(tsvm_quantised_convolve(call, tsvm_arg_tensor(call, TSVM_STATIC_INPUT), &conv,
                                     &product, &out));
    return tsvm_return_tensor(call, out);
}

#define INPUT "(Tensor input, float scale, int zero_point, "
#define WEIGHT_QPARAMS ", Tensor scales, Tensor? zero_points, Tensor? bias, "
#define OUTPUT "float output_scale, int output_zero_point, bool relu"

const tsvm_op_def tsvm_quantised_product_ops[] = {
    {"tsvm::split_weight(Tensor(a) weight, int axis) -> (Tensor(a), Tensor, Tensor?)",
     op_split_weight, TSVM_OP_TAKES_QUANTISED | TSVM_OP_ANY_DEVICE},
    {"tsvm::split_cells(" TSVM_PACKED_CELL "[] cells) -> (Tensor[], Tensor?[], bool)",
     op_split_cells, TSVM_OP_MAY_ALIAS_ANY},
    {"tsvm::linear_dynamic(Tensor input, Tensor weight @weight" WEIGHT_QPARAMS
     "bool reduce_range) -> Tensor",
     op_linear_dynamic, .role = TSVM_IS_DYNAMIC_LINEAR, .gives = TSVM_GIVES_SAME_RANK,
     .shown_name = "quantized::linear_dynamic"},
    {"tsvm::linear_levels" INPUT "Tensor weight @weight" WEIGHT_QPARAMS OUTPUT ") -> Tensor",
     op_linear, .role = TSVM_IS_STATIC_PRODUCT, .gives = TSVM_GIVES_SAME,
     .shown_name = "quantized::linear"},
    {"tsvm::convolve_levels" INPUT "Tensor weight" WEIGHT_QPARAMS OUTPUT
     ", int[] stride, int[] padding, int[] dilation, bool transposed, int[] output_padding, int groups) -> Tensor",
     op_convolve, .role = TSVM_IS_STATIC_PRODUCT, .gives = TSVM_GIVES_SAME,
     .shown_name = "quantized::conv"},
    {0},
};
