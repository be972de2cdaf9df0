/* Drives the kernels of ops/compute/cpu/product/depthwise.h, a run of one output row at a time. */
#include "ops/compute/cpu/product/conv.h"
#include "ops/compute/cpu/product/depthwise.h"

enum { RUN_PIXELS = 8 * TSVM_DEPTHWISE_PIXELS };

typedef struct {
    const tsvm_conv *conv;
    const tsvm_depthwise_kernel *kernel;
    tsvm_activate_fn *activate;
    const float *zeros;
    const float **sources;
    int64_t lines, line_stride, runs_per_row;
} plan;

const tsvm_depthwise_kernel *tsvm_depthwise_kernel_for(tsvm_isa isa, const tsvm_conv *conv) {
    const tsvm_depthwise_kernel *kernel = TSVM_SIMD_FOR(isa, tsvm_depthwise)->kernels;
    while (kernel->width > 1 &&
           (kernel->width != conv->weight.size[TSVM_WIDTH] ||
            kernel->stride != conv->geometry.stride[2] || conv->geometry.dilation[2] != 1 ||
            (kernel->width > TSVM_WIDEST_GROUPED && conv->weight.size[TSVM_CHANNEL] > 1)))
        kernel++;
    return kernel;
}

tsvm_depthwise_run tsvm_depthwise_run_of(const tsvm_conv *conv) {
    const tsvm_activation *activation = &conv->epilogue.activation;
    bool clamps = activation->kind == TSVM_ACT_CLAMP;
    return (tsvm_depthwise_run){
        .rows = 1,
        .channels = conv->out.size[TSVM_CHANNEL],
        .group_size = conv->weight.size[TSVM_CHANNEL],
        .weights = conv->packed->data,
        .bias = conv->epilogue.bias,
        .out_stride = conv->out.stride[TSVM_WIDTH],
        .out_step = conv->out.stride[TSVM_HEIGHT],
        .low = clamps ? activation->a : -INFINITY,
        .high = clamps ? activation->b : INFINITY,
    };
}

/* Points to `count` pixels of `row`, which may be NULL for padding, from `x` on by `step`. */
static void point_along(const plan *p, const float **sources, int64_t count, const float *row,
                        int64_t x, int64_t step) {
    uint64_t width = row ? (uint64_t)p->conv->input.size[TSVM_WIDTH] : 0;
    int64_t stride = p->conv->input.stride[TSVM_WIDTH];
    const float *zeros = p->zeros;
    for (int64_t i = 0; i < count; i++, x += step)
        sources[i] = (uint64_t)x < width ? row + x * stride : zeros;
}

/* `at` is the first output pixel: image, depth, row and column. */
static void find_sources(const plan *p, const float **sources, const int64_t at[4],
                         int64_t pixels) {
    const tsvm_ncdhw *input = &p->conv->input;
    const tsvm_conv_geometry *geometry = &p->conv->geometry;
    const int64_t *kernel = p->conv->weight.size + 2;
    int64_t origin[3];
    for (int d = 0; d < 3; d++)
        origin[d] = at[1 + d] * geometry->stride[d] - geometry->padding[d];
    int64_t count =
        (tsvm_round_up(pixels, TSVM_DEPTHWISE_PIXELS) - 1) * p->kernel->stride + p->kernel->width;
    int64_t step = p->kernel->width == 1 ? geometry->stride[2] : 1;
    for (int64_t kz = 0, z = origin[0]; kz < kernel[0]; kz++, z += geometry->dilation[0])
        for (int64_t ky = 0, y = origin[1]; ky < kernel[1]; ky++, y += geometry->dilation[1]) {
            const float *row = NULL;
            if (z >= 0 && z < input->size[TSVM_DEPTH] && y >= 0 && y < input->size[TSVM_HEIGHT])
                row = (const float *)input->data + at[0] * input->stride[TSVM_BATCH] +
                      z * input->stride[TSVM_DEPTH] + y * input->stride[TSVM_HEIGHT];
            for (int64_t kx = 0; kx < kernel[2]; kx += p->kernel->width, sources += p->line_stride)
                point_along(p, sources, count, row, origin[2] + kx * geometry->dilation[2], step);
        }
}

/* On a small image, up to a quarter of a high kernel lies on the padding. */
static void find_empty_lines(const plan *p, int64_t out_row, tsvm_depthwise_run *run) {
    const tsvm_conv *conv = p->conv;
    int64_t height = conv->weight.size[TSVM_HEIGHT];
    int64_t top = out_row * conv->geometry.stride[1] - conv->geometry.padding[1];
    if (p->lines != height || conv->geometry.dilation[1] != 1)
        return;
    run->empty_before = tsvm_min(tsvm_max(-top, 0), height);
    run->empty_after = tsvm_min(tsvm_max(top + height - conv->input.size[TSVM_HEIGHT], 0),
                                height - run->empty_before);
}

static void convolve_runs(const void *job, int64_t begin, int64_t end, int worker) {
    const plan *p = job;
    const tsvm_conv *conv = p->conv;
    const tsvm_activation *activation = &conv->epilogue.activation;
    const int64_t *size = conv->out.size;
    const float **sources = p->sources + worker * p->lines * p->line_stride;
    tsvm_depthwise_run run = tsvm_depthwise_run_of(conv);
    run.sources = sources;
    run.lines = p->lines;
    run.line_stride = p->line_stride;
    for (int64_t item = begin; item < end; item++) {
        int64_t row = item / p->runs_per_row, plane = row / size[TSVM_HEIGHT];
        int64_t at[4] = {plane / size[TSVM_DEPTH], plane % size[TSVM_DEPTH],
                         row % size[TSVM_HEIGHT], item % p->runs_per_row * RUN_PIXELS};
        int64_t offset = (row * size[TSVM_WIDTH] + at[3]) * run.out_stride;
        run.pixels = tsvm_min(RUN_PIXELS, size[TSVM_WIDTH] - at[3]);
        run.out = (float *)conv->out.data + offset;
        run.residual = tsvm_offset_by(conv->epilogue.residual, offset * (int64_t)sizeof(float));
        find_sources(p, sources, at, run.pixels);
        find_empty_lines(p, at[2], &run);
        p->kernel->run(&run);
        if (activation->kind > TSVM_ACT_CLAMP)
            p->activate(activation, run.out, run.pixels, run.out_stride, run.channels);
    }
}

tsvm_status *tsvm_conv_depthwise(tsvm_exec *exec, const tsvm_conv *conv) {
    const int64_t *size = conv->out.size;
    plan p = {conv, tsvm_depthwise_kernel_for(exec->settings->isa, conv),
              TSVM_SIMD_PICK(exec, tsvm_activations)->apply};
    int64_t taps = tsvm_ncdhw_area(&conv->weight);
    p.lines = taps / p.kernel->width;
    p.line_stride = RUN_PIXELS * p.kernel->stride + 8;
    p.runs_per_row = tsvm_ceil_div(size[TSVM_WIDTH], RUN_PIXELS);
    float *zeros;
    TSVM_TRY(tsvm_scratch(exec, (size_t)size[TSVM_CHANNEL], sizeof(float), &zeros));
    p.zeros = memset(zeros, 0, (size_t)size[TSVM_CHANNEL] * sizeof(float));
    TSVM_TRY(tsvm_scratch(exec, (size_t)p.lines,
                          (size_t)(exec->thread_count * p.line_stride) * sizeof *p.sources,
                          &p.sources));
    double work = 2.0 * (double)tsvm_min(size[TSVM_WIDTH], RUN_PIXELS) *
                  (double)(size[TSVM_CHANNEL] * taps * conv->weight.size[TSVM_CHANNEL]);
    int64_t rows = size[TSVM_BATCH] * size[TSVM_DEPTH] * size[TSVM_HEIGHT];
    return tsvm_dense_for(exec, rows * p.runs_per_row, work, 1, convolve_runs, &p);
}
