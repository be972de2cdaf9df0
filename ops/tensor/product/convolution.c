/* Convolutions of one to three dimensions, plain and transposed. */
#include "ops/tensor/product/convolution.h"

#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"
#include "vm/value/containers.h"
#include "vm/value/eviction.h"

/* Keeps every sum and product of a geometry's numbers far from overflow. */
#define MAX_EXTENT INT32_MAX

tsvm_status *tsvm_read_spatial(tsvm_value value, const char *what, int rank, int64_t least,
                               int64_t *out) {
    const tsvm_value *items = value.kind == TSVM_INT ? &value : value.list->items;
    size_t count = value.kind == TSVM_INT ? 1 : value.list->count;
    if (count != 1 && count != (size_t)rank)
        return tsvm_error(TSVM_ERR_VALUE, "expected a %s of 1 or %d numbers, but got %zu", what,
                          rank, count);
    for (int d = 0; d < rank; d++) {
        int64_t number = items[count == 1 ? 0 : d].i;
        if (number < least || number > MAX_EXTENT)
            return tsvm_error(TSVM_ERR_VALUE,
                              "expected a %s from %" PRId64 " to %d, but got %" PRId64, what, least,
                              MAX_EXTENT, number);
        out[3 - rank + d] = number;
    }
    return NULL;
}

static tsvm_status *read_named_padding(const tsvm_string *name, tsvm_convolution *conv) {
    if (tsvm_string_is(name, "valid"))
        return NULL;
    if (!tsvm_string_is(name, "same"))
        return tsvm_error(TSVM_ERR_VALUE, "expected padding 'valid' or 'same', but got '%s'",
                          name->bytes);
    int rank = conv->weight->rank - 2;
    for (int d = 3 - rank; d < 3; d++) {
        if (conv->geometry.stride[d] != 1)
            return tsvm_error(TSVM_ERR_VALUE, "padding 'same' needs stride 1, but got %" PRId64,
                              conv->geometry.stride[d]);
        int64_t total = conv->geometry.dilation[d] * (conv->weight->size[rank - 1 + d] - 1);
        conv->geometry.padding[d] = total / 2;
        conv->padding_behind[d] = total - total / 2;
    }
    return NULL;
}

static tsvm_status *read_output_padding(tsvm_value list, tsvm_convolution *conv) {
    int64_t extra[3] = {0};
    TSVM_TRY(tsvm_read_spatial(list, "output padding", conv->weight->rank - 2, 0, extra));
    for (int d = 0; d < 3; d++) {
        if (extra[d] >= conv->geometry.stride[d] && extra[d] >= conv->geometry.dilation[d])
            return tsvm_error(
                TSVM_ERR_VALUE,
                "expected an output padding below the stride or the dilation, but got %" PRId64,
                extra[d]);
        conv->padding_behind[d] -= extra[d];
    }
    return NULL;
}

static int64_t input_channels(const tsvm_convolution *conv) {
    const int64_t *size = conv->weight->size;
    return conv->geometry.transposed ? size[0] : size[1] * conv->geometry.groups;
}

static int64_t output_channels(const tsvm_convolution *conv) {
    const int64_t *size = conv->weight->size;
    return conv->geometry.transposed ? size[1] * conv->geometry.groups : size[0];
}

static tsvm_status *check_weights(const tsvm_convolution *conv) {
    const tsvm_tensor *weight = conv->weight;
    int64_t groups = conv->geometry.groups;
    TSVM_TRY(tsvm_expect_rank(weight, "weight", 3, 5));
    if (weight->dtype == TSVM_BOOL8)
        return tsvm_error(TSVM_ERR_TYPE, "expected a numeric weight, but got bool");
    for (int d = 0; d < weight->rank; d++)
        if (weight->size[d] > MAX_EXTENT || (weight->size[d] == 0 && d != 1))
            return tsvm_error(TSVM_ERR_SHAPE, "expected a weight of sizes 1 to %d, but got %s",
                              MAX_EXTENT, tsvm_show_sizes(weight).text);
    if (groups <= 0 || weight->size[0] % groups != 0)
        return tsvm_error(
            TSVM_ERR_VALUE,
            "expected groups that divide the first size of weight %s, but got %" PRId64,
            tsvm_show_sizes(weight).text, groups);
    if (!conv->bias)
        return NULL;
    TSVM_TRY(tsvm_expect_dtype(conv->bias, "bias", weight->dtype));
    return tsvm_expect_sizes(conv->bias, "bias", 1, (int64_t[]){output_channels(conv)});
}

tsvm_status *tsvm_convolution_init(const tsvm_tensor *weight, const tsvm_tensor *bias,
                                   const tsvm_value lists[4], int64_t groups,
                                   tsvm_convolution *out) {
    bool transposed = lists[3].kind != TSVM_NONE;
    *out = (tsvm_convolution){weight, bias, {{1, 1, 1}, {1, 1, 1}, {0}, groups, transposed}};
    TSVM_TRY(check_weights(out));
    int rank = weight->rank - 2;
    TSVM_TRY(tsvm_read_spatial(lists[0], "stride", rank, 1, out->geometry.stride));
    TSVM_TRY(tsvm_read_spatial(lists[2], "dilation", rank, 1, out->geometry.dilation));
    if (lists[1].kind == TSVM_STRING)
        return read_named_padding(lists[1].string, out);
    TSVM_TRY(tsvm_read_spatial(lists[1], "padding", rank, 0, out->geometry.padding));
    memcpy(out->padding_behind, out->geometry.padding, sizeof out->padding_behind);
    return transposed ? read_output_padding(lists[3], out) : NULL;
}

/* Along one of depth, height and width; negative where the input is too small or too large. */
static int64_t output_extent(const tsvm_convolution *conv, int d, int64_t input, int64_t kernel) {
    const tsvm_conv_geometry *geometry = &conv->geometry;
    int64_t span = geometry->dilation[d] * (kernel - 1) + 1, extent;
    int64_t padding = geometry->padding[d] + conv->padding_behind[d];
    if (!geometry->transposed) {
        if (__builtin_add_overflow(input, padding - span, &extent) || extent < 0)
            return -1;
        return extent / geometry->stride[d] + 1;
    }
    if (__builtin_mul_overflow(input - 1, geometry->stride[d], &extent) ||
        __builtin_add_overflow(extent, span - padding, &extent))
        return -1;
    return extent;
}

/* Whether PyTorch leaves the work to oneDNN, which alone keeps the format in three dimensions and
 * allows an empty transposed result. */
static bool uses_onednn(const tsvm_convolution *conv, const tsvm_tensor *input) {
    const tsvm_tensor *weight = conv->weight;
    const int64_t *plane = weight->size + weight->rank - 2;
    return tsvm_dtype_to_real(input->dtype) == TSVM_FLOAT32 &&
           (conv->geometry.groups > 1 || (weight->rank > 3 && plane[0] > 3 && plane[1] > 3) ||
            (input->rank == weight->rank && input->size[0] > 1) || tsvm_numel(input) > 20480);
}

tsvm_status *tsvm_convolution_shape(const tsvm_convolution *conv, const tsvm_tensor *input,
                                    tsvm_ints *shape) {
    const tsvm_tensor *weight = conv->weight;
    int rank = weight->rank - 2, channel_dim = input->rank - rank - 1;
    TSVM_TRY(
        tsvm_expect_rank(input, "input", weight->rank - conv->batch_is_optional, weight->rank));
    TSVM_TRY(tsvm_expect_dtype(input, "input", weight->dtype));
    if (input->size[channel_dim] != input_channels(conv))
        return tsvm_error(
            TSVM_ERR_SHAPE, "expected an input of %" PRId64 " channels for weight %s, but got %s",
            input_channels(conv), tsvm_show_sizes(weight).text, tsvm_show_sizes(input).text);
    shape->count = input->rank;
    shape->at[0] = input->size[0];
    shape->at[channel_dim] = input_channels(conv) == 0 ? 0 : output_channels(conv);
    bool has_planes = input->size[0] > 0 && input_channels(conv) > 0;
    for (int d = 0; d < rank; d++) {
        int64_t extent = input->size[channel_dim + 1 + d];
        int64_t made = output_extent(conv, 3 - rank + d, extent, weight->size[2 + d]);
        if (made < 0 || (made == 0 && has_planes && !uses_onednn(conv, input)) ||
            (extent == 0 && has_planes))
            return tsvm_error(TSVM_ERR_SHAPE,
                              "input %s with weight %s and padding %s gives no output",
                              tsvm_show_sizes(input).text, tsvm_show_sizes(weight).text,
                              tsvm_show_ints(conv->geometry.padding + 3 - rank, rank).text);
        shape->at[channel_dim + 1 + d] = made;
    }
    return NULL;
}

/* PyTorch gives a one-dimensional weight a height of 1 before it asks. */
bool tsvm_weight_suggests_channels_last(const tsvm_tensor *given) {
    tsvm_tensor weight = *given;
    if (weight.rank == 3) {
        weight.size[weight.rank] = weight.size[2];
        weight.stride[weight.rank++] = weight.stride[2];
        weight.stride[2] *= weight.size[2];
        weight.size[2] = 1;
    }
    return tsvm_suggests_channels_last(&weight);
}

bool tsvm_convolution_gives_channels_last(const tsvm_convolution *conv, const tsvm_tensor *input) {
    int rank = conv->weight->rank - 2;
    if (input->rank != rank + 2 || (rank == 3 && !uses_onednn(conv, input)))
        return false;
    return tsvm_suggests_channels_last(input) ||
           (!conv->weight_is_channels_last && tsvm_weight_suggests_channels_last(conv->weight));
}

static tsvm_status *convolve_parts(tsvm_op_call *call, const void *whole, const tsvm_tensor *input,
                                   const tsvm_tensor *weight, tsvm_tensor **out) {
    tsvm_convolution part = *(const tsvm_convolution *)whole;
    part.weight = weight;
    part.bias = NULL;
    return tsvm_convolve(call, &part, input, NULL, out);
}

static tsvm_status *convolve_complex(tsvm_op_call *call, const tsvm_convolution *conv,
                                     const tsvm_tensor *input, tsvm_tensor **out) {
    TSVM_TRY(tsvm_complex_product(call, convolve_parts, conv, input, conv->weight, out));
    if (tsvm_convolution_gives_channels_last(conv, input))
        TSVM_TRY(tsvm_channels_last(call, *out, out));
    if (!conv->bias)
        return NULL;
    tsvm_tensor *bias;
    TSVM_TRY(
        tsvm_reshape(call, conv->bias, conv->weight->rank - 1, (int64_t[]){-1, 1, 1, 1}, &bias));
    return tsvm_binary(call, TSVM_MAP_ADD, *out, bias, out);
}

/* As in PyTorch, whose result then has the format of a batch of one. */
static tsvm_status *convolve_as_batch(tsvm_op_call *call, const tsvm_convolution *conv,
                                      const tsvm_tensor *input, tsvm_tensor **out) {
    TSVM_TRY(tsvm_unsqueeze(call, input, 0, out));
    TSVM_TRY(tsvm_convolve(call, conv, *out, NULL, out));
    return tsvm_squeeze(call, *out, 0, out);
}

static tsvm_status *run_convolution(tsvm_op_call *call, const tsvm_convolution *conv,
                                    const tsvm_tensor *input, const tsvm_fusion *fusion,
                                    const tsvm_tensor *result) {
    tsvm_tensor *source, *weight = (tsvm_tensor *)conv->weight, *bias;
    const tsvm_packed *packed = tsvm_find_packed(conv->weight, call->device, &conv->geometry);
    tsvm_product_dtypes dtypes = packed ? packed->dtypes : tsvm_uniform_dtypes(result->dtype);
    if (!packed) {
        tsvm_storage_restore(weight->storage);
        TSVM_TRY(tsvm_cast(call, weight, dtypes.weight, &weight));
    }
    TSVM_TRY(tsvm_cast(call, input, dtypes.input, &source));
    TSVM_TRY(tsvm_contiguous_as(call, conv->bias, result->dtype, &bias));
    int rank = weight->rank - 2;
    tsvm_conv job = {
        .dtypes = dtypes,
        .geometry = conv->geometry,
        .input = tsvm_ncdhw_of(source, rank),
        .weight = tsvm_ncdhw_of(weight, rank),
        .out = tsvm_ncdhw_of(result, rank),
        .packed = packed,
        .input_scale = fusion->input_scale,
        .input_shift = fusion->input_shift,
        .input_activation = fusion->input_activation,
        .epilogue = {packed && packed->has_scale ? packed->scale : fusion->scale,
                     bias ? tsvm_data(bias) : NULL, NULL, fusion->activation},
    };
    TSVM_TRY(tsvm_fusion_residual(call, fusion, result, &job.epilogue.residual));
    call->exec->flops += 2 * tsvm_numel(conv->geometry.transposed ? input : result) *
                         (tsvm_numel(weight) / weight->size[0]);
    return tsvm_run_conv(call, &job);
}

tsvm_status *tsvm_convolve(tsvm_op_call *call, const tsvm_convolution *conv,
                           const tsvm_tensor *input, const tsvm_fusion *fusion, tsvm_tensor **out) {
    if (tsvm_is_recording(call) && !fusion && input->rank == conv->weight->rank)
        return tsvm_record_convolution(call, conv, input, out);
    static const tsvm_fusion no_fusion;
    tsvm_ints shape;
    TSVM_TRY(tsvm_convolution_shape(conv, input, &shape));
    if (input->rank < conv->weight->rank && !fusion)
        return convolve_as_batch(call, conv, input, out);
    if (tsvm_dtype_is_complex(input->dtype))
        return convolve_complex(call, conv, input, out);
    if (!fusion)
        fusion = &no_fusion;
    tsvm_tensor *result;
    tsvm_dtype dtype = tsvm_primitive_dtype(call, input->dtype);
    if (fusion->out)
        TSVM_TRY(tsvm_fusion_result(call, fusion, dtype, &result));
    else
        TSVM_TRY(tsvm_empty_in_format(call, dtype, shape.count, shape.at,
                                      tsvm_convolution_gives_channels_last(conv, input), &result));
    if (tsvm_numel(result) > 0)
        TSVM_TRY(run_convolution(call, conv, input, fusion, result));
    return tsvm_fusion_finish(call, fusion, result, input->dtype, out);
}
