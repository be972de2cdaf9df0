/* Checks and allocates for the primitives of ops/compute/primitives/quantised.h. */
#include "ops/tensor/product/quantised.h"

#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

tsvm_levels tsvm_levels_of(tsvm_dtype dtype, double scale, int64_t zero) {
    int64_t count = (int64_t)1 << 8 * tsvm_min((int64_t)tsvm_element_size(dtype), 4);
    int64_t low = dtype == TSVM_UINT8 ? 0 : -count / 2;
    return (tsvm_levels){(float)scale, (int32_t)zero, (int32_t)low, (int32_t)(low + count - 1)};
}

tsvm_status *tsvm_map_levels(tsvm_op_call *call, const tsvm_level_program *program,
                             const tsvm_tensor *a, const tsvm_tensor *b, tsvm_dtype dtype,
                             tsvm_tensor **out) {
    tsvm_level_map job;
    job.program = *program;
    TSVM_TRY(tsvm_loop_for_map(call, &job.loop, (const tsvm_tensor *[]){a, b}, b ? 2 : 1, dtype,
                               false, out));
    return tsvm_numel(*out) > 0 ? tsvm_run_level_map(call, &job) : NULL;
}

tsvm_status *tsvm_to_levels(tsvm_op_call *call, const tsvm_tensor *x, tsvm_level_formula formula,
                            const tsvm_levels *levels, tsvm_dtype dtype, tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_floating(x, "input"));
    TSVM_TRY(tsvm_cast(call, x, TSVM_FLOAT32, out));
    return tsvm_map_levels(call, &(tsvm_level_program){formula, *levels}, *out, NULL, dtype, out);
}

tsvm_status *tsvm_from_levels(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_levels *levels,
                              tsvm_tensor **out) {
    if (tsvm_dtype_category(x->dtype) != tsvm_dtype_category(TSVM_INT8))
        return tsvm_error(TSVM_ERR_TYPE, "expected integer levels, but got %s",
                          tsvm_show_tensor(x).text);
    return tsvm_map_levels(call, &(tsvm_level_program){TSVM_LEVELS_DEQUANTISE, .input = {*levels}},
                           x, NULL, TSVM_FLOAT32, out);
}

/* Gives the elements, or NULL for no tensor. Without a `step`, the channels may not share one. */
static tsvm_status *read_channels(tsvm_op_call *call, const tsvm_tensor *tensor, const char *what,
                                  tsvm_dtype dtype, int64_t channels, const void **data,
                                  int32_t *step) {
    if (!tensor)
        return NULL;
    int64_t count = tsvm_numel(tensor);
    if (count != channels && (count != 1 || !step))
        return tsvm_error(TSVM_ERR_SHAPE, "expected a %s for %" PRId64 " channels, but got %s",
                          what, channels, tsvm_show_sizes(tensor).text);
    tsvm_tensor *plain;
    TSVM_TRY(tsvm_to_device(call, tensor, call->device, &plain));
    TSVM_TRY(tsvm_contiguous_as(call, plain, dtype, &plain));
    *data = tsvm_data(plain);
    if (step)
        *step = count > 1;
    return NULL;
}

/* Completes a job that has its geometry, its input and its output, which views `result`. */
static tsvm_status *run_job(tsvm_op_call *call, tsvm_quantised_conv *job, tsvm_dtype input,
                            const tsvm_tensor *weight, const tsvm_quantised_product *product,
                            const tsvm_tensor *result) {
    tsvm_conv *conv = &job->conv;
    tsvm_epilogue *epilogue = &conv->epilogue;
    int64_t channels = conv->out.size[1];
    TSVM_TRY(read_channels(call, product->weight_scale, "weight scale", TSVM_FLOAT32, channels,
                           (const void **)&epilogue->scale, &job->scale_step));
    TSVM_TRY(read_channels(call, product->weight_zero, "weight zero point", TSVM_INT32, channels,
                           (const void **)&job->weight_zero, &job->zero_step));
    TSVM_TRY(
        read_channels(call, product->bias, "bias", TSVM_FLOAT32, channels, &epilogue->bias, NULL));
    if (product->residual) {
        TSVM_TRY(tsvm_expect_dtype(product->residual, "residual", result->dtype));
        TSVM_TRY(tsvm_expect_sizes(product->residual, "residual", result->rank, result->size));
    }
    if (tsvm_numel(result) == 0)
        return NULL;
    TSVM_TRY(tsvm_fusion_residual(call, &(tsvm_fusion){.residual = product->residual}, result,
                                  &epilogue->residual));
    epilogue->activation = product->activation;
    job->levels = product->levels;
    conv->dtypes = (tsvm_product_dtypes){input, TSVM_INT8, TSVM_INT32, result->dtype};
    conv->weight = tsvm_ncdhw_of(weight, weight->rank - 2);
    conv->packed = tsvm_find_packed(weight, call->device, &conv->geometry);
    if (conv->packed && conv->packed->dtypes.accumulator != TSVM_INT32)
        conv->packed = NULL;
    if (!conv->packed)
        tsvm_storage_restore(weight->storage);
    const int64_t *size = conv->geometry.transposed ? conv->input.size : conv->out.size;
    call->exec->flops += 2 * size[0] * size[2] * size[3] * size[4] * tsvm_numel(weight);
    return tsvm_run_quantised_conv(call, job);
}

static tsvm_status *expect_byte_levels(const tsvm_levels *levels, tsvm_dtype dtype,
                                       const char *what) {
    if (tsvm_are_byte_levels(levels, dtype))
        return NULL;
    return tsvm_error(
        TSVM_ERR_VALUE,
        "expected 8-bit levels that hold their zero point for the %s, but got %s with zero point %d",
        what, tsvm_dtype_name(dtype), levels->zero);
}

static tsvm_status *check_operands(tsvm_op_call *call, const tsvm_tensor *input,
                                   const tsvm_tensor *weight, const tsvm_quantised_product *product,
                                   tsvm_tensor **source) {
    TSVM_TRY(tsvm_expect_dtype(weight, "weight", TSVM_INT8));
    bool is_dynamic = tsvm_dtype_is_floating(input->dtype);
    if (!is_dynamic)
        TSVM_TRY(expect_byte_levels(&product->levels.input, input->dtype, "input"));
    if (product->dtype != TSVM_FLOAT32)
        TSVM_TRY(expect_byte_levels(&product->levels.out, product->dtype, "output"));
    if (product->dtype != TSVM_FLOAT32 && product->residual) {
        TSVM_TRY(expect_byte_levels(&product->levels.residual, product->dtype, "residual"));
        TSVM_TRY(expect_byte_levels(&product->levels.sum, product->dtype, "sum"));
    }
    return tsvm_cast(call, input, is_dynamic ? TSVM_FLOAT32 : input->dtype, source);
}

/* A contiguous tensor as one row of pixels, whose channels are its last dimension. */
static tsvm_ncdhw as_pixels(const tsvm_tensor *matrix, int64_t rows) {
    int64_t channels = matrix->size[matrix->rank - 1], all = rows * channels;
    return (tsvm_ncdhw){tsvm_data(matrix), {1, channels, 1, 1, rows}, {all, 1, all, all, channels}};
}

tsvm_status *tsvm_quantised_linear_shape(const tsvm_tensor *input, const tsvm_tensor *weight,
                                         tsvm_ints *shape) {
    TSVM_TRY(tsvm_expect_rank(weight, "weight", 2, 2));
    if (input->rank == 0 || input->size[input->rank - 1] != weight->size[1])
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected equal inner sizes, but got %s times the transpose of %s",
                          tsvm_show_sizes(input).text, tsvm_show_sizes(weight).text);
    shape->count = input->rank;
    memcpy(shape->at, input->size, sizeof input->size);
    shape->at[input->rank - 1] = weight->size[0];
    return NULL;
}

tsvm_status *tsvm_quantised_convolution_shape(const tsvm_convolution *conv,
                                              const tsvm_tensor *input, tsvm_ints *shape) {
    tsvm_tensor like_weight = *input;
    like_weight.dtype = conv->weight->dtype;
    return tsvm_convolution_shape(conv, &like_weight, shape);
}

tsvm_status *tsvm_quantised_linear(tsvm_op_call *call, const tsvm_tensor *input,
                                   const tsvm_tensor *weight, const tsvm_quantised_product *product,
                                   tsvm_tensor **out) {
    tsvm_tensor *source, *result;
    TSVM_TRY(check_operands(call, input, weight, product, &source));
    tsvm_ints shape;
    TSVM_TRY(tsvm_quantised_linear_shape(input, weight, &shape));
    TSVM_TRY(tsvm_contiguous(call, source, &source));
    TSVM_TRY(tsvm_empty(call, product->dtype, shape.count, shape.at, &result));
    int64_t rows = tsvm_numel(result) / tsvm_max(weight->size[0], 1);
    tsvm_quantised_conv job = {{.geometry = {{1, 1, 1}, {1, 1, 1}, .groups = 1},
                                .input = as_pixels(source, rows),
                                .out = as_pixels(result, rows)}};
    *out = result;
    return run_job(call, &job, source->dtype, weight, product, result);
}

tsvm_status *tsvm_quantised_convolve(tsvm_op_call *call, const tsvm_tensor *input,
                                     const tsvm_convolution *conv,
                                     const tsvm_quantised_product *product, tsvm_tensor **out) {
    tsvm_tensor *source, *result;
    TSVM_TRY(check_operands(call, input, conv->weight, product, &source));
    tsvm_ints shape;
    TSVM_TRY(tsvm_quantised_convolution_shape(conv, input, &shape));
    int rank = conv->weight->rank - 2;
    bool has_batch = input->rank == conv->weight->rank;
    if (!has_batch) {
        memmove(shape.at + 1, shape.at, shape.count++ * sizeof *shape.at);
        shape.at[0] = 1;
        TSVM_TRY(tsvm_unsqueeze(call, source, 0, &source));
    }
    if (!tsvm_is_channels_last(source) &&
        (source->stride[1] != 1 || source->dtype == TSVM_FLOAT32)) {
        const tsvm_tensor *given = source;
        TSVM_TRY(tsvm_empty_in_format(call, given->dtype, given->rank, given->size, true, &source));
        TSVM_TRY(tsvm_copy_into(call, source, given));
    }
    TSVM_TRY(tsvm_empty_in_format(call, product->dtype, shape.count, shape.at, true, &result));
    if (!has_batch)
        TSVM_TRY(tsvm_squeeze(call, result, 0, &result));
    tsvm_quantised_conv job = {{.geometry = conv->geometry,
                                .input = tsvm_ncdhw_of(source, rank),
                                .out = tsvm_ncdhw_of(result, rank)}};
    *out = result;
    return run_job(call, &job, source->dtype, conv->weight, product, result);
}
