/* Depthwise convolutions. Their sums are short enough to be exact in float32, where a
 * multiply-add is one instruction on every processor. So the input of a tile of pixels is widened
 * to a patch of floats in the L1 cache, one block of channels at a time. */
#include "ops/compute/cpu/integer/conv.h"

enum {
    MOST_TAPS = (1 << 24) / (255 * 255),
    /* Input pixels along each side of a tile, tuned with MobileNetV2 on Zen 3. */
    TILE_SIDE = 14,
    MOST_PATCH_PIXELS = 1 << 18,
};

typedef struct {
    const tsvm_finishing *finishing;
    const tsvm_patch_kernels *kernels;
    int64_t tile[3], tiles[3], patch[3];
    int64_t taps, blocks, part_blocks, parts;
    float *weights; /* by block, tap and channel */
    int32_t *tap_offsets;
    char *scratch;
    size_t patch_bytes, list_length, scratch_each;
} plan;

/* Where a tile lies, and the part of its patch that is not padding. */
typedef struct {
    int64_t image, first[3], count[3];
    int64_t origin[3], begin[3], end[3];
    bool has_padding, has_input;
} tile;

bool tsvm_is_integer_depthwise(const tsvm_ncdhw *weight, const tsvm_conv_geometry *geometry) {
    return !geometry->transposed && geometry->groups > 1 && weight->size[1] == 1 &&
           tsvm_ncdhw_area(weight) <= MOST_TAPS;
}

static int64_t reach_of(const tsvm_conv *conv, int axis, int64_t outputs) {
    return (outputs - 1) * conv->geometry.stride[axis] +
           (conv->weight.size[2 + axis] - 1) * conv->geometry.dilation[axis] + 1;
}

static tile locate(const plan *p, int64_t index) {
    const tsvm_conv *conv = &p->finishing->job->conv;
    tile t = {.has_input = true};
    for (int d = 2; d >= 0; index /= p->tiles[d--]) {
        t.first[d] = index % p->tiles[d] * p->tile[d];
        t.count[d] = tsvm_min(p->tile[d], conv->out.size[2 + d] - t.first[d]);
        t.origin[d] = t.first[d] * conv->geometry.stride[d] - conv->geometry.padding[d];
        int64_t reach = reach_of(conv, d, t.count[d]);
        t.begin[d] = tsvm_max(-t.origin[d], 0);
        t.end[d] = tsvm_min(reach, conv->input.size[2 + d] - t.origin[d]);
        t.has_padding |= t.begin[d] > 0 || t.end[d] < reach;
        t.has_input &= t.begin[d] < t.end[d];
    }
    t.image = index;
    return t;
}

static int32_t patch_offset(const plan *p, int64_t z, int64_t y, int64_t x) {
    return (int32_t)(((z * p->patch[1] + y) * p->patch[2] + x) * p->kernels->block);
}

static int64_t list_pixels(const plan *p, const tile *t, int32_t *windows, int64_t *outs) {
    const tsvm_conv *conv = &p->finishing->job->conv;
    const int64_t *stride = conv->geometry.stride, *size = conv->out.size;
    int64_t count = 0, step = stride[2] * p->kernels->block;
    for (int64_t z = 0; z < t->count[0]; z++)
        for (int64_t y = 0; y < t->count[1]; y++) {
            int64_t line = (t->image * size[2] + t->first[0] + z) * size[3] + t->first[1] + y;
            int32_t window = patch_offset(p, z * stride[0], y * stride[1], 0);
            for (int64_t x = 0; x < t->count[2]; x++, count++) {
                windows[count] = (int32_t)(window + x * step);
                outs[count] = (line * size[4] + t->first[2] + x) * size[1];
            }
        }
    for (int64_t i = count; i % TSVM_DEPTHWISE_PIXELS != 0; i++)
        windows[i] = windows[0], outs[i] = outs[0];
    return count;
}

/* For a block of outputs in which several share each input channel. */
static void fill_repeating(const tsvm_patch_fill *fill, int64_t block, int64_t first,
                           int64_t multiplier) {
    for (int64_t c = 0; c < block; c++) {
        const uint8_t *from = fill->from + (first + tsvm_min(c, fill->channels - 1)) / multiplier;
        for (int64_t y = 0; y < fill->rows; y++)
            for (int64_t x = 0; x < fill->columns; x++) {
                uint8_t level = from[y * fill->row_stride + x * fill->column_stride];
                fill->to[y * fill->to_row_stride + x * block + c] =
                    (float)((fill->is_signed ? (int8_t)level : level) - fill->zero);
            }
    }
}

static void fill_patch(const plan *p, const tile *t, const tsvm_patch_sums *sums, float *patch) {
    const tsvm_quantised_conv *job = p->finishing->job;
    const int64_t *stride = job->conv.input.stride;
    int64_t channels = job->conv.out.size[TSVM_CHANNEL], groups = job->conv.geometry.groups;
    for (int64_t z = t->begin[0]; z < t->end[0]; z++) {
        tsvm_patch_fill fill = {
            .to = patch + patch_offset(p, z, t->begin[1], t->begin[2]),
            .from = (const uint8_t *)job->conv.input.data + t->image * stride[0] +
                    (t->origin[0] + z) * stride[2] + (t->origin[1] + t->begin[1]) * stride[3] +
                    (t->origin[2] + t->begin[2]) * stride[4],
            .rows = t->end[1] - t->begin[1],
            .columns = t->end[2] - t->begin[2],
            .channels = sums->channels,
            .to_row_stride = patch_offset(p, 0, 1, 0),
            .row_stride = stride[3],
            .column_stride = stride[4],
            .zero = job->levels.input.zero,
            .is_signed = job->conv.dtypes.input == TSVM_INT8,
        };
        if (channels > groups) {
            fill_repeating(&fill, p->kernels->block, sums->channel, channels / groups);
        } else {
            fill.from += sums->channel;
            p->kernels->fill(&fill);
        }
    }
}

/* An item is a part of the channels of one tile. */
static void convolve_tiles(const void *job, int64_t begin, int64_t end, int worker) {
    const plan *p = job;
    int64_t block = p->kernels->block, channels = p->finishing->job->conv.out.size[TSVM_CHANNEL];
    char *scratch = p->scratch + worker * p->scratch_each;
    float *patch = (float *)scratch;
    int64_t *outs = (int64_t *)(scratch + p->patch_bytes);
    int32_t *windows = (int32_t *)(outs + p->list_length);
    for (int64_t item = begin; item < end; item++) {
        tile t = locate(p, item / p->parts);
        tsvm_patch_sums sums = {
            patch, NULL, p->tap_offsets, windows, outs, p->taps, list_pixels(p, &t, windows, outs)};
        if (t.has_padding)
            memset(patch, 0, p->patch_bytes);
        int64_t first = item % p->parts * p->part_blocks;
        for (int64_t b = first; b < tsvm_min(first + p->part_blocks, p->blocks); b++) {
            sums.weights = p->weights + b * p->taps * block;
            sums.channel = b * block;
            sums.channels = tsvm_min(block, channels - sums.channel);
            if (t.has_input)
                fill_patch(p, &t, &sums, patch);
            p->kernels->convolve(p->finishing, &sums);
        }
    }
}

/* False where a patch would be too large. */
static bool choose_tiles(plan *p, const tsvm_conv *conv) {
    int64_t pixels = 1;
    for (int d = 0; d < 3; d++) {
        /* A tile is at least as large as a window, so that most of its patch is its own. */
        int64_t side = d == 2 ? TILE_SIDE * (TILE_SIDE / tsvm_min(pixels, TILE_SIDE))
                       : d    ? TILE_SIDE
                              : 1;
        int64_t most =
            tsvm_ceil_div(tsvm_max(side, reach_of(conv, d, 1)), conv->geometry.stride[d]);
        p->tiles[d] = tsvm_ceil_div(conv->out.size[2 + d], most);
        p->tile[d] = tsvm_ceil_div(conv->out.size[2 + d], p->tiles[d]);
        p->patch[d] = reach_of(conv, d, p->tile[d]);
        if (p->patch[d] > MOST_PATCH_PIXELS / pixels)
            return false;
        pixels *= p->patch[d];
    }
    p->patch_bytes = pixels * p->kernels->block * sizeof(float);
    p->list_length = tsvm_round_up(p->tile[0] * p->tile[1] * p->tile[2], TSVM_DEPTHWISE_PIXELS);
    p->scratch_each = tsvm_round_up(
        (int64_t)(p->patch_bytes + p->list_length * (sizeof(int64_t) + sizeof(int32_t))),
        TSVM_CACHE_LINE);
    return true;
}

static void widen_weights(const plan *p, const tsvm_quantised_conv *job) {
    const int64_t *size = job->conv.weight.size, *stride = job->conv.weight.stride;
    const int64_t *dilation = job->conv.geometry.dilation;
    int64_t block = p->kernels->block;
    memset(p->weights + (p->blocks - 1) * p->taps * block, 0, p->taps * block * sizeof(float));
    for (int64_t tap = 0; tap < p->taps; tap++) {
        int64_t z = tap / size[4] / size[3], y = tap / size[4] % size[3], x = tap % size[4];
        p->tap_offsets[tap] = patch_offset(p, z * dilation[0], y * dilation[1], x * dilation[2]);
        const int8_t *from =
            (const int8_t *)job->conv.weight.data + z * stride[2] + y * stride[3] + x * stride[4];
        for (int64_t c = 0; c < size[0]; c++)
            p->weights[(c & -block) * p->taps + tap * block + (c & (block - 1))] =
                (float)(from[c * stride[0]] - tsvm_weight_zero(job, c));
    }
}

tsvm_status *tsvm_integer_depthwise(tsvm_exec *exec, const tsvm_finishing *finishing, bool *done) {
    const tsvm_conv *conv = &finishing->job->conv;
    plan p = {finishing, TSVM_SIMD_PICK(exec, tsvm_patches),
              .taps = tsvm_ncdhw_area(&conv->weight)};
    *done = choose_tiles(&p, conv);
    if (!*done)
        return NULL;
    int64_t block = p.kernels->block, channels = conv->out.size[TSVM_CHANNEL];
    int64_t tiles = conv->out.size[TSVM_BATCH] * p.tiles[0] * p.tiles[1] * p.tiles[2];
    int64_t parts =
        exec->thread_count > 1 ? tsvm_ceil_div(4 * (int64_t)exec->thread_count, tiles) : 1;
    p.blocks = tsvm_ceil_div(channels, block);
    p.part_blocks = tsvm_round_up(tsvm_ceil_div(p.blocks, parts), TSVM_CACHE_LINE / block);
    p.parts = tsvm_ceil_div(p.blocks, p.part_blocks);
    TSVM_TRY(tsvm_scratch(exec, p.blocks * block, p.taps * sizeof(float), &p.weights));
    TSVM_TRY(tsvm_scratch(exec, p.taps, sizeof *p.tap_offsets, &p.tap_offsets));
    TSVM_TRY(tsvm_scratch(exec, exec->thread_count, p.scratch_each, &p.scratch));
    widen_weights(&p, finishing->job);
    double work = (double)p.list_length * (double)(p.part_blocks * block * (p.taps + 8));
    return tsvm_dense_for(exec, tiles * p.parts, work, 1, convolve_tiles, &p);
}
