/* Winograd convolution, from the same packed weights as the direct way.
 *
 * Weights are transformed in the cache each time they are used. Keeping the transformed ones would
 * take four times the memory and load time, and deep layers would wait for them to arrive.
 *
 * A kernel of any size and stride is cut into parts of up to 3x3 taps that each step as the outputs
 * do. The parts' channels are laid end to end, so the products add them up. */
#include "ops/cpu/conv.h"
#include "ops/cpu/winograd.h"

enum { TAPS = TSVM_TILE_TAPS, OUTPUTS = TSVM_TILE_OUTPUTS, POINTS = TSVM_TILE_POINTS };

/* Tuned with tests/bench on a Zen 3. */
enum {
    BLOCK_TILES = 96, /* that share one transform of the weights */
    CHUNK = 128,      /* channels of the weights that are transformed at a time */
    OWN_TILES = 24,   /* with fewer for each thread, threads share tiles and split the panels */
    /* Costs in multiplications: of transforming a point of a tile's channel, and of a weight. */
    TILE_COST = 7,
    WEIGHT_COST = 4,
};

typedef struct {
    int64_t input_size, input_stride, out_size, out_stride;
    int64_t kernel, tap_stride, stride, padding;
    int64_t points, outputs, taps; /* of a tile: each is 1 down a flat one */
    int64_t whole_tiles, rest;     /* the outputs of the last tile, if it is not whole */
    int64_t parts;
} axis;

typedef struct {
    const tsvm_conv *conv;
    const tsvm_tile_transforms *transforms;
    const tsvm_product_kernels *kernels;
    tsvm_activate_fn *activate;
    axis y, x;
    int64_t parts, channels, depth; /* depth: the channels of all parts */
    /* Tiles are numbered so that those that need any one point are consecutive: first the ones cut
     * short on the right, then the whole ones, those cut at the bottom, and the corners. */
    int64_t first_whole, first_bottom, first_corner, tiles;
    int64_t block_tiles, panels, chunk;
    const float *zeros;
    /* Strides between points, and each worker's memory. */
    int64_t row_stride, input_stride, weight_stride, sum_stride;
    float *inputs, *weights, *sums;
} plan;

typedef struct {
    const plan *plan;
    int64_t first, count;
    float *inputs;
} block;

typedef struct {
    int64_t image, z, y, x; /* of its first output */
    int64_t outputs[2];
} tile;

static tile tile_at(const plan *p, int64_t index) {
    bool right = index < p->first_whole || index >= p->first_corner;
    bool bottom = index >= p->first_bottom;
    index -= bottom ? (right ? p->first_corner : p->first_bottom) : (right ? 0 : p->first_whole);
    tile t = {.y = p->y.whole_tiles, .x = p->x.whole_tiles};
    if (!right)
        t.x = index % p->x.whole_tiles, index /= p->x.whole_tiles;
    if (!bottom)
        t.y = index % p->y.whole_tiles, index /= p->y.whole_tiles;
    int64_t planes = p->conv->out.size[TSVM_DEPTH];
    return (tile){index / planes,
                  index % planes,
                  t.y * p->y.outputs,
                  t.x * p->x.outputs,
                  {bottom ? p->y.rest : p->y.outputs, right ? p->x.rest : p->x.outputs}};
}

/* Parts go through the phases of the stride, and then on to the next three taps of each. */
static int64_t first_tap(const axis *a, int64_t part) {
    return part < a->stride ? part : part % a->stride + part / a->stride * a->stride * a->taps;
}

/* Offsets of the inputs that a part's taps carry to a tile's outputs; -1 for the others. */
static void find_inputs(const axis *a, int64_t first, int64_t outputs, int64_t part,
                        int64_t offsets[POINTS]) {
    int64_t tap = first_tap(a, part), at = first * a->stride + tap - a->padding;
    int64_t end = tsvm_min(at - tap + (outputs - 1) * a->stride + a->kernel, a->input_size);
    for (int64_t i = 0; i < POINTS; i++, at += a->stride)
        offsets[i] = at >= 0 && at < end ? at * a->input_stride : -1;
}

static void transform_inputs(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const block *b = job;
    const plan *p = b->plan;
    const tsvm_volume *input = &p->conv->input;
    const tsvm_conv_geometry *geometry = &p->conv->geometry;
    tsvm_tile_input in = {.channels = p->channels, .point_stride = p->input_stride};
    for (int64_t i = begin; i < end; i++) {
        tile t = tile_at(p, b->first + i);
        memcpy(in.outputs, t.outputs, sizeof in.outputs);
        in.points = b->inputs + i * p->row_stride;
        for (int64_t part = 0; part < p->parts; part++, in.points += p->channels) {
            int64_t rows[POINTS], columns[POINTS], line = part / p->x.parts;
            int64_t z = t.z * geometry->stride[0] - geometry->padding[0] + line / p->y.parts;
            find_inputs(&p->y, t.y, t.outputs[0], line % p->y.parts, rows);
            find_inputs(&p->x, t.x, t.outputs[1], part % p->x.parts, columns);
            bool inside = z >= 0 && z < input->size[TSVM_DEPTH];
            int64_t plane = t.image * input->stride[TSVM_BATCH] + z * input->stride[TSVM_DEPTH];
            for (int64_t y = 0; y < p->y.points; y++)
                for (int64_t x = 0; x < POINTS; x++)
                    in.pixels[y][x] =
                        inside && (rows[y] | columns[x]) >= 0
                            ? (const float *)input->data + plane + rows[y] + columns[x]
                            : p->zeros;
            p->transforms->input(&in);
        }
    }
}

/* One row of points, for the channels [first, end) of all parts. */
static void transform_weights(const plan *p, const float *panel, int64_t row, int64_t first,
                              int64_t end, float *to) {
    int64_t width = p->conv->packed->width;
    tsvm_tile_weights weights = {.row = row, .point_stride = p->weight_stride};
    for (int64_t k = first, count; k < end; k += count) {
        int64_t part = k / p->channels, channel = k % p->channels, line = part / p->x.parts;
        int64_t plane = line / p->y.parts * p->y.kernel * p->x.kernel;
        int64_t ky = first_tap(&p->y, line % p->y.parts),
                left = first_tap(&p->x, part % p->x.parts);
        for (int64_t y = 0; y < p->y.taps; y++, ky += p->y.stride)
            for (int64_t x = 0, kx = left; x < TAPS; x++, kx += p->x.stride) {
                int64_t tap = plane + ky * p->y.tap_stride + kx * p->x.tap_stride;
                weights.taps[y][x] = ky < p->y.kernel && kx < p->x.kernel
                                         ? panel + (tap * p->channels + channel) * width
                                         : p->zeros;
            }
        count = tsvm_min(p->channels - channel, end - k);
        weights.count = count * width / p->kernels->lanes;
        weights.points = to + (k - first) * width;
        p->transforms->weights(&weights);
    }
}

/* The tiles of a block that need a point: from the result up to *end. */
static int64_t tiles_for(const block *b, int64_t y, int64_t x, int64_t *end) {
    const plan *p = b->plan;
    bool right = x < p->x.rest + TAPS - 1, bottom = y < p->y.rest + TAPS - 1;
    *end = tsvm_min((bottom ? (right ? p->tiles : p->first_corner) : p->first_bottom) - b->first,
                    b->count);
    return tsvm_max((right ? 0 : p->first_whole) - b->first, 0);
}

static void multiply_panel(const block *b, int64_t panel, float *weights, float *sums) {
    static const int64_t no_offset = 0;
    const plan *p = b->plan;
    const tsvm_packed *packed = p->conv->packed;
    const float *source = (const float *)packed->data + panel * packed->panel_stride;
    int64_t panel_bytes = packed->panel_stride * (int64_t)sizeof(float);
    int64_t steps =
        p->y.points * (POINTS - 1) * p->depth * tsvm_ceil_div(b->count, TSVM_STRIP_ROWS);
    int64_t left = p->conv->out.size[TSVM_CHANNEL] - panel * packed->width;
    tsvm_strip strip = {
        .tap_offsets = &no_offset,
        .taps = 1,
        .b_stride = packed->width,
        .columns = tsvm_min(tsvm_round_up(left, p->kernels->lanes), packed->width),
        .out_stride = packed->width,
        .ahead = (const char *)source + panel_bytes,
        .ahead_step = panel + 1 < p->panels ? tsvm_ceil_div(panel_bytes, steps) : 0,
    };
    for (int64_t y = 0; y < p->y.points; y++)
        for (int64_t k = 0; k < p->depth; k += p->chunk) {
            strip.depth = tsvm_min(p->chunk, p->depth - k);
            transform_weights(p, source, y, k, k + strip.depth, weights);
            for (int64_t x = 0, point = y * POINTS; x < POINTS; x++, point++) {
                const float *inputs = b->inputs + point * p->input_stride + k;
                strip.b = weights + x * p->weight_stride;
                for (int64_t end, i = tiles_for(b, y, x, &end), rows; i < end; i += rows) {
                    rows = tsvm_strip_height(end - i);
                    for (int64_t r = 0; r < rows; r++)
                        strip.a[r] = inputs + (i + r) * p->row_stride;
                    strip.out = sums + point * p->sum_stride + i * packed->width;
                    strip.addend = k ? strip.out : NULL;
                    p->kernels->strip[rows - 1](&strip);
                    strip.ahead += strip.ahead_step * strip.depth;
                }
            }
        }
}

static void transform_outputs(const block *b, int64_t panel, const float *sums) {
    const plan *p = b->plan;
    const tsvm_conv *conv = p->conv;
    const tsvm_activation *activation = &conv->epilogue.activation;
    int64_t width = conv->packed->width, channel = panel * width, size = sizeof(float);
    bool clamps = activation->kind == TSVM_ACT_CLAMP;
    tsvm_tile_output out = {
        .point_stride = p->sum_stride,
        .channels = tsvm_min(width, conv->out.size[TSVM_CHANNEL] - channel),
        .bias = tsvm_offset_by(conv->epilogue.bias, channel * size),
        .out_stride = {p->y.out_stride, p->x.out_stride},
        .low = clamps ? activation->a : -INFINITY,
        .high = clamps ? activation->b : INFINITY,
    };
    for (int64_t i = 0; i < b->count; i++) {
        tile t = tile_at(p, b->first + i);
        int64_t place = t.image * conv->out.stride[TSVM_BATCH] +
                        t.z * conv->out.stride[TSVM_DEPTH] + t.y * p->y.out_stride +
                        t.x * p->x.out_stride + channel;
        memcpy(out.outputs, t.outputs, sizeof out.outputs);
        out.points = sums + i * width;
        out.out = (float *)conv->out.data + place;
        out.residual = tsvm_offset_by(conv->epilogue.residual, place * size);
        p->transforms->output(&out);
        for (int64_t y = 0; activation->kind > TSVM_ACT_CLAMP && y < t.outputs[0]; y++)
            p->activate(activation, out.out + y * p->y.out_stride, t.outputs[1], p->x.out_stride,
                        out.channels);
    }
}

static void finish_panels(const void *job, int64_t begin, int64_t end, int worker) {
    const block *b = job;
    const plan *p = b->plan;
    float *sums = p->sums + worker * p->y.points * POINTS * p->sum_stride;
    for (int64_t panel = begin; panel < end; panel++) {
        multiply_panel(b, panel, p->weights + worker * POINTS * p->weight_stride, sums);
        transform_outputs(b, panel, sums);
    }
}

static block block_at(const plan *p, int64_t index, int owner) {
    int64_t first = index * p->block_tiles;
    return (block){p, first, tsvm_min(p->block_tiles, p->tiles - first),
                   p->inputs + owner * p->y.points * POINTS * p->input_stride};
}

static void convolve_blocks(const void *job, int64_t begin, int64_t end, int worker) {
    for (int64_t index = begin; index < end; index++) {
        block b = block_at(job, index, worker);
        transform_inputs(&b, 0, b.count, worker);
        finish_panels(&b, 0, b.plan->panels, worker);
    }
}

static axis axis_of(const tsvm_conv *conv, int d) {
    axis a = {
        .input_size = conv->input.size[d],
        .input_stride = conv->input.stride[d],
        .out_size = conv->out.size[d],
        .out_stride = conv->out.stride[d],
        .kernel = conv->weight.size[d],
        .tap_stride = d == TSVM_WIDTH ? 1 : conv->weight.size[TSVM_WIDTH],
        .stride = conv->geometry.stride[d - TSVM_DEPTH],
        .padding = conv->geometry.padding[d - TSVM_DEPTH],
    };
    a.taps = a.kernel > 1 ? TAPS : 1;
    a.outputs = a.kernel > 1 ? OUTPUTS : 1;
    a.points = a.outputs + a.taps - 1;
    a.whole_tiles = a.out_size / a.outputs;
    a.rest = a.out_size % a.outputs;
    while (first_tap(&a, a.parts) < a.kernel)
        a.parts++;
    return a;
}

static plan plan_of(const tsvm_conv *conv) {
    bool upright = conv->weight.size[TSVM_WIDTH] == 1;
    plan p = {.conv = conv,
              .y = axis_of(conv, upright ? TSVM_WIDTH : TSVM_HEIGHT),
              .x = axis_of(conv, upright ? TSVM_HEIGHT : TSVM_WIDTH),
              .channels = conv->weight.size[TSVM_CHANNEL]};
    p.parts = conv->weight.size[TSVM_DEPTH] * p.y.parts * p.x.parts;
    p.depth = p.parts * p.channels;
    int64_t planes = conv->out.size[TSVM_BATCH] * conv->out.size[TSVM_DEPTH];
    int64_t right = p.x.rest > 0, bottom = p.y.rest > 0;
    p.first_whole = planes * p.y.whole_tiles * right;
    p.first_bottom = p.first_whole + planes * p.y.whole_tiles * p.x.whole_tiles;
    p.first_corner = p.first_bottom + planes * bottom * p.x.whole_tiles;
    p.tiles = p.first_corner + planes * bottom * right;
    return p;
}

bool tsvm_winograd_pays(const tsvm_exec *exec, const tsvm_conv *conv) {
    const int64_t *dilation = conv->geometry.dilation, *kernel = conv->weight.size;
    int64_t pixels = conv->out.size[TSVM_BATCH] * tsvm_volume_area(&conv->out);
    if (!exec->settings->winograd || conv->dtype != TSVM_FLOAT32 || conv->geometry.groups > 1 ||
        dilation[0] > 1 || dilation[1] > 1 || dilation[2] > 1 || pixels < 16 ||
        tsvm_max(kernel[TSVM_HEIGHT], kernel[TSVM_WIDTH]) < TAPS)
        return false;
    plan p = plan_of(conv);
    int64_t lanes = tsvm_products_for(exec->settings->isa, conv->dtype)->lanes;
    double columns = (double)tsvm_round_up(kernel[0], lanes), tiles = (double)p.tiles;
    double moved = (double)(p.parts * tsvm_round_up(p.channels, lanes)) + columns;
    double products = (tiles + WEIGHT_COST * ceil(tiles / BLOCK_TILES)) * (double)(p.depth + 8);
    double cost = (double)(p.y.points * POINTS) * (products * columns + tiles * moved * TILE_COST);
    return cost <
           0.85 * (double)pixels * (double)(tsvm_volume_area(&conv->weight) * p.channels) * columns;
}

/* An odd number of cache lines, so that the points fall in different sets of the cache. */
static int64_t staggered(int64_t floats) {
    int64_t line = TSVM_CACHE_LINE / sizeof(float);
    return (tsvm_ceil_div(floats, line) | 1) * line;
}

static tsvm_status *make_scratch(tsvm_exec *exec, plan *p, size_t owners) {
    int64_t width = p->conv->packed->width, points = p->y.points * POINTS;
    size_t threads = (size_t)exec->thread_count, size = sizeof(float);
    p->row_stride = p->depth + (p->channels % p->kernels->lanes ? p->kernels->lanes : 0);
    p->input_stride = staggered(p->block_tiles * p->row_stride);
    p->weight_stride = staggered(p->chunk * width);
    p->sum_stride = staggered(p->block_tiles * width);
    TSVM_TRY(tsvm_scratch(exec, owners, points * p->input_stride * size, &p->inputs));
    TSVM_TRY(tsvm_scratch(exec, threads, POINTS * p->weight_stride * size, &p->weights));
    TSVM_TRY(tsvm_scratch(exec, threads, points * p->sum_stride * size, &p->sums));
    size_t zero_count = (size_t)tsvm_max(p->channels, tsvm_min(p->chunk, p->channels) * width);
    float *zeros;
    TSVM_TRY(tsvm_scratch(exec, zero_count, size, &zeros));
    p->zeros = memset(zeros, 0, zero_count * size);
    return NULL;
}

tsvm_status *tsvm_conv_winograd(tsvm_exec *exec, const tsvm_conv *conv) {
    plan p = plan_of(conv);
    const tsvm_winograd_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_winograd);
    p.transforms = p.y.points > 1 ? &kernels->square : &kernels->flat;
    p.kernels = TSVM_SIMD_PICK(exec, tsvm_products_f32);
    p.activate = TSVM_SIMD_PICK(exec, tsvm_activations)->apply;
    p.panels = tsvm_ceil_div(conv->out.size[TSVM_CHANNEL], conv->packed->width);
    p.chunk = tsvm_even_part(p.depth, CHUNK, 2);

    int64_t threads = exec->thread_count;
    bool owned = p.tiles >= threads * OWN_TILES || p.panels == 1;
    int64_t blocks = tsvm_round_up(tsvm_ceil_div(p.tiles, BLOCK_TILES), owned ? threads : 1);
    p.block_tiles = tsvm_ceil_div(p.tiles, blocks);
    blocks = tsvm_ceil_div(p.tiles, p.block_tiles);
    TSVM_TRY(make_scratch(exec, &p, owned ? (size_t)threads : 1));

    double tile_work = (double)(p.y.points * POINTS * p.depth);
    double panel_work = tile_work * (double)(p.block_tiles * conv->packed->width);
    if (owned)
        tsvm_parallel_for(exec, blocks, tsvm_dense_grain(panel_work * (double)p.panels),
                          convolve_blocks, &p);
    for (int64_t index = 0; !owned && index < blocks; index++) {
        block b = block_at(&p, index, 0);
        tsvm_parallel_for(exec, b.count, tsvm_dense_grain(tile_work * TILE_COST), transform_inputs,
                          &b);
        tsvm_parallel_for(exec, p.panels,
                          tsvm_max(tsvm_dense_grain(panel_work), p.panels / threads), finish_panels,
                          &b);
    }
    return NULL;
}
