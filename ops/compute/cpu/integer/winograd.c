/* Chooses and drives Winograd for quantised 3x3 convolutions. */
#include "ops/compute/cpu/integer/winograd.h"

#include "ops/compute/cpu/integer/conv.h"

/* Tuned with ResNet-18 on Zen 3. */
enum { FEWEST_TILES = 16, MOST_TILES = 56, MOST_INPUT_BYTES = 512 << 10 };

typedef struct {
    const tsvm_finishing *finishing;
    const tsvm_integer_winograd_kernels *kernels;
    const tsvm_integer_panels *panels;
    int32_t *start;
    uint8_t *padding; /* a pixel of it */
    int64_t across, down, tiles, block_tiles, part_panels, parts;
    tsvm_tile_block first_worker; /* the others' memory follows */
    size_t scratch_each;
} plan;

typedef struct {
    int64_t image, y, x;
} corner;

static corner corner_of(const plan *p, int64_t tile) {
    return (corner){tile / p->across / p->down, tile / p->across % p->down * TSVM_TILE_OUTPUTS,
                    tile % p->across * TSVM_TILE_OUTPUTS};
}

static void transform_input(const plan *p, const tsvm_tile_block *block, int64_t tile, corner at) {
    const tsvm_conv *conv = &p->finishing->job->conv;
    const int64_t *size = conv->input.size, *stride = conv->input.stride;
    const uint8_t *pixels[TSVM_TILE_POINTS];
    for (int64_t i = 0; i < TSVM_TILE_INPUTS; i++)
        for (int64_t j = 0; j < TSVM_TILE_INPUTS; j++) {
            int64_t y = at.y + i - conv->geometry.padding[1],
                    x = at.x + j - conv->geometry.padding[2];
            pixels[i * TSVM_TILE_INPUTS + j] =
                y < 0 || y >= size[TSVM_HEIGHT] || x < 0 || x >= size[TSVM_WIDTH]
                    ? p->padding
                    : (const uint8_t *)conv->input.data + at.image * stride[TSVM_BATCH] +
                          y * stride[TSVM_HEIGHT] + x * stride[TSVM_WIDTH];
        }
    p->kernels->transform_input(block, tile, pixels, conv->dtypes.input == TSVM_INT8);
}

/* An item is a part of the panels, for one block of tiles. */
static void convolve_blocks(const void *job, int64_t begin, int64_t end, int worker) {
    const plan *p = job;
    const tsvm_integer_panels *panels = p->panels;
    const int64_t *size = p->finishing->job->conv.out.size;
    int64_t offset = worker * (int64_t)p->scratch_each;
    tsvm_tile_block block = p->first_worker;
    block.inputs = tsvm_offset_by(block.inputs, offset);
    block.products = tsvm_offset_by(block.products, offset);
    block.weights = tsvm_offset_by(block.weights, offset);
    tsvm_tile_output outs[MOST_TILES];
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item / p->parts * p->block_tiles, panel = item % p->parts * p->part_panels;
        block.tiles = tsvm_min(p->block_tiles, p->tiles - first);
        for (int64_t tile = 0; tile < block.tiles; tile++) {
            corner at = corner_of(p, first + tile);
            transform_input(p, &block, tile, at);
            outs[tile] =
                (tsvm_tile_output){(at.image * size[TSVM_HEIGHT] + at.y) * size[TSVM_WIDTH] + at.x,
                                   tsvm_min(TSVM_TILE_OUTPUTS, size[TSVM_HEIGHT] - at.y),
                                   tsvm_min(TSVM_TILE_OUTPUTS, size[TSVM_WIDTH] - at.x)};
        }
        for (int64_t last = tsvm_min(panel + p->part_panels, panels->panels); panel < last;
             panel++) {
            int64_t channel = panel * panels->width;
            p->kernels->multiply(&block, panels->data + channel * panels->padded_depth);
            for (int64_t tile = 0; tile < block.tiles; tile++) {
                outs[tile].channel = channel;
                outs[tile].channels = tsvm_min(panels->width, panels->columns - channel);
                outs[tile].start = p->start + channel;
                p->kernels->finish(&block, tile, p->finishing, &outs[tile]);
            }
        }
    }
}

static bool applies(const plan *p) {
    const tsvm_quantised_conv *job = p->finishing->job;
    const tsvm_conv *conv = &job->conv;
    const int64_t *taps = conv->weight.size;
    bool suits = p->kernels && !job->weight_zero && conv->geometry.groups == 1 && taps[1] > 0 &&
                 taps[1] % p->kernels->channel_unit == 0 && taps[TSVM_DEPTH] == 1 &&
                 conv->input.size[TSVM_DEPTH] == 1 && conv->geometry.padding[0] == 0;
    for (int d = 1; d < 3; d++)
        suits &=
            taps[2 + d] == 3 && conv->geometry.stride[d] == 1 && conv->geometry.dilation[d] == 1;
    return suits && p->panels->strictest->has_short_sums;
}

/* In cycles for a vector of weights, as measured with ResNet-18 on Zen 3. */
static bool pays(const plan *p) {
    const tsvm_ncdhw *out = &p->finishing->job->conv.out;
    double each = 23 + 60.0 * (double)p->parts / (double)p->panels->columns +
                  140.0 / (double)p->first_worker.channels;
    return (double)p->tiles * each + 50 * (double)tsvm_ceil_div(p->tiles, p->block_tiles) <
           3.6 * (double)tsvm_ncdhw_pixels(out);
}

static void choose_blocks(plan *p, int threads) {
    const tsvm_conv *conv = &p->finishing->job->conv;
    int64_t channels = p->first_worker.channels = conv->input.size[TSVM_CHANNEL];
    p->across = tsvm_ceil_div(conv->out.size[TSVM_WIDTH], TSVM_TILE_OUTPUTS);
    p->down = tsvm_ceil_div(conv->out.size[TSVM_HEIGHT], TSVM_TILE_OUTPUTS);
    p->tiles = conv->out.size[TSVM_BATCH] * p->down * p->across;
    int64_t fitting = MOST_INPUT_BYTES / (TSVM_TILE_POINTS * channels * (int64_t)sizeof(int16_t));
    p->block_tiles =
        tsvm_even_part(p->tiles, tsvm_max(tsvm_min(fitting, MOST_TILES), FEWEST_TILES), 4);
    int64_t blocks = tsvm_ceil_div(p->tiles, p->block_tiles);
    int64_t parts = blocks % threads == 0 ? 1 : tsvm_ceil_div(2 * (int64_t)threads, blocks);
    p->part_panels =
        tsvm_round_up(tsvm_ceil_div(p->panels->panels, parts), TSVM_CACHE_LINE / p->panels->width);
    p->parts = tsvm_ceil_div(p->panels->panels, p->part_panels);
}

tsvm_status *tsvm_integer_winograd(tsvm_exec *exec, const tsvm_finishing *finishing,
                                   const tsvm_integer_panels *panels, bool *done) {
    const tsvm_quantised_conv *job = finishing->job;
    plan p = {finishing, tsvm_integer_kernels_for(exec->settings->isa)->winograd, panels};
    *done = exec->settings->winograd && applies(&p);
    if (*done)
        choose_blocks(&p, exec->thread_count);
    if (!(*done = *done && pays(&p)))
        return NULL;
    tsvm_tile_block *block = &p.first_worker;
    int64_t columns = panels->panels * panels->width;
    TSVM_TRY(tsvm_scratch(exec, columns, sizeof *p.start, &p.start));
    int32_t zero = job->levels.input.zero + (job->conv.dtypes.input == TSVM_INT8 ? 128 : 0);
    TSVM_SIMD_PICK(exec, tsvm_level_rows)->start_sums(p.start, panels->column_sums, -zero, columns);
    TSVM_TRY(tsvm_scratch(exec, block->channels, 1, &p.padding));
    memset(p.padding, job->levels.input.zero & 0xFF, block->channels);

    /* One more line keeps the points in different sets of the cache. */
    block->point_stride = tsvm_round_up(p.block_tiles * block->channels, 32) + 32;
    int64_t inputs = TSVM_TILE_POINTS * block->point_stride;
    int64_t weights = (int64_t)TSVM_TILE_INPUTS * TSVM_POINT_DEPTH * panels->width;
    int64_t products = p.block_tiles * TSVM_TILE_POINTS * panels->width;
    p.scratch_each = (inputs + weights) * sizeof(int16_t) + products * sizeof(int32_t);
    TSVM_TRY(tsvm_scratch(exec, exec->thread_count, p.scratch_each, &block->inputs));
    block->weights = block->inputs + inputs;
    block->products = (int32_t *)(block->weights + weights);
    double work = (double)(products * p.part_panels) * (double)block->channels / 2;
    return tsvm_dense_for(exec, tsvm_ceil_div(p.tiles, p.block_tiles) * p.parts, work, 1,
                          convolve_blocks, &p);
}
