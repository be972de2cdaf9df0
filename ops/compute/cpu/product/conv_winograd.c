/* Winograd convolution, from the same packed weights as the direct algorithm.
 *
 * Weights are transformed in the cache each time they are used. Keeping the transformed ones would
 * take four times the memory and load time, and deep layers would wait for them to arrive.
 *
 * A kernel of any size and stride is cut into parts of up to 3x3 taps that each step as the outputs
 * do. The parts' channels are laid end to end, so the products add them up. */
#include "ops/compute/cpu/product/conv.h"
#include "ops/compute/cpu/product/winograd.h"

enum { TAPS = TSVM_TILE_TAPS, OUTPUTS = TSVM_TILE_OUTPUTS, POINTS = TSVM_TILE_POINTS };

/* Tuned with tests/bench on a Zen 3. */
enum {
    BLOCK_TILES = 96, /* that share one transform of the weights */
    CHUNK = 64,       /* channels of the weights that are transformed at a time */
    /* Costs in multiplications: of transforming a point of a tile's channel, and of a weight. */
    TILE_COST = 7,
    WEIGHT_COST = 6,
    SHARE_COST = 3 * TILE_COST, /* a share also reads inputs that other cores wrote */
};

typedef struct {
    int64_t input_size, input_stride, out_size, out_stride;
    int64_t kernel, tap_stride, stride, padding;
    int64_t points, outputs, taps; /* of a tile: each is 1 down a flat one */
    int64_t whole_tiles, rest;     /* the outputs of the last tile, if it is not whole */
    int64_t parts;
} axis;

typedef struct {
    int64_t image, z, y, x; /* of its first output */
    int64_t outputs[2];
    int64_t offset; /* in the output */
    float largest_input;
} tile;

typedef struct {
    const tsvm_conv *conv; /* of one group */
    int64_t groups;
    const tsvm_exec *exec;
    const tsvm_tile_transforms *transforms;
    void (*multiply)(const tsvm_tile_products *products);
    tsvm_activate_fn *activate;
    bool upright; /* the kernel is one column, so `x` is the height */
    axis y, x;
    int64_t lanes, parts, channels;
    int64_t part_depth, depth; /* the channels in whole vectors: of a part, and of them all */
    /* Tiles are numbered so that those that need any one point are consecutive: first the ones cut
     * short on the right, then the whole ones, those cut at the bottom, and the corners. */
    int64_t first_whole, first_bottom, first_corner, tiles;
    int64_t block_tiles, panels, chunk;
    int64_t shares; /* of the panels: each takes its own transform of a block's inputs */
    const float *zeros;
    /* Strides between points, and each worker's memory. */
    int64_t slab_stride, input_stride, weight_stride, sum_stride;
    float *inputs, *weights, *sums;
    float *widened; /* a panel of narrow weights; NULL for float32 */
    tile *blocks;
} plan;

typedef struct {
    const plan *plan;
    int64_t first, count;
    float *inputs;
    float *widened;
    tile *tiles; /* and one more, for the offset to fetch after the last */
    struct {
        int64_t first, count, ahead_step;
    } needs[POINTS * POINTS]; /* the tiles that need each point */
} block;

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

static void transform_inputs(const block *b) {
    const plan *p = b->plan;
    const tsvm_ncdhw *input = &p->conv->input;
    const tsvm_conv_geometry *geometry = &p->conv->geometry;
    tsvm_tile_input in = {.channels = p->channels,
                          .point_stride = p->input_stride,
                          .slab_stride = p->slab_stride,
                          .next_pixels = OUTPUTS * p->x.stride * p->x.input_stride};
    for (int64_t i = 0; i < b->count; i++) {
        tile t = b->tiles[i];
        t.largest_input = 0;
        memcpy(in.outputs, t.outputs, sizeof in.outputs);
        in.points = b->inputs + i * TSVM_SLAB;
        for (int64_t part = 0; part < p->parts; part++) {
            in.first_channel = part * p->part_depth;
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
            float largest = p->transforms->input(&in);
            t.largest_input = largest > t.largest_input ? largest : t.largest_input;
        }
        b->tiles[i].largest_input = t.largest_input;
    }
}

/* Points to the taps of the part that holds channel `k`, and says how many channels follow. */
static int64_t find_taps(const plan *p, const float *panel, int64_t k, tsvm_tile_weights *weights) {
    int64_t part = k / p->part_depth, channel = k % p->part_depth, line = part / p->x.parts;
    int64_t plane = line / p->y.parts * p->y.kernel * p->x.kernel;
    int64_t ky = first_tap(&p->y, line % p->y.parts), left = first_tap(&p->x, part % p->x.parts);
    bool exists = channel < p->channels;
    for (int64_t y = 0; y < p->y.taps; y++, ky += p->y.stride)
        for (int64_t x = 0, kx = left; x < TAPS; x++, kx += p->x.stride) {
            int64_t row =
                (plane + ky * p->y.tap_stride + kx * p->x.tap_stride) * p->channels + channel;
            weights->taps[y][x] = exists && ky < p->y.kernel && kx < p->x.kernel
                                      ? panel + row * p->conv->packed->width
                                      : p->zeros;
        }
    return (exists ? p->channels : p->part_depth) - channel;
}

/* For the channels [first, end). */
static void transform_weights(const plan *p, const float *panel, int64_t first, int64_t end,
                              float *to) {
    int64_t width = p->conv->packed->width;
    tsvm_tile_weights weights;
    weights.point_stride = p->weight_stride;
    for (int64_t k = first, count; k < end; k += count) {
        count = tsvm_min(find_taps(p, panel, k, &weights), end - k);
        weights.count = count * width;
        weights.points = to + (k - first) * width;
        p->transforms->weights(&weights);
    }
}

/* Of narrow weights, only the panel that was widened last is at hand. */
static const float *panel_at(const block *b, int64_t panel) {
    const tsvm_packed *packed = b->plan->conv->packed;
    return b->widened ? b->widened : (const float *)packed->data + panel * packed->panel_stride;
}

static void widen_panel(const block *b, int64_t panel) {
    const tsvm_conv *conv = b->plan->conv;
    const tsvm_packed *packed = conv->packed;
    int64_t channel = panel * packed->width, size = (int64_t)tsvm_element_size(conv->dtypes.weight);
    packed->kernels->widen(b->widened,
                           (const char *)packed->data + panel * packed->panel_stride * size,
                           packed->panel_stride / packed->width, packed->width,
                           tsvm_offset_by(conv->epilogue.scale, channel * (int64_t)sizeof(float)),
                           conv->out.size[TSVM_CHANNEL] - channel);
}

/* Adds one chunk of channels to a panel's sums, while fetching the taps of `next`. */
static void multiply_chunk(const block *b, int64_t panel, int64_t k, const tsvm_tile_weights *next,
                           float *weights, float *sums) {
    const plan *p = b->plan;
    int64_t width = p->conv->packed->width, points = p->y.points * POINTS;
    int64_t left = p->conv->out.size[TSVM_CHANNEL] - panel * width;
    tsvm_tile_products products = {
        .depth = tsvm_min(p->chunk, p->depth - k),
        .slab_stride = p->slab_stride,
        .vectors = tsvm_ceil_div(tsvm_min(left, width), p->lanes),
        .width = width,
        .adds = k > 0,
        .next_inputs = p->input_stride,
    };
    const float *inputs = b->inputs + k / TSVM_SLAB * p->slab_stride;
    transform_weights(p, panel_at(b, panel), k, k + products.depth, weights);
    int sharers = p->y.points > 1 ? 2 : 1; /* two to this power points fetch each tap */
    for (int64_t point = 0; point < points; point++) {
        int64_t first = b->needs[point].first, tap = point >> sharers;
        products.tiles = b->needs[point].count;
        products.inputs = inputs + point * p->input_stride + first * TSVM_SLAB;
        products.weights = weights + point * p->weight_stride;
        products.sums = sums + point * p->sum_stride + first * width;
        products.ahead = (const char *)(next->taps[tap / TAPS][tap % TAPS] +
                                        ((point - (tap << sharers)) * p->chunk * width >> sharers));
        products.ahead_step = b->needs[point].ahead_step;
        p->multiply(&products);
    }
}

static void find_windows(const plan *p, const tile *t, tsvm_windows_of_tile *windows) {
    const tsvm_conv *conv = p->conv;
    windows->image = (const float *)conv->input.data + t->image * conv->input.stride[TSVM_BATCH];
    windows->origin[0] = t->z * conv->geometry.stride[0] - conv->geometry.padding[0];
    windows->origin[1 + p->upright] = t->y * p->y.stride - p->y.padding;
    windows->origin[2 - p->upright] = t->x * p->x.stride - p->x.padding;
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
        .largest_weights = conv->packed->largest + channel,
        .windows = {conv, p->zeros, p->upright, panel_at(b, panel), width},
    };
    for (int64_t i = 0; i < b->count; i++) {
        int64_t offset = b->tiles[i].offset + channel;
        memcpy(out.outputs, b->tiles[i].outputs, sizeof out.outputs);
        out.next_out = b->tiles[i + 1].offset - b->tiles[i].offset;
        out.largest_input = b->tiles[i].largest_input;
        find_windows(p, &b->tiles[i], &out.windows);
        out.points = sums + i * width;
        out.out = (float *)conv->out.data + offset;
        out.residual = tsvm_offset_by(conv->epilogue.residual, offset * size);
        p->transforms->output(&out);
        for (int64_t y = 0; activation->kind > TSVM_ACT_CLAMP && y < out.outputs[0]; y++)
            p->activate(activation, out.out + y * p->y.out_stride, out.outputs[1], p->x.out_stride,
                        out.channels);
    }
}

static void finish_panels(const block *b, int64_t begin, int64_t end, int worker) {
    const plan *p = b->plan;
    float *sums = p->sums + worker * p->y.points * POINTS * p->sum_stride;
    float *weights = p->weights + worker * p->y.points * POINTS * p->weight_stride;
    for (int64_t panel = begin; panel < end && !tsvm_exec_must_stop(p->exec); panel++) {
        if (b->widened)
            widen_panel(b, panel);
        for (int64_t k = 0; k < p->depth; k += p->chunk) {
            tsvm_tile_weights next;
            if (k + p->chunk < p->depth)
                find_taps(p, panel_at(b, panel), k + p->chunk, &next);
            else
                find_taps(p, panel_at(b, panel + 1 < end ? panel + 1 : begin), 0, &next);
            multiply_chunk(b, panel, k, &next, weights, sums);
        }
        transform_outputs(b, panel, sums);
    }
}

static void describe_block(const plan *p, int64_t index, int worker, block *b) {
    const int64_t *stride = p->conv->out.stride;
    b->plan = p;
    b->first = index * p->block_tiles;
    b->count = tsvm_min(p->block_tiles, p->tiles - b->first);
    b->inputs = p->inputs + worker * p->y.points * POINTS * p->input_stride;
    b->widened = p->widened ? p->widened + worker * p->conv->packed->panel_stride : NULL;
    b->tiles = p->blocks + worker * (p->block_tiles + 1);
    for (int64_t i = 0; i < b->count; i++) {
        tile t = tile_at(p, b->first + i);
        t.offset = t.image * stride[TSVM_BATCH] + t.z * stride[TSVM_DEPTH] + t.y * p->y.out_stride +
                   t.x * p->x.out_stride;
        b->tiles[i] = t;
    }
    b->tiles[b->count].offset = b->tiles[0].offset + p->conv->packed->width;
    for (int64_t point = 0; point < p->y.points * POINTS; point++) {
        bool right = point % POINTS < p->x.rest + TAPS - 1;
        bool bottom = point / POINTS < p->y.rest + TAPS - 1;
        int64_t first = tsvm_max((right ? 0 : p->first_whole) - b->first, 0);
        int64_t end = (bottom ? (right ? p->tiles : p->first_corner) : p->first_bottom) - b->first;
        b->needs[point].first = tsvm_min(first, b->count);
        b->needs[point].count = tsvm_max(tsvm_min(end, b->count) - first, 0);
        int64_t bytes =
            4 * p->conv->packed->width * (int64_t)sizeof(float) / (p->y.points > 1 ? 4 : 2);
        b->needs[point].ahead_step = tsvm_ceil_div(bytes, tsvm_max(b->needs[point].count, 1));
    }
}

/* Moves a convolution of one group on to a later one. It then points to `packed`. */
static void move_to_group(int64_t group, int64_t panels, tsvm_conv *conv, tsvm_packed *packed) {
    int64_t size = sizeof(float), offset = group * conv->out.size[TSVM_CHANNEL] * size;
    *packed = *conv->packed;
    packed->data = (char *)packed->data +
                   group * packed->group_stride * (int64_t)tsvm_element_size(conv->dtypes.weight);
    packed->largest += group * panels * packed->width;
    conv->packed = packed;
    conv->input.data = (float *)conv->input.data + group * conv->input.size[TSVM_CHANNEL];
    conv->out.data = tsvm_offset_by(conv->out.data, offset);
    conv->epilogue.scale = tsvm_offset_by(conv->epilogue.scale, offset);
    conv->epilogue.bias = tsvm_offset_by(conv->epilogue.bias, offset);
    conv->epilogue.residual = tsvm_offset_by(conv->epilogue.residual, offset);
}

/* An item is one share of one group of one block. */
static void convolve_shares(const void *job, int64_t begin, int64_t end, int worker) {
    const plan *whole = job;
    plan p = *whole;
    block b = {0};
    for (int64_t item = begin; item < end; item++) {
        int64_t share = item % p.shares, group = item / p.shares % p.groups;
        tsvm_conv conv = *whole->conv;
        tsvm_packed packed;
        move_to_group(group, p.panels, &conv, &packed);
        p.conv = &conv;
        if (item == begin || (share == 0 && group == 0))
            describe_block(&p, item / p.shares / p.groups, worker, &b);
        transform_inputs(&b);
        finish_panels(&b, share * p.panels / p.shares, (share + 1) * p.panels / p.shares, worker);
    }
}

static tsvm_conv first_group_of(const tsvm_conv *conv) {
    tsvm_conv first = *conv;
    first.input.size[TSVM_CHANNEL] = conv->weight.size[TSVM_CHANNEL];
    first.out.size[TSVM_CHANNEL] = first.weight.size[0] /= conv->geometry.groups;
    first.geometry.groups = 1;
    return first;
}

static axis axis_of(const tsvm_conv *conv, int d, bool flat) {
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
    a.taps = flat ? 1 : TAPS;
    a.outputs = flat ? 1 : OUTPUTS;
    a.points = a.outputs + a.taps - 1;
    a.whole_tiles = a.out_size / a.outputs;
    a.rest = a.out_size % a.outputs;
    while (first_tap(&a, a.parts) < a.kernel)
        a.parts++;
    return a;
}

static plan plan_of(tsvm_isa isa, const tsvm_conv *conv, bool flat) {
    bool upright = conv->weight.size[TSVM_WIDTH] == 1;
    plan p = {.conv = conv,
              .upright = upright,
              .y = axis_of(conv, upright ? TSVM_WIDTH : TSVM_HEIGHT, flat),
              .x = axis_of(conv, upright ? TSVM_HEIGHT : TSVM_WIDTH, false),
              .lanes = tsvm_float32_products(isa)->lanes,
              .channels = conv->weight.size[TSVM_CHANNEL]};
    p.parts = conv->weight.size[TSVM_DEPTH] * p.y.parts * p.x.parts;
    p.part_depth = tsvm_round_up(p.channels, p.lanes);
    p.depth = p.parts * p.part_depth;
    int64_t planes = conv->out.size[TSVM_BATCH] * conv->out.size[TSVM_DEPTH];
    int64_t right = p.x.rest > 0, bottom = p.y.rest > 0;
    p.first_whole = planes * p.y.whole_tiles * right;
    p.first_bottom = p.first_whole + planes * p.y.whole_tiles * p.x.whole_tiles;
    p.first_corner = p.first_bottom + planes * bottom * p.x.whole_tiles;
    p.tiles = p.first_corner + planes * bottom * right;
    return p;
}

/* In multiplications of the direct algorithm. */
static double cost_of(const plan *p) {
    double points = (double)(p->y.points * POINTS), tiles = (double)p->tiles,
           depth = (double)p->depth;
    double columns = (double)tsvm_round_up(p->conv->out.size[TSVM_CHANNEL], p->lanes);
    double products = (double)(p->conv->out.size[TSVM_BATCH] * p->conv->out.size[TSVM_DEPTH]);
    for (int i = 0; i < 2; i++) {
        const axis *a = i ? &p->x : &p->y;
        products *= (double)(a->whole_tiles * a->points + (a->rest ? a->rest + TAPS - 1 : 0));
    }
    products += points * WEIGHT_COST * ceil(tiles / BLOCK_TILES);
    return 1.1 * products * depth * columns + points * tiles * (depth + columns) * TILE_COST;
}

static plan best_plan(tsvm_isa isa, const tsvm_conv *conv) {
    plan square = plan_of(isa, conv, false), flat = plan_of(isa, conv, true);
    return cost_of(&square) < cost_of(&flat) ? square : flat;
}

bool tsvm_winograd_pays(const tsvm_exec *exec, const tsvm_conv *conv) {
    const int64_t *dilation = conv->geometry.dilation, *kernel = conv->weight.size;
    int64_t pixels = conv->out.size[TSVM_BATCH] * tsvm_ncdhw_area(&conv->out);
    if (!exec->settings->winograd || !tsvm_same_dtypes(conv->dtypes, TSVM_ALL_FLOAT32) ||
        dilation[0] > 1 || dilation[1] > 1 || dilation[2] > 1 || pixels < 16 ||
        tsvm_max(kernel[TSVM_HEIGHT], kernel[TSVM_WIDTH]) < TAPS)
        return false;
    tsvm_conv first = first_group_of(conv);
    plan p = best_plan(exec->settings->isa, &first);
    return cost_of(&p) < 0.9 * (double)pixels *
                             (double)(tsvm_ncdhw_area(&conv->weight) * p.channels) *
                             (double)tsvm_round_up(first.weight.size[0], p.lanes);
}

/* More blocks repeat the transform of the weights, and more shares that of the inputs. Repeating is
 * cheaper than passing transformed values from one core's cache to another's. */
static void divide_work(plan *p, int64_t threads) {
    int64_t least = INT64_MAX;
    for (int64_t shares = 1; shares <= tsvm_min(threads, p->panels); shares++) {
        int64_t blocks = tsvm_round_up(tsvm_ceil_div(p->tiles, BLOCK_TILES), threads / shares);
        int64_t tiles = tsvm_ceil_div(p->tiles, blocks);
        int64_t columns = tsvm_ceil_div(p->panels, shares) * p->conv->packed->width;
        int64_t cost =
            blocks / (threads / shares) * ((tiles + WEIGHT_COST) * columns + tiles * SHARE_COST);
        if (cost < least)
            least = cost, p->shares = shares, p->block_tiles = tiles;
    }
}

/* An odd number of cache lines, so that the points fall in different sets of the cache. */
static int64_t staggered(int64_t floats) {
    int64_t line = TSVM_CACHE_LINE / sizeof(float);
    return (tsvm_ceil_div(floats, line) | 1) * line;
}

static tsvm_status *make_scratch(tsvm_exec *exec, plan *p) {
    int64_t width = p->conv->packed->width, points = p->y.points * POINTS;
    size_t threads = (size_t)exec->thread_count, size = sizeof(float);
    p->slab_stride = staggered(p->block_tiles * TSVM_SLAB);
    p->input_stride = staggered(tsvm_ceil_div(p->depth, TSVM_SLAB) * p->slab_stride);
    p->weight_stride = staggered(p->chunk * width);
    p->sum_stride = staggered(p->block_tiles * width);
    TSVM_TRY(tsvm_scratch(exec, threads, points * p->input_stride * size, &p->inputs));
    TSVM_TRY(tsvm_scratch(exec, threads, points * p->weight_stride * size, &p->weights));
    TSVM_TRY(tsvm_scratch(exec, threads, points * p->sum_stride * size, &p->sums));
    TSVM_TRY(tsvm_scratch(exec, threads, (p->block_tiles + 1) * sizeof(tile), &p->blocks));
    if (p->conv->packed->kernels->widen)
        TSVM_TRY(tsvm_scratch(exec, threads, p->conv->packed->panel_stride * size, &p->widened));
    size_t zero_count = (size_t)tsvm_max(p->channels, tsvm_min(p->chunk, p->part_depth) * width);
    float *zeros;
    TSVM_TRY(tsvm_scratch(exec, zero_count, size, &zeros));
    p->zeros = memset(zeros, 0, zero_count * size);
    return NULL;
}

tsvm_status *tsvm_conv_winograd(tsvm_exec *exec, const tsvm_conv *conv) {
    tsvm_conv first = first_group_of(conv);
    plan p = best_plan(exec->settings->isa, &first);
    p.groups = conv->geometry.groups;
    const tsvm_winograd_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_winograd);
    p.transforms = p.y.points > 1 ? &kernels->square : &kernels->flat;
    p.exec = exec;
    p.multiply = kernels->multiply;
    p.activate = TSVM_SIMD_PICK(exec, tsvm_activations)->apply;
    p.panels = tsvm_ceil_div(first.out.size[TSVM_CHANNEL], conv->packed->width);
    p.chunk = tsvm_even_part(p.depth, CHUNK, TSVM_SLAB);

    divide_work(&p, p.groups >= exec->thread_count ? 1 : exec->thread_count);
    TSVM_TRY(make_scratch(exec, &p));
    double work = (double)(p.y.points * POINTS * p.depth) *
                  (double)(p.block_tiles * first.out.size[TSVM_CHANNEL]) / (double)p.shares;
    return tsvm_dense_for(exec, tsvm_ceil_div(p.tiles, p.block_tiles) * p.groups * p.shares, work,
                          1, convolve_shares, &p);
}
