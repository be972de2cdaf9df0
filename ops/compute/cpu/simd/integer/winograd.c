/* The transforms and products of Winograd in whole numbers, at the points 0, 1, -1, 2, -2 and
 * infinity. Channels go by vectors of bytes: first the even ones of each, and then the odd ones. */
#include "ops/compute/cpu/integer/winograd.h"

#include "ops/compute/cpu/simd/integer/epilogue.h"
#include "ops/compute/cpu/simd/integer/multiply.h"

#ifndef TSVM_FOR_NEON

enum { SIDE = TSVM_TILE_INPUTS, WORDS = 2 * VEC_LANES, ROWS = 4 };

VEC_INLINE void transform_levels(const wvec *x, int64_t step, wvec y[SIDE]) {
    wvec a = x[4 * step] - x[2 * step], b = x[3 * step] - x[step];
    wvec even = x[4 * step] - 4 * x[2 * step], odd = x[3 * step] - 4 * x[step];
    y[0] = 4 * (x[0] - x[2 * step]) + a;
    y[1] = even + odd;
    y[2] = even - odd;
    y[3] = a + 2 * b;
    y[4] = a - 2 * b;
    y[5] = x[5 * step] - x[3 * step] - 4 * b;
}

static void transform_input(const tsvm_tile_block *block, int64_t tile,
                            const uint8_t *const *pixels, bool is_signed) {
    int64_t channels = block->channels, point_stride = block->point_stride;
    int16_t *to = block->inputs + tile * channels;
    uint8_t flip = is_signed ? 0x80 : 0;
    for (int64_t c = 0; c < channels; c += VEC_BYTES) {
        wvec rows[2][TSVM_TILE_POINTS];
        for (int64_t i = 0; i < SIDE; i++) {
            wvec x[2][SIDE];
            VEC_FOR (int j = 0; j < SIDE; j++) {
                uwvec pairs = (uwvec)((bvec)vec_load_bits(pixels[i * SIDE + j] + c) ^ flip);
                x[0][j] = (wvec)(pairs & 0xFF);
                x[1][j] = (wvec)(pairs >> 8);
            }
            transform_levels(x[0], 1, rows[0] + i * SIDE);
            transform_levels(x[1], 1, rows[1] + i * SIDE);
        }
        for (int64_t j = 0; j < SIDE; j++)
            VEC_FOR (int64_t half = 0; half < 2; half++) {
                wvec y[SIDE];
                transform_levels(rows[half] + j, SIDE, y);
                VEC_FOR (int64_t i = 0; i < SIDE; i++)
                    vec_store_bits(to + (i * SIDE + j) * point_stride + c + half * WORDS,
                                   (ivec)y[i]);
            }
    }
}

/* What a filter's three taps are multiplied by at each point. */
static const int16_t powers[SIDE][3] = {{1, 0, 0}, {1, 1, 1},  {1, -1, 1},
                                        {1, 2, 4}, {1, -2, 4}, {0, 0, 1}};

VEC_INLINE wvec evaluate(int point, const wvec taps[3]) {
    return taps[0] * powers[point][0] + taps[2] * powers[point][2] + taps[1] * powers[point][1];
}

/* The even or the odd weights, times a small factor. */
VEC_INLINE wvec widen(ivec bytes, int half, int factor) {
#ifdef TSVM_FOR_PORTABLE
    return (half ? vec_odd_weights(bytes) : vec_even_weights(bytes)) * (int16_t)factor;
#else
    return vec_multiply_bytes((ivec)((wvec){0} + (int16_t)(factor << 8 * half)), bytes);
#endif
}

/* One row of points, for `depth` channels from `quads` on. */
VEC_INLINE void transform_weights(int row, const int8_t *quads, int64_t tap_stride, int64_t depth,
                                  int16_t *to) {
    for (int64_t v = 0; v < depth / 2; v++) {
        wvec sums[2][3];
        VEC_FOR (int64_t x = 0; x < 3; x++) {
            sums[0][x] = sums[1][x] = (wvec){0};
            VEC_FOR (int64_t y = 0; y < 3; y++) {
                ivec bytes = vec_load_bits(quads + (3 * y + x) * tap_stride + v * VEC_BYTES);
                int power = powers[row][y];
                VEC_FOR (int half = 0; half < 2; half++)
                    if (power != 0)
                        sums[half][x] +=
                            power < 0 ? -widen(bytes, half, -power) : widen(bytes, half, power);
            }
        }
        /* A panel has two vectors for each quad, and a vector of levels has VEC_LANES quads. */
        int16_t *first = to + (v + v / WORDS * WORDS) * WORDS;
        VEC_FOR (int64_t half = 0; half < 2; half++)
            VEC_FOR (int point = 0; point < SIDE; point++)
                vec_store_bits(first + ((int64_t)point * TSVM_POINT_DEPTH + half * WORDS) * WORDS,
                               (ivec)evaluate(point, sums[half]));
    }
}

static void transform_row(int row, const int8_t *quads, int64_t tap_stride, int64_t depth,
                          int16_t *to) {
    VEC_FOR (int known = 0; known < SIDE; known++)
        if (row == known)
            transform_weights(known, quads, tap_stride, depth, to);
}

VEC_INLINE void multiply_tiles(int rows, const int16_t *a, int64_t a_stride, const int16_t *b,
                               int64_t depth, int32_t *products, bool adds) {
    const int64_t tile_stride = (int64_t)TSVM_TILE_POINTS * BLOCK;
    ivec sums[ROWS][2] = {0};
    VEC_FOR (int64_t r = 0; r < rows; r++)
        VEC_FOR (int64_t v = 0; v < 2; v++)
            if (adds)
                sums[r][v] = vec_load_bits(products + r * tile_stride + v * VEC_LANES);
    for (int64_t k = 0; k < depth; k += 4)
        VEC_FOR (int64_t step = 0; step < 4; step += 2) {
            int64_t at = k + step;
            wvec weights[2];
            VEC_FOR (int64_t v = 0; v < 2; v++)
                weights[v] = (wvec)vec_load_bits(b + (at + v) * WORDS);
            VEC_FOR (int64_t r = 0; r < rows; r++) {
                wvec pair = (wvec)vec_splat_quad(a + r * a_stride + at);
                VEC_FOR (int v = 0; v < 2; v++) {
                    sums[r][v] += vec_multiply_words(pair, weights[v]);
                    IN_REGISTER(sums[r][v]);
                }
            }
        }
    VEC_FOR (int64_t r = 0; r < rows; r++)
        VEC_FOR (int64_t v = 0; v < 2; v++)
            vec_store_bits(products + r * tile_stride + v * VEC_LANES, sums[r][v]);
}

static void multiply(const tsvm_tile_block *given, const int8_t *panel) {
    const tsvm_tile_block block = *given;
    int64_t channels = block.channels, tap_stride = channels * BLOCK;
    uintptr_t ahead = (uintptr_t)panel + 9 * tap_stride;
    for (int row = 0; row < SIDE; row++)
        for (int64_t k = 0; k < channels; k += TSVM_WINOGRAD_DEPTH) {
            int64_t depth = tsvm_min(TSVM_WINOGRAD_DEPTH, channels - k);
            transform_row(row, panel + k * BLOCK, tap_stride, depth, block.weights);
            for (int64_t j = 0; j < SIDE; j++) {
                /* Each point fetches its share of the next panel. */
                for (uintptr_t end = ahead + depth * BLOCK / 4; ahead < end; ahead += 64)
                    __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(*-no-int-to-ptr) */
                int64_t point = (int64_t)row * SIDE + j, tile = 0;
                const int16_t *a = block.inputs + point * block.point_stride + k;
                const int16_t *b = block.weights + j * TSVM_POINT_DEPTH * WORDS;
                int32_t *products = block.products + point * BLOCK;
                for (; tile + ROWS <= block.tiles; tile += ROWS)
                    multiply_tiles(ROWS, a + tile * channels, channels, b, depth,
                                   products + tile * TSVM_TILE_POINTS * BLOCK, k > 0);
                for (; tile < block.tiles; tile++)
                    multiply_tiles(1, a + tile * channels, channels, b, depth,
                                   products + tile * TSVM_TILE_POINTS * BLOCK, k > 0);
            }
        }
}

/* Gives 24 times the outputs. */
VEC_INLINE void transform_products(const uvec *m, int64_t step, uvec y[TSVM_TILE_OUTPUTS]) {
    uvec near_sum = (m[step] + m[2 * step]) << 2, near_difference = (m[step] - m[2 * step]) << 2;
    uvec far_sum = m[3 * step] + m[4 * step], far_difference = m[3 * step] - m[4 * step];
    y[0] = 6 * m[0] + far_sum - near_sum;
    y[1] = (far_difference << 1) - near_difference;
    y[2] = (far_sum << 2) - near_sum;
    y[3] = ((far_difference + 3 * m[5 * step]) << 3) - near_difference;
}

VEC_INLINE void finish_tile(epilogue_kind kind, int64_t channels, const tsvm_finishing *finishing,
                            const tsvm_tile_output *out, const vec *sums) {
    const tsvm_ncdhw *image = &finishing->job->conv.out;
    block_epilogue e = start_epilogue(finishing->job);
    turn_to_channel(&e, finishing, out->channel);
    int64_t step = image->size[1], width = image->size[4], rows = out->rows, columns = out->columns;
    int64_t first = out->pixel * step + out->channel;
    for (int64_t y = 0; y < rows; y++)
        for (int64_t x = 0; x < columns; x += 2) {
            int64_t at = first + (y * width + x) * step;
            bool has_second = x + 1 < columns;
            finish_pixels(&e, kind, sums + 2 * (y * TSVM_TILE_OUTPUTS + x),
                          (int64_t[]){at, has_second ? at + step : at}, has_second, channels);
        }
}

static void finish(const tsvm_tile_block *block, int64_t tile, const tsvm_finishing *finishing,
                   const tsvm_tile_output *out) {
    const uint32_t inverse_of_9 = 0x38E38E39;
    const int32_t *products = block->products + tile * TSVM_TILE_POINTS * BLOCK;
    vec sums[TSVM_TILE_OUTPUTS * TSVM_TILE_OUTPUTS * 2];
    for (int64_t v = 0; v < 2; v++) {
        uvec rows[SIDE * TSVM_TILE_OUTPUTS], m[SIDE], y[TSVM_TILE_OUTPUTS];
        for (int64_t i = 0; i < SIDE; i++) {
            VEC_FOR (int64_t j = 0; j < SIDE; j++)
                m[j] = (uvec)vec_load_bits(products + (i * SIDE + j) * BLOCK + v * VEC_LANES);
            transform_products(m, 1, rows + i * TSVM_TILE_OUTPUTS);
        }
        ivec start = vec_load_bits(out->start + v * VEC_LANES);
        for (int64_t x = 0; x < TSVM_TILE_OUTPUTS; x++) {
            transform_products(rows + x, TSVM_TILE_OUTPUTS, y);
            VEC_FOR (int64_t i = 0; i < TSVM_TILE_OUTPUTS; i++)
                sums[2 * (i * TSVM_TILE_OUTPUTS + x) + v] =
                    vec_from_ints(((ivec)(y[i] * inverse_of_9) >> 6) + start);
        }
    }
    epilogue_kind kind = kind_of_epilogue(&finishing->job->conv);
    if (out->channels < BLOCK || kind == TO_FLOATS)
        finish_tile(kind, out->channels, finishing, out, sums);
    else if (kind == TO_LEVELS)
        finish_tile(TO_LEVELS, BLOCK, finishing, out, sums);
    else
        finish_tile(TO_LEVELS_WITH_RESIDUAL, BLOCK, finishing, out, sums);
}

const tsvm_integer_winograd_kernels TSVM_SIMD(tsvm_winograd_words) = {VEC_BYTES, transform_input,
                                                                      multiply, finish};

#endif
