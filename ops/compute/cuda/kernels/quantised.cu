/* Arithmetic on levels. */
#include "ops/compute/cuda/kernels/quantised.h"

#include "ops/compute/cuda/kernels/ncdhw.cuh"
#include "ops/compute/portable/activation.h"
#include "ops/compute/portable/quantised.h"

KERNEL(level_map, tsvm_level_map) {
    FOR_THREAD(step, tsvm_loop_length(&job.loop))
        tsvm_map_level(&job, step);
}

KERNEL(find_ranges, tsvm_dynamic_plan) {
    float below = 0, above = 0;
    FOR_THREAD(index, job.count) {
        below = fmaxf(below, -job.values[index]);
        above = fmaxf(above, job.values[index]);
    }
    below = over_block(below, larger());
    above = over_block(above, larger());
    if (threadIdx.x == 0)
        job.ranges[2 * blockIdx.x] = below, job.ranges[2 * blockIdx.x + 1] = above;
}

KERNEL(quantise_dynamic, tsvm_dynamic_plan) {
    float below = 0, above = 0;
    FOR_MEMBER(block, job.range_count) {
        below = fmaxf(below, job.ranges[2 * block]);
        above = fmaxf(above, job.ranges[2 * block + 1]);
    }
    below = over_block(below, larger());
    above = over_block(above, larger());
    tsvm_levels levels = tsvm_levels_for_range(-below, above, (int32_t)job.top);
    if (thread_in_grid() == 0)
        *job.chosen = levels;
    FOR_THREAD(index, job.count)
        job.out[index] = (uint8_t)tsvm_fused_level_of(job.values[index], &levels);
}

static __device__ __noinline__ void finish(const tsvm_quantised_conv &job, float input_scale,
                                           int64_t channel, int64_t at, int32_t sum) {
    const tsvm_conv &conv = job.conv;
    if (conv.dtypes.out == TSVM_FLOAT32)
        ((float *)conv.out.data)[at] = tsvm_activate(
            tsvm_value_of_sum(&job, input_scale, channel, at, sum), conv.epilogue.activation);
    else
        ((uint8_t *)conv.out.data)[at] =
            (uint8_t)tsvm_level_of_sum(&job, input_scale, channel, at, sum);
}

/* A thread for each element. */
KERNEL(quantised_conv, tsvm_quantised_conv_plan) {
    const tsvm_conv &conv = job.product.conv;
    tsvm_levels input = job.chosen ? *job.chosen : job.product.levels.input;
    FOR_THREAD(index, tsvm_ncdhw_count(&conv.out)) {
        int64_t position[5];
        position_in(conv.out, index, position);
        finish(job.product, input.scale, position[1], tsvm_ncdhw_offset(&conv.out, position),
               tsvm_level_sum(&job.product, input.zero, position));
    }
}

/* A thread sums EACH by EACH outputs, and loads EACH channels of one pixel and of one filter. */
constexpr int TILE = TSVM_LEVEL_TILE, EACH = 4, ACROSS = TILE / EACH, SLICE = 16;
static_assert(ACROSS * ACROSS == TSVM_BLOCK_THREADS && TILE * SLICE == EACH * TSVM_BLOCK_THREADS);

/* Bytes along the channels, as steps from their zero point. NULL stands for padding. */
struct byte_run {
    const uint8_t *data;
    int64_t step;
    uint32_t flip, zero;
};

DEVICE void add_products(byte_run pixel, byte_run filter, int64_t channels,
                         uint32_t (&sums)[EACH][EACH]) {
    __shared__ uint32_t slices[2][SLICE][TILE + 1];
    int line = threadIdx.x / EACH, first = threadIdx.x % EACH * EACH;
    auto load = [&](const byte_run &run, int64_t c) {
        return run.data && c < channels ? (run.data[c * run.step] ^ run.flip) - run.zero : 0;
    };
    for (int64_t c = 0; c < channels; c += SLICE) {
        for (int i = 0; i < EACH; i++) {
            slices[0][first + i][line] = load(pixel, c + first + i);
            slices[1][first + i][line] = load(filter, c + first + i);
        }
        __syncthreads();
#pragma unroll 1
        for (int k = 0, count = (int)tsvm_min(SLICE, channels - c); k < count; k++)
            for (int i = 0; i < EACH; i++)
                for (int j = 0; j < EACH; j++)
                    sums[i][j] += slices[0][k][threadIdx.x / ACROSS + i * ACROSS] *
                                  slices[1][k][threadIdx.x % ACROSS + j * ACROSS];
        __syncthreads();
    }
}

DEVICE void add_taps(const tsvm_conv &conv, const int64_t *position, byte_run image,
                     byte_run filter, uint32_t (&sums)[EACH][EACH]) {
    const int64_t *size = conv.weight.size, *from = conv.input.stride, *of = conv.weight.stride;
    for (int64_t i = 0; i < size[2]; i++)
        for (int64_t j = 0; j < size[3]; j++)
            for (int64_t k = 0; k < size[4]; k++) {
                int64_t z = tsvm_tap_source(&conv, 0, position[2], i);
                int64_t y = tsvm_tap_source(&conv, 1, position[3], j);
                int64_t x = tsvm_tap_source(&conv, 2, position[4], k);
                byte_run pixel = image, tap = filter;
                pixel.data = (z | y | x) < 0 ? nullptr
                                             : image.data + z * from[2] + y * from[3] + x * from[4];
                tap.data += i * of[2] + j * of[3] + k * of[4];
                add_products(pixel, tap, conv.input.size[1] / conv.geometry.groups, sums);
            }
}

/* A block for each tile. Past the edges it repeats the last pixel or filter, and stores nothing. */
KERNEL(tiled_quantised_conv, tsvm_quantised_conv_plan) {
    const tsvm_quantised_conv &product = job.product;
    const tsvm_conv &conv = product.conv;
    const int64_t *of = conv.weight.stride;
    tsvm_levels input = job.chosen ? *job.chosen : product.levels.input;
    int64_t groups = conv.geometry.groups, channels = conv.out.size[1], filters = channels / groups;
    int64_t pixels = tsvm_ncdhw_count(&conv.out) / channels, across = tsvm_ceil_div(filters, TILE);
    uint32_t flip = conv.dtypes.input == TSVM_INT8 ? 0x80 : 0;
    bool transposed = conv.geometry.transposed;
    FOR_BLOCK(tile, tsvm_ceil_div(pixels, TILE) * groups * across) {
        int64_t group = tile / across % groups, first = group * (conv.input.size[1] / groups);
        int64_t pixel = tile / across / groups * TILE, filter = tile % across * TILE;
        int64_t own = tsvm_min(filter + threadIdx.x / EACH, filters - 1), position[5];
        int64_t channel = group * filters + own;
        position_in(conv.out, tsvm_min(pixel + threadIdx.x / EACH, pixels - 1) * channels,
                    position);
        byte_run image = {(const uint8_t *)conv.input.data + position[0] * conv.input.stride[0] +
                              first * conv.input.stride[1],
                          conv.input.stride[1], flip, input.zero + flip};
        byte_run weights = {
            (const uint8_t *)conv.weight.data +
                (transposed ? first * of[0] + own * of[1] : channel * of[0]),
            of[!transposed], 0x80,
            0x80U + (product.weight_zero ? product.weight_zero[channel * product.zero_step] : 0)};
        uint32_t sums[EACH][EACH] = {};
        add_taps(conv, position, image, weights, sums);
#pragma unroll
        for (int i = 0; i < EACH * EACH; i++) {
            int64_t row = pixel + threadIdx.x / ACROSS + i / EACH * ACROSS;
            int64_t column = filter + threadIdx.x % ACROSS + i % EACH * ACROSS;
            if (row < pixels && column < filters)
                finish(product, input.scale, group * filters + column,
                       row * channels + group * filters + column,
                       (int32_t)sums[i / EACH][i % EACH]);
        }
    }
}
