/* Convolutions on the CPU: brings a descriptor to normal form, and picks an algorithm. The direct
 * one is here: a matrix product whose rows are windows on a padded, channels-last image. */
#include "ops/compute/cpu/product/conv.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/value/dtype.h"

static bool has_prologue(const tsvm_conv *conv) {
    return conv->input_scale || conv->input_shift || conv->input_activation.kind != TSVM_ACT_NONE;
}

static tsvm_status *fill_if_missing(tsvm_exec *exec, const float **values, int64_t count,
                                    float value) {
    if (*values)
        return NULL;
    float *filled;
    TSVM_TRY(tsvm_scratch(exec, (size_t)count, sizeof(float), &filled));
    for (int64_t i = 0; i < count; i++)
        filled[i] = value;
    *values = filled;
    return NULL;
}

static tsvm_status *prologue_of(tsvm_exec *exec, const tsvm_conv *conv, tsvm_prologue *out) {
    *out = (tsvm_prologue){conv->input_scale, conv->input_shift, conv->input_activation};
    TSVM_TRY(fill_if_missing(exec, &out->scale, conv->input.size[TSVM_CHANNEL], 1));
    return fill_if_missing(exec, &out->shift, conv->input.size[TSVM_CHANNEL], 0);
}

/* Replaces the input with a channels-last copy that has been through the prologue. */
static tsvm_status *copy_input(tsvm_exec *exec, tsvm_conv *conv) {
    tsvm_ncdhw source = conv->input, *copy = &conv->input;
    TSVM_TRY(tsvm_ncdhw_scratch(exec, conv->dtypes.input, copy));
    tsvm_ncdhw_copy(exec, conv->dtypes.input, copy, &source);
    if (!has_prologue(conv))
        return NULL;
    tsvm_prologue prologue;
    TSVM_TRY(prologue_of(exec, conv, &prologue));
    int64_t channels = copy->size[TSVM_CHANNEL];
    float *pixel = copy->data;
    for (int64_t i = copy->size[TSVM_BATCH] * tsvm_ncdhw_area(copy); i--; pixel += channels)
        TSVM_SIMD_PICK(exec, tsvm_activations)->prepare(&prologue, 0, pixel, pixel, channels);
    conv->input_scale = conv->input_shift = NULL;
    conv->input_activation.kind = TSVM_ACT_NONE;
    return NULL;
}

/* How much of the padded input the windows cover along a spatial dimension. */
static int64_t reach(const tsvm_conv *conv, int d) {
    return (conv->out.size[2 + d] - 1) * conv->geometry.stride[d] +
           (conv->weight.size[2 + d] - 1) * conv->geometry.dilation[d] + 1;
}

static bool reads_padding(const tsvm_conv *conv) {
    for (int d = 0; d < 3; d++)
        if (conv->geometry.padding[d] > 0 || reach(conv, d) > conv->input.size[2 + d])
            return true;
    return false;
}

/* Zeroes what lies outside a box, along spatial dimension `d` and those after it. */
static void clear_margins(const tsvm_ncdhw *padded, char *data, const int64_t *start,
                          const int64_t *extent, int d, int64_t size) {
    int64_t step = padded->stride[2 + d] * size, end = start[d] + extent[d];
    memset(data, 0, (size_t)(start[d] * step));
    memset(data + end * step, 0, (size_t)((padded->size[2 + d] - end) * step));
    for (int64_t i = start[d]; d < 2 && i < end; i++)
        clear_margins(padded, data + i * step, start, extent, d + 1, size);
}

/* Replaces the input with a channels-last copy that holds the padding. */
static tsvm_status *pad_input(tsvm_exec *exec, tsvm_conv *conv) {
    tsvm_ncdhw source = conv->input, *padded = &conv->input;
    int64_t size = (int64_t)tsvm_element_size(conv->dtypes.input), start[3];
    for (int d = 0; d < 3; d++)
        padded->size[2 + d] = reach(conv, d);
    TSVM_TRY(tsvm_ncdhw_scratch(exec, conv->dtypes.input, padded));
    tsvm_ncdhw inside = *padded;
    for (int d = 0; d < 3; d++) {
        start[d] = tsvm_min(conv->geometry.padding[d], padded->size[2 + d]);
        inside.size[2 + d] = tsvm_min(source.size[2 + d], padded->size[2 + d] - start[d]);
        inside.data = (char *)inside.data + start[d] * padded->stride[2 + d] * size;
    }
    for (int64_t n = 0; n < padded->size[TSVM_BATCH]; n++)
        clear_margins(padded, (char *)padded->data + n * padded->stride[TSVM_BATCH] * size, start,
                      inside.size + 2, 0, size);
    tsvm_ncdhw_copy(exec, conv->dtypes.input, &inside, &source);
    return NULL;
}

static tsvm_status *find_windows(tsvm_exec *exec, const tsvm_conv *conv, tsvm_windows *windows) {
    const tsvm_ncdhw *input = &conv->input;
    const int64_t *kernel = conv->weight.size + 2;
    int64_t step[3], *offsets;
    windows->size[0] = input->size[TSVM_BATCH];
    windows->stride[0] = input->stride[TSVM_BATCH];
    for (int d = 0; d < 3; d++) {
        windows->size[1 + d] = conv->out.size[2 + d];
        windows->stride[1 + d] = input->stride[2 + d] * conv->geometry.stride[d];
        step[d] = input->stride[2 + d] * conv->geometry.dilation[d];
    }
    /* Taps that follow one another in memory make one longer run. */
    int64_t across = step[2] == conv->weight.size[TSVM_CHANNEL] ? 1 : kernel[2];
    windows->taps = kernel[0] * kernel[1] * across;
    TSVM_TRY(tsvm_scratch(exec, (size_t)windows->taps, sizeof *offsets, &offsets));
    windows->tap_offsets = offsets;
    for (int64_t z = 0; z < kernel[0]; z++)
        for (int64_t y = 0; y < kernel[1]; y++)
            for (int64_t x = 0; x < across; x++)
                *offsets++ = z * step[0] + y * step[1] + x * step[2];
    return NULL;
}

static tsvm_status *convolve_directly(tsvm_exec *exec, tsvm_conv *conv, bool channels_last) {
    int64_t groups = conv->geometry.groups, channels = conv->weight.size[TSVM_CHANNEL];
    int64_t taps = tsvm_ncdhw_area(&conv->weight), columns = conv->out.size[TSVM_CHANNEL] / groups;
    bool pads = reads_padding(conv);
    if (has_prologue(conv) ? taps > 1 || groups > 1 || pads || !channels_last
                           : !channels_last && !pads)
        TSVM_TRY(copy_input(exec, conv));
    if (pads)
        TSVM_TRY(pad_input(exec, conv));
    tsvm_gemm gemm = {
        .dtypes = conv->dtypes,
        .batch = {1, groups},
        .m = conv->out.size[TSVM_BATCH] * tsvm_ncdhw_area(&conv->out),
        .n = columns,
        .k = taps * channels,
        .a = {conv->input.data, conv->input.stride[TSVM_WIDTH], 1, {0, channels}},
        .out = {conv->out.data, conv->out.stride[TSVM_WIDTH], 1, {0, columns}},
        .packed_b = conv->packed,
        .epilogue = conv->epilogue,
    };
    tsvm_product product = {&gemm, conv->packed->kernels, .group_channels = columns};
    tsvm_windows windows;
    tsvm_prologue prologue;
    const int64_t *stride = conv->geometry.stride;
    bool pixels_are_rows = taps == 1 && stride[0] == 1 && stride[1] == 1 && stride[2] == 1 &&
                           tsvm_ncdhw_area(&conv->input) == tsvm_ncdhw_area(&conv->out);
    if (!pixels_are_rows && channels > 0) {
        TSVM_TRY(find_windows(exec, conv, &windows));
        product.windows = &windows;
    }
    if (has_prologue(conv)) {
        TSVM_TRY(prologue_of(exec, conv, &prologue));
        product.prologue = &prologue;
    }
    return tsvm_cpu_product(exec, &product);
}

/* The output is in normal form already. */
static tsvm_status *convolve(tsvm_exec *exec, tsvm_conv *conv) {
    tsvm_packed packed;
    if (!conv->packed) {
        TSVM_TRY(tsvm_pack_conv_briefly(exec, conv, &packed));
        conv->packed = &packed;
        conv->dtypes = packed.dtypes;
        if (packed.has_scale)
            conv->epilogue.scale = NULL;
    }
    bool channels_last = tsvm_ncdhw_normalise(&conv->input);
    tsvm_conv_form form =
        tsvm_conv_form_of(exec->settings->isa, conv->dtypes, &conv->weight, &conv->geometry);
    if (form == TSVM_CONV_DENSE && !(conv->packed->largest && tsvm_winograd_pays(exec, conv)))
        return convolve_directly(exec, conv, channels_last);
    if (!channels_last || has_prologue(conv))
        TSVM_TRY(copy_input(exec, conv));
    if (form == TSVM_CONV_DENSE)
        return tsvm_conv_winograd(exec, conv);
    if (form == TSVM_CONV_DEPTHWISE)
        return tsvm_conv_depthwise(exec, conv);
    return tsvm_conv_transposed(exec, conv);
}

static tsvm_status *convolve_and_rearrange(tsvm_exec *exec, tsvm_conv *conv) {
    tsvm_ncdhw out = conv->out, residual = conv->out;
    TSVM_TRY(tsvm_ncdhw_scratch(exec, conv->dtypes.out, &conv->out));
    if (conv->epilogue.residual) {
        residual.data = (void *)conv->epilogue.residual;
        tsvm_ncdhw_copy(exec, conv->dtypes.out, &conv->out, &residual);
        conv->epilogue.residual = conv->out.data;
    }
    TSVM_TRY(convolve(exec, conv));
    tsvm_ncdhw_copy(exec, conv->dtypes.out, &out, &conv->out);
    return NULL;
}

tsvm_status *tsvm_cpu_conv(tsvm_exec *exec, const tsvm_conv *job) {
    for (int d = 0; d < 5; d++)
        if (job->out.size[d] == 0)
            return NULL;
    tsvm_conv conv = *job;
    size_t mark = tsvm_exec_mark(exec);
    tsvm_status *status = tsvm_ncdhw_normalise(&conv.out) ? convolve(exec, &conv)
                                                          : convolve_and_rearrange(exec, &conv);
    tsvm_exec_release_to(exec, mark);
    return status;
}
