/* A pointwise convolution and the depthwise one after it, for one panel of channels over a band of
 * rows at a time. What lies between them, the largest tensor of a mobile network, then never leaves
 * the core's own caches. */
#include "ops/compute/cpu/product/conv.h"
#include "ops/compute/cpu/product/depthwise.h"
#include "ops/compute/cpu/product/fast_product.h"
#include "ops/compute/cpu/product/services.h"
#include "ops/compute/primitives/primitives.h"

/* Tuned with MobileNetV2 on a Zen 3. Bands overlap, so low ones would repeat much work. */
enum { LEAST_ROWS = 7 };

typedef struct {
    tsvm_conv first, second;
    tsvm_isa isa;
    const tsvm_product_kernels *products;
    const tsvm_depthwise_kernel *kernel;
    tsvm_activate_fn *activate;
    int64_t width, panels;    /* of the first's weights */
    int64_t band_rows, bands; /* of each image of the output */
    /* Each worker has a band of the middle tensor, and pointers to its first rows or to zeros. */
    float *middle;
    int64_t row_floats, middle_floats;
    const float **sources;
    int64_t line_stride;
    /* Where the first's weights have a balance: each worker's band of the input. */
    const tsvm_fast_kernels *fast;
    tsvm_band_scratch scaled;
} plan;

static int64_t rows_needed(const tsvm_conv *second, int64_t out_rows) {
    return (out_rows - 1) * second->geometry.stride[1] + second->weight.size[TSVM_HEIGHT];
}

/* Computes one panel of the first convolution, for `pixels` pixels from `input` on. */
static void expand(const plan *p, int64_t panel, const float *input, int64_t pixels, float *out) {
    static const int64_t no_offset = 0;
    const tsvm_conv *conv = &p->first;
    int64_t row_bytes = p->width * (int64_t)tsvm_element_size(conv->dtypes.weight);
    int64_t panel_bytes = conv->packed->panel_stride / p->width * row_bytes;
    const char *weights = (const char *)conv->packed->data + panel * panel_bytes;
    int64_t stride = conv->input.stride[TSVM_WIDTH], size = sizeof(float),
            tile_rows = p->products->tile_rows;
    tsvm_strip strip = {
        .tap_offsets = &no_offset,
        .taps = 1,
        .depth = conv->input.size[TSVM_CHANNEL],
        .a_step = tile_rows * stride,
        .b = weights,
        .b_stride = p->width,
        .columns = tsvm_min(p->width, conv->out.size[TSVM_CHANNEL] - panel * p->width),
        .out_stride = p->width,
        .bias = tsvm_offset_by(conv->epilogue.bias, panel * p->width * size),
        .ahead = weights + panel_bytes,
        .ahead_step = tsvm_ceil_div(4 * row_bytes * tile_rows, pixels),
        .scale = tsvm_offset_by(conv->epilogue.scale, panel * p->width * size),
    };
    tsvm_strip_clamp(&strip, &conv->epilogue.activation);
    for (int64_t i = 0, rows; i < pixels; i += rows * strip.count) {
        rows = tsvm_strip_height(pixels - i, tile_rows);
        strip.count = tsvm_max(tsvm_full_strips(pixels - i, tile_rows), 1);
        for (int64_t r = 0; r < rows; r++)
            strip.a[r] = input + (i + r) * stride;
        strip.out = out + i * p->width;
        p->products->strip[rows - 1](&strip);
        strip.ahead += tsvm_strip_fetches(&strip);
    }
}

/* The same from scaled rows. */
static void expand_fast(const plan *p, int64_t panel, const tsvm_scaled_rows *rows, float *out) {
    const tsvm_packed *packed = p->first.packed;
    const tsvm_epilogue *epilogue = &p->first.epilogue;
    int64_t channel = panel * p->width, size = sizeof(float);
    p->fast->multiply(&(tsvm_fast_block){
        .a = rows,
        .b = packed,
        .depth = rows->depth,
        .first_column = channel,
        .columns = tsvm_min(p->width, p->first.out.size[TSVM_CHANNEL] - channel),
        .out = out,
        .scale = tsvm_offset_by(epilogue->scale, channel * size),
        .bias = tsvm_offset_by(epilogue->bias, channel * size),
        .out_stride = p->width,
        .activation = epilogue->activation.kind == TSVM_ACT_CLAMP ? epilogue->activation
                                                                  : (tsvm_activation){0},
        .ahead = (const char *)packed->data + (panel + 1) * packed->panel_stride * size,
        .ahead_bytes = packed->panel_stride * size,
    });
}

/* The middle tensor's rows for one band of the output. */
typedef struct {
    int64_t count, above, end; /* those before `above` and from `end` on are padding */
    const float *input;
    int64_t pixels;
    tsvm_scaled_rows scaled;
} band;

static band start_band(const plan *p, int64_t image, int64_t top, int64_t count, int worker) {
    const tsvm_ncdhw *input = &p->first.input;
    band b = {count, tsvm_min(tsvm_max(-top, 0), count)};
    b.end = tsvm_max(tsvm_min(input->size[TSVM_HEIGHT] - top, count), b.above);
    b.pixels = (b.end - b.above) * input->size[TSVM_WIDTH];
    if (b.pixels == 0)
        return b;
    b.input = (const float *)input->data + image * input->stride[TSVM_BATCH] +
              (top + b.above) * input->stride[TSVM_HEIGHT];
    tsvm_gemm gemm = {.k = input->size[TSVM_CHANNEL],
                      .a = {(void *)b.input, input->stride[TSVM_WIDTH], 1},
                      .packed_b = p->first.packed};
    if (p->fast)
        b.scaled = tsvm_scale_band(p->isa, &(tsvm_product){&gemm}, 0, b.pixels, &p->scaled, worker);
    return b;
}

static void fill_band(const plan *p, const band *b, int64_t panel, float *middle) {
    memset(middle, 0, (size_t)(b->above * p->row_floats) * sizeof(float));
    memset(middle + b->end * p->row_floats, 0,
           (size_t)((b->count - b->end) * p->row_floats) * sizeof(float));
    if (b->pixels == 0)
        return;
    float *out = middle + b->above * p->row_floats;
    if (p->fast)
        expand_fast(p, panel, &b->scaled, out);
    else
        expand(p, panel, b->input, b->pixels, out);
    if (p->first.epilogue.activation.kind > TSVM_ACT_CLAMP)
        p->activate(&p->first.epilogue.activation, out, b->pixels, p->width,
                    tsvm_min(p->width, p->first.out.size[TSVM_CHANNEL] - panel * p->width));
}

static void convolve_bands(const void *job, int64_t begin, int64_t end, int worker) {
    const plan *p = job;
    const tsvm_conv *second = &p->second;
    const tsvm_ncdhw *out = &second->out;
    int64_t size = sizeof(float), stride = second->geometry.stride[1];
    tsvm_depthwise_run run = tsvm_depthwise_run_of(second);
    run.lines = second->weight.size[TSVM_HEIGHT];
    run.line_stride = p->line_stride;
    run.sources = p->sources + worker * run.lines * run.line_stride;
    run.source_step = stride * p->row_floats;
    run.pixels = out->size[TSVM_WIDTH];
    band b = {0};
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % p->panels, index = item / p->panels, image = index / p->bands;
        int64_t row = index % p->bands * p->band_rows, channel = panel * p->width;
        int64_t offset = image * out->stride[TSVM_BATCH] + row * run.out_step + channel;
        run.rows = tsvm_min(p->band_rows, out->size[TSVM_HEIGHT] - row);
        run.channels = tsvm_min(p->width, out->size[TSVM_CHANNEL] - channel);
        run.weights = (const float *)second->packed->data +
                      channel * run.group_size * tsvm_ncdhw_area(&second->weight);
        run.bias = tsvm_offset_by(second->epilogue.bias, channel * size);
        run.residual = tsvm_offset_by(second->epilogue.residual, offset * size);
        run.out = (float *)out->data + offset;
        if (item == begin || panel == 0)
            b = start_band(p, image, row * stride - second->geometry.padding[1],
                           rows_needed(second, run.rows), worker);
        fill_band(p, &b, panel, p->middle + worker * p->middle_floats);
        p->kernel->run(&run);
        if (second->epilogue.activation.kind > TSVM_ACT_CLAMP)
            p->activate(&second->epilogue.activation, run.out, run.rows * run.pixels,
                        run.out_stride, run.channels);
    }
}

static tsvm_status *make_scratch(tsvm_exec *exec, plan *p) {
    const tsvm_conv *second = &p->second;
    int64_t rows = rows_needed(second, p->band_rows), lines = second->weight.size[TSVM_HEIGHT];
    size_t threads = (size_t)exec->thread_count;
    p->middle_floats = rows * p->row_floats;
    p->line_stride = (tsvm_round_up(second->out.size[TSVM_WIDTH], TSVM_DEPTHWISE_PIXELS) - 1) *
                         p->kernel->stride +
                     p->kernel->width;
    /* One more band serves as zeros, of which only each row's first pixel is read. */
    TSVM_TRY(tsvm_scratch(exec, threads + 1, (size_t)p->middle_floats * sizeof(float), &p->middle));
    TSVM_TRY(tsvm_scratch(exec, threads * lines, p->line_stride * sizeof *p->sources, &p->sources));
    float *zeros = p->middle + threads * p->middle_floats;
    for (int64_t row = 0; row < rows; row++)
        memset(zeros + row * p->row_floats, 0, (size_t)p->width * sizeof(float));
    const float **source = p->sources;
    for (size_t worker = 0; worker < threads; worker++)
        for (int64_t line = 0; line < lines; line++) {
            const float *row = p->middle + worker * p->middle_floats + line * p->row_floats;
            for (int64_t i = 0, x = -second->geometry.padding[2]; i < p->line_stride; i++, x++)
                *source++ =
                    x >= 0 && x < second->input.size[TSVM_WIDTH] ? row + x * p->width : zeros;
        }
    if (!p->first.packed->balance)
        return NULL;
    p->fast = TSVM_SIMD_PICK(exec, tsvm_fast_products);
    p->scaled = (tsvm_band_scratch){NULL, rows * p->first.input.size[TSVM_WIDTH],
                                    p->first.input.size[TSVM_CHANNEL]};
    return tsvm_allocate_bands(exec, &p->scaled);
}

static bool is_plain(const tsvm_conv *conv) {
    return conv->packed && conv->dtypes.input == TSVM_FLOAT32 && !conv->input_scale &&
           !conv->input_shift && conv->input_activation.kind == TSVM_ACT_NONE &&
           conv->input.size[TSVM_DEPTH] == 1 && conv->out.size[TSVM_DEPTH] == 1 &&
           conv->weight.size[TSVM_DEPTH] == 1 && conv->geometry.padding[0] == 0 &&
           conv->geometry.dilation[1] == 1;
}

static bool is_pointwise(const tsvm_conv *conv) {
    const tsvm_conv_geometry *geometry = &conv->geometry;
    return tsvm_ncdhw_area(&conv->weight) == 1 && geometry->groups == 1 && !geometry->transposed &&
           geometry->stride[1] == 1 && geometry->stride[2] == 1 &&
           tsvm_ncdhw_area(&conv->input) == tsvm_ncdhw_area(&conv->out);
}

/* Says whether the pair can be fused. */
static bool make_plan(const tsvm_exec *exec, plan *p) {
    tsvm_isa isa = exec->settings->isa;
    tsvm_conv *first = &p->first, *second = &p->second;
    if (!is_plain(first) || !is_plain(second) || !is_pointwise(first) ||
        tsvm_conv_form_of(isa, second->dtypes, &second->weight, &second->geometry) !=
            TSVM_CONV_DEPTHWISE ||
        tsvm_ncdhw_area(&first->out) == 0 || tsvm_ncdhw_area(&second->out) == 0 ||
        !tsvm_ncdhw_normalise(&first->input) || !tsvm_ncdhw_normalise(&second->out))
        return false;
    p->isa = isa;
    p->products = first->packed->kernels;
    p->kernel = tsvm_depthwise_kernel_for(isa, second);
    p->activate = TSVM_SIMD_FOR(isa, tsvm_activations)->apply;
    p->width = first->packed->width;
    p->panels = tsvm_ceil_div(first->out.size[TSVM_CHANNEL], p->width);
    p->row_floats = first->out.size[TSVM_WIDTH] * p->width;
    int64_t stride = second->geometry.stride[1], height = second->out.size[TSVM_HEIGHT];
    int64_t band_bytes = tsvm_level2_bytes(exec) / 2;
    int64_t row_bytes =
        (p->row_floats + first->input.stride[TSVM_HEIGHT] / 2) * (int64_t)sizeof(float);
    p->band_rows = tsvm_even_part(height, tsvm_max(band_bytes / row_bytes / stride, LEAST_ROWS), 1);
    int64_t bands = tsvm_round_up(tsvm_ceil_div(height, p->band_rows), exec->thread_count);
    if (height >= LEAST_ROWS * bands) /* each thread keeps to its rows, as in the layers around */
        p->band_rows = tsvm_ceil_div(height, bands);
    p->bands = tsvm_ceil_div(height, p->band_rows);
    return p->kernel->width > 1 && stride <= second->weight.size[TSVM_HEIGHT] &&
           row_bytes <= band_bytes / 2;
}

static tsvm_status *convolve_pair(tsvm_exec *exec, plan *p) {
    if (!make_plan(exec, p)) {
        TSVM_TRY(tsvm_ncdhw_scratch(exec, p->first.dtypes.out, &p->first.out));
        p->second.input = p->first.out;
        TSVM_TRY(tsvm_cpu_conv(exec, &p->first));
        return tsvm_cpu_conv(exec, &p->second);
    }
    TSVM_TRY(make_scratch(exec, p));
    int64_t items = p->first.out.size[TSVM_BATCH] * p->bands * p->panels;
    double work = (double)p->middle_floats * (double)(p->first.input.size[TSVM_CHANNEL] + 16);
    return tsvm_dense_for(exec, items, work, items, convolve_bands, p);
}

tsvm_status *tsvm_cpu_conv_pair(tsvm_exec *exec, const tsvm_conv *first, const tsvm_conv *second) {
    size_t mark = tsvm_exec_mark(exec);
    tsvm_status *status = convolve_pair(exec, &(plan){*first, *second});
    tsvm_exec_release_to(exec, mark);
    return status;
}
