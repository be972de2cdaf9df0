/* Transposed convolution: a matrix product gives what each input pixel adds at each tap, and that
 * is then added to the output, a cache-sized run of pixels at a time. */
#include "ops/compute/cpu/product/conv.h"

enum { RUN_BYTES = 1 << 20, LEAST_RUN = 96 };

static void start_output(const tsvm_conv *conv, const tsvm_product_kernels *kernels) {
    int64_t size = (int64_t)tsvm_element_size(conv->dtypes.out),
            channels = conv->out.size[TSVM_CHANNEL];
    int64_t pixels = conv->out.size[TSVM_BATCH] * tsvm_ncdhw_area(&conv->out);
    const char *residual = conv->epilogue.residual;
    for (int64_t i = 0; i < pixels; i++) {
        int64_t offset = i * conv->out.stride[TSVM_WIDTH] * size;
        char *out = (char *)conv->out.data + offset;
        if (residual)
            memmove(out, residual + offset, (size_t)(channels * size));
        else
            memset(out, 0, (size_t)(channels * size));
        if (conv->epilogue.bias)
            kernels->add_row(out, conv->epilogue.bias, channels);
    }
}

/* Adds one group's terms for one input pixel. */
static void spread_pixel(const tsvm_conv *conv, const tsvm_product_kernels *kernels, int64_t pixel,
                         int64_t group, const char *terms) {
    const tsvm_conv_geometry *geometry = &conv->geometry;
    const int64_t *kernel = conv->weight.size + 2, *stride = conv->out.stride + 2;
    int64_t channels = conv->weight.size[TSVM_CHANNEL],
            size = (int64_t)tsvm_element_size(conv->dtypes.out);
    int64_t offset = group * channels, first[3], end[3], step[3];
    for (int d = 2; d >= 0; pixel /= conv->input.size[2 + d--]) {
        int64_t origin =
            pixel % conv->input.size[2 + d] * geometry->stride[d] - geometry->padding[d];
        int64_t reach = tsvm_max(conv->out.size[2 + d] - origin, 0);
        first[d] = origin < 0 ? tsvm_ceil_div(-origin, geometry->dilation[d]) : 0;
        end[d] = tsvm_min(kernel[d], tsvm_ceil_div(reach, geometry->dilation[d]));
        step[d] = geometry->dilation[d] * stride[d];
        offset += origin * stride[d];
    }
    offset += pixel * conv->out.stride[TSVM_BATCH];
    int64_t together = step[2] == channels ? end[2] - first[2] : 1;
    for (int64_t z = first[0]; z < end[0]; z++)
        for (int64_t y = first[1]; y < end[1]; y++)
            for (int64_t x = first[2]; x < end[2]; x += together) {
                int64_t to = offset + z * step[0] + y * step[1] + x * step[2];
                int64_t from = ((z * kernel[1] + y) * kernel[2] + x) * channels;
                kernels->add_row((char *)conv->out.data + to * size, terms + from * size,
                                 together * channels);
            }
}

tsvm_status *tsvm_conv_transposed(tsvm_exec *exec, const tsvm_conv *conv) {
    const tsvm_product_kernels *kernels = conv->packed->kernels;
    int64_t size = (int64_t)tsvm_element_size(conv->dtypes.out), groups = conv->geometry.groups;
    int64_t pixels = conv->input.size[TSVM_BATCH] * tsvm_ncdhw_area(&conv->input);
    int64_t depth = conv->input.size[TSVM_CHANNEL] / groups;
    int64_t columns = conv->weight.size[TSVM_CHANNEL] * tsvm_ncdhw_area(&conv->weight);
    int64_t pixel_bytes = groups * columns * size, input_stride = conv->input.stride[TSVM_WIDTH];
    int64_t run = tsvm_even_part(pixels, tsvm_max(RUN_BYTES / pixel_bytes, LEAST_RUN), 1);
    char *terms;
    TSVM_TRY(tsvm_scratch(exec, (size_t)run, (size_t)pixel_bytes, &terms));
    const float *scale = conv->epilogue.scale;
    TSVM_TRY(tsvm_scales_by_tap(exec, &conv->weight, groups, &scale));
    start_output(conv, kernels);
    for (int64_t first = 0; first < pixels; first += run) {
        tsvm_gemm gemm = {
            .dtypes = conv->dtypes,
            .batch = {1, groups},
            .m = tsvm_min(run, pixels - first),
            .n = columns,
            .k = depth,
            .a = {(char *)conv->input.data +
                      first * input_stride * tsvm_element_size(conv->dtypes.input),
                  input_stride,
                  1,
                  {0, depth}},
            .out = {terms, groups * columns, 1, {0, columns}},
            .packed_b = conv->packed,
            .epilogue.scale = scale,
        };
        TSVM_TRY(tsvm_exec_poll(exec));
        TSVM_TRY(
            tsvm_cpu_product(exec, &(tsvm_product){&gemm, kernels, .group_channels = columns}));
        for (int64_t i = 0; i < gemm.m; i++)
            for (int64_t group = 0; group < groups; group++)
                spread_pixel(conv, kernels, first + i, group,
                             terms + i * pixel_bytes + group * columns * size);
    }
    TSVM_SIMD_PICK(exec, tsvm_activations)
        ->apply(&conv->epilogue.activation, conv->out.data,
                conv->out.size[TSVM_BATCH] * tsvm_ncdhw_area(&conv->out),
                conv->out.stride[TSVM_WIDTH], conv->out.size[TSVM_CHANNEL]);
    return NULL;
}
