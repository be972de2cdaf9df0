/* The transforms of ops/compute/cpu/product/winograd.h. */
#include "ops/compute/cpu/product/winograd.h"
#include "ops/compute/cpu/simd/tile.h"

enum { TAPS = TSVM_TILE_TAPS, OUTPUTS = TSVM_TILE_OUTPUTS, POINTS = TSVM_TILE_POINTS };
enum { AT_MINUS_A = 1, AT_ZERO = 2, AT_PLUS_B = 3, AT_INFINITY = 5 };

/* Fractions of a tile's scale, which is the mean magnitude of its points. Rounding errors reach
 * about 2e-6 of it. An output is sound if the terms of its window add up to ENOUGH in
 * magnitude. That sum is at least the output's own magnitude, so it is checked only for small
 * outputs: one that is TINY, or a pixel that is SMALL in all of a vector's channels. Chance makes
 * one output in some hundreds tiny. */
#define ENOUGH 0x1p-3f
#define SMALL 0x1p-4f
#define TINY 0x1p-10f
/* Channels can cancel in the points, so the scale is at least this part of the largest term. */
#define LEAST_SCALE 0x1p-4f
/* Above this a transform may have overflowed. */
#define GREATEST_SCALE 0x1p120f

/* The points are at plus and minus these. That their product is 1 saves some multiplications. */
#define A (2.0 / 3)
#define B (3.0 / 2)

VEC_INLINE void inputs_to_points(vec d[POINTS], int64_t outputs) {
    const float a = A, b = B, aa = A * A, bb = B * B, both = A * A + B * B;
    /* Inputs that reach no output are free. These values make the last points' products 0. */
    if (outputs < 3) {
        if (outputs < 2)
            d[3] = d[1] * aa;
        d[4] = d[2] * aa + (d[3] - d[1] * aa) * b;
    }
    vec even_a = d[4] - d[2] * bb, odd_a = d[3] - d[1] * bb;
    vec even_b = d[4] - d[2] * aa, odd_b = d[3] - d[1] * aa;
    d[AT_ZERO] = d[0] + d[4] - d[2] * both;
    d[AT_INFINITY] = d[1] + d[5] - d[3] * both;
    d[0] = even_a + odd_a * a;
    d[1] = even_a - odd_a * a;
    d[3] = even_b + odd_b * b;
    d[4] = even_b - odd_b * b;
}

/* Reads only the points that so many outputs need. */
VEC_INLINE void points_to_outputs(const vec *m, int64_t stride, int64_t outputs, vec y[OUTPUTS]) {
    const double over_a = 1 / (2 * A * A * (A * A - B * B));
    const double over_b = 1 / (2 * B * B * (B * B - A * A));
    vec plus_b = outputs > 1 ? m[3 * stride] : vec_zero();
    vec minus_b = outputs > 2 ? m[4 * stride] : vec_zero();
    vec last = outputs > 3 ? m[AT_INFINITY * stride] : vec_zero();
    vec even_a = m[0] + m[stride], odd_a = m[0] - m[stride];
    vec even_b = plus_b + minus_b, odd_b = plus_b - minus_b;
    y[0] = m[AT_ZERO * stride] + even_a * (float)over_a + even_b * (float)over_b;
    y[1] = odd_a * (float)(A * over_a) + odd_b * (float)(B * over_b);
    y[2] = even_a * (float)(A * A * over_a) + even_b * (float)(B * B * over_b);
    y[3] = last + odd_a * (float)(A * A * A * over_a) + odd_b * (float)(B * B * B * over_b);
}

/* Five of the points cover all inputs but the corners, which reach only their own outputs. */
VEC_INLINE bool covers_inputs(int y, int x) {
    int other = y == AT_PLUS_B ? x : x == AT_PLUS_B ? y : -1;
    return other == AT_ZERO || other == AT_PLUS_B || other == AT_INFINITY;
}

VEC_INLINE vec input_vector(const tsvm_tile_input *tile, int rows, int64_t channel, int64_t left,
                            int64_t out_rows, int64_t out_columns) {
    vec half[POINTS][POINTS], line[POINTS];
    VEC_FOR (int x = 0; x < POINTS; x++) {
        VEC_FOR (int y = 0; y < rows; y++)
            line[y] = vec_load_up_to(tile->pixels[y][x] + channel, left);
        if (rows > 1)
            inputs_to_points(line, out_rows);
        VEC_FOR (int y = 0; y < rows; y++)
            half[y][x] = line[y];
    }
    if (channel % (TSVM_CACHE_LINE / sizeof(float)) == 0)
        VEC_FOR (int y = 0; y < rows; y++)
            VEC_FOR (int x = POINTS - OUTPUTS; x < POINTS; x++)
                __builtin_prefetch(tile->pixels[y][x] + channel + tile->next_pixels, 0, 2);
    uint64_t k = (uint64_t)(tile->first_channel + channel);
    float *to = tile->points + k / TSVM_SLAB * tile->slab_stride + k % TSVM_SLAB;
    int64_t stride = tile->point_stride;
    vec largest = vec_zero();
    VEC_FOR (int y = 0; y < rows; y++) {
        inputs_to_points(half[y], out_columns);
        VEC_FOR (int x = 0; x < POINTS; x++, to += stride) {
            vec_store(to, half[y][x]);
            if (covers_inputs(rows > 1 ? y : AT_PLUS_B, x))
                largest = vec_max(vec_abs(half[y][x]), largest);
        }
    }
    return largest;
}

VEC_INLINE float input(const tsvm_tile_input *tile, int rows) {
    int64_t c = 0, channels = tile->channels;
    const int64_t *outputs = tile->outputs;
    vec largest = vec_zero();
    if (outputs[1] > 2 && (rows == 1 || outputs[0] > 2))
        for (; c + VEC_LANES <= channels; c += VEC_LANES)
            largest = vec_max(input_vector(tile, rows, c, VEC_LANES, OUTPUTS, OUTPUTS), largest);
    for (; c < channels; c += VEC_LANES)
        largest =
            vec_max(input_vector(tile, rows, c, channels - c, outputs[0], outputs[1]), largest);
    return vec_largest(largest);
}

/* The taps are a polynomial's coefficients, and it is evaluated at each point. */
VEC_INLINE void taps_to_points(const vec g[TAPS], vec at[POINTS]) {
    const float a = A, b = B, aa = A * A, bb = B * B;
    vec even_a = g[0] + g[2] * aa, even_b = g[0] + g[2] * bb;
    at[0] = even_a + g[1] * a;
    at[1] = even_a - g[1] * a;
    at[AT_ZERO] = g[0];
    at[3] = even_b + g[1] * b;
    at[4] = even_b - g[1] * b;
    at[AT_INFINITY] = g[2];
}

VEC_INLINE void weights(const tsvm_tile_weights *tile, int rows) {
    int64_t stride = tile->point_stride;
    for (int64_t i = 0, end = tile->count; i < end; i += VEC_LANES) {
        vec half[TAPS][POINTS], g[TAPS], at[POINTS];
        VEC_FOR (int x = 0; x < TAPS; x++) {
            half[x][0] = g[0] = vec_load(tile->taps[0][x] + i);
            if (rows == 1)
                continue;
            g[1] = vec_load(tile->taps[1][x] + i);
            g[2] = vec_load(tile->taps[2][x] + i);
            taps_to_points(g, half[x]);
        }
        float *to = tile->points + i;
        VEC_FOR (int y = 0; y < rows; y++) {
            taps_to_points((vec[]){half[0][y], half[1][y], half[2][y]}, at);
            VEC_FOR (int x = 0; x < POINTS; x++, to += stride) {
                vec_store(to, at[x]);
                KEEP_IN_REGISTER(to);
            }
        }
    }
}

VEC_INLINE void add_product(vec sums[][TILE_VECTORS], int rows, int vectors, const float *a,
                            const float *b) {
    vec row[TILE_VECTORS];
    VEC_FOR (int v = 0; v < vectors; v++)
        row[v] = vec_load(b + v * VEC_LANES);
    VEC_FOR (int r = 0; r < rows; r++) {
        vec x = vec_splat(a[r * TSVM_SLAB]);
        VEC_FOR (int v = 0; v < vectors; v++)
            sums[r][v] += x * row[v];
        DONE_WITH(x);
    }
    VEC_FOR (int v = 0; v < vectors; v++)
        DONE_WITH(row[v]);
}

VEC_INLINE void multiply_tile(const tsvm_tile_products *job, int64_t first, int rows, int vectors) {
    int64_t width = vectors == TILE_VECTORS ? TILE_VECTORS * VEC_LANES : job->width;
    float *out = job->sums + first * width;
    vec sums[TILE_ROWS][TILE_VECTORS];
    VEC_FOR (int r = 0; r < rows; r++)
        VEC_FOR (int v = 0; v < vectors; v++)
            sums[r][v] = vec_zero();
    const float *slab = job->inputs + first * TSVM_SLAB, *b = job->weights;
    const char *ahead = job->ahead + first * job->ahead_step * job->depth / 4;
    int64_t next = job->next_inputs, ahead_step = job->ahead_step * rows,
            slab_stride = job->slab_stride;
    for (int64_t left = job->depth; left > 0; left -= TSVM_SLAB, slab += slab_stride) {
        VEC_FOR (int r = 0; r < rows; r++)
            __builtin_prefetch(slab + next + r * TSVM_SLAB, 0, 2);
        const float *a = slab, *end = slab + tsvm_min(left, TSVM_SLAB);
        do {
            __builtin_prefetch(ahead, 0, 2);
            ahead += ahead_step;
            VEC_FOR (int k = 0; k < 4; k++, b += width)
                add_product(sums, rows, vectors, a + k, b);
            a += 4;
            KEEP_IN_REGISTER(a);
        } while (a != end);
    }
    if (job->adds)
        VEC_FOR (int r = 0; r < rows; r++)
            VEC_FOR (int v = 0; v < vectors; v++)
                sums[r][v] += vec_load(out + r * width + v * VEC_LANES);
    VEC_FOR (int r = 0; r < rows; r++)
        VEC_FOR (int v = 0; v < vectors; v++)
            vec_store(out + r * width + v * VEC_LANES, sums[r][v]);
}

static void multiply(const tsvm_tile_products *job) {
    for (int64_t first = 0, rows; first < job->tiles; first += rows) {
        rows = tsvm_strip_height(job->tiles - first, TILE_ROWS);
        VEC_FOR (int v = TILE_VECTORS; v > 0; v--)
            VEC_FOR (int r = TILE_ROWS; r > 0; r--)
                if (v == job->vectors && r == rows)
                    multiply_tile(job, first, r, v);
    }
}

/* Whether a point counts towards the scale, along an axis with so many outputs. Every input and
 * every tap has a part in one that does. */
VEC_INLINE bool is_sampled(int point, int64_t outputs) {
    return point >= AT_MINUS_A && point != AT_PLUS_B + 1 && point < outputs + TAPS - 1;
}

/* NaN or infinite where an input or a weight is. */
VEC_INLINE vec scale_of(const tsvm_tile_output *tile, int rows, int64_t channel, int64_t out_rows,
                        int64_t out_columns) {
    static const float shares[] = {0, 1.0f / 2, 1.0f / 3, 1.0f / 3, 1.0f / 4};
    vec total = vec_zero();
    VEC_FOR (int y = 0; y < rows; y++) {
        if (rows > 1 && !is_sampled(y, out_rows))
            continue;
        const float *line = tile->points + channel + y * POINTS * tile->point_stride;
        vec sum = vec_abs(vec_load(line + AT_MINUS_A * tile->point_stride));
        VEC_FOR (int x = AT_ZERO; x < POINTS; x++)
            if (is_sampled(x, out_columns))
                sum += vec_abs(vec_load(line + x * tile->point_stride));
        total += sum;
    }
    vec least = vec_load(tile->largest_weights + channel) * (tile->largest_input * LEAST_SCALE);
    return vec_max(least, total * (shares[out_columns] * (rows > 1 ? shares[out_rows] : 1)));
}

static bool are_sound(const tsvm_tile_output *tile, int64_t channel, const vec *scale,
                      const vec *sums) {
    if (vec_any(~(*scale < GREATEST_SCALE)))
        return false;
    if (!vec_any(*scale > 0))
        return true;
    vec tiny = *scale * TINY, small = *scale * SMALL, enough = *scale * ENOUGH;
    uint32_t doubtful = 0;
    VEC_FOR (int i = 0; i < OUTPUTS * OUTPUTS; i++) {
        if (i == tile->outputs[0] * OUTPUTS)
            break;
        vec size = vec_abs(sums[i]);
        doubtful |= ((uint32_t)vec_any(size < tiny) | (uint32_t)!vec_any(size > small)) << i;
    }
    for (doubtful &= ((1U << tile->outputs[1]) - 1) * 0x1111; doubtful; doubtful &= doubtful - 1) {
        int i = __builtin_ctz(doubtful);
        vec least = enough;
        if (vec_any(vec_abs(sums[i]) > small))
            least = vec_select(vec_abs(sums[i]) < tiny, enough, vec_zero());
        if (!TSVM_SIMD(tsvm_window)
                 .reach(&tile->windows, channel, i / OUTPUTS, i % OUTPUTS, (const float *)&least))
            return false;
    }
    return true;
}

VEC_INLINE void output_vector(const tsvm_tile_output *tile, int rows, int64_t channel, int64_t left,
                              int64_t out_rows, int64_t out_columns) {
    const vec *points = (const vec *)(tile->points + channel);
    int64_t stride = tile->point_stride / VEC_LANES;
    vec scale = scale_of(tile, rows, channel, out_rows, out_columns);
    vec half[POINTS][OUTPUTS], sums[OUTPUTS * OUTPUTS];
    VEC_FOR (int y = 0; y < rows; y++)
        points_to_outputs(points + y * POINTS * stride, stride, out_columns, half[y]);
    vec smallest = vec_splat(INFINITY), small = scale * SMALL;
    bool has_small_pixel = false;
    VEC_FOR (int x = 0; x < OUTPUTS; x++) {
        vec line[OUTPUTS] = {half[0][x]};
        if (rows > 1 && x < out_columns)
            points_to_outputs(&half[0][x], OUTPUTS, out_rows, line);
        VEC_FOR (int y = 0; y < OUTPUTS; y++) {
            if (y == rows)
                break;
            sums[y * OUTPUTS + x] = line[y];
            if (x >= out_columns || y >= out_rows)
                continue;
            smallest = vec_min(vec_abs(line[y]), smallest);
            has_small_pixel |= !vec_any(vec_abs(line[y]) > small);
        }
    }
    if ((has_small_pixel || vec_any((smallest < scale * TINY) | ~(scale < GREATEST_SCALE))) &&
        !are_sound(tile, channel, &scale, sums))
        TSVM_SIMD(tsvm_window)
            .convolve(&tile->windows, channel, (int)tile->outputs[0], (float *)sums);

    vec bias = tile->bias ? vec_load_up_to(tile->bias + channel, left) : vec_zero();
    const float *residual = tile->residual;
    float *out = tile->out, low = tile->low, high = tile->high;
    int64_t row_stride = tile->out_stride[0], column_stride = tile->out_stride[1];
    VEC_FOR (int x = 0; x < OUTPUTS; x++) {
        if (x == out_columns)
            break;
        VEC_FOR (int y = 0; y < OUTPUTS; y++) {
            if (y == out_rows || y == rows)
                break;
            int64_t at = y * row_stride + x * column_stride + channel;
            vec sum = sums[y * OUTPUTS + x] + bias;
            if (residual)
                sum += vec_load_up_to(residual + at, left);
            vec_store_up_to(out + at, vec_clamp(sum, low, high), left);
        }
    }
}

VEC_INLINE void output(const tsvm_tile_output *tile, int rows) {
    int64_t c = 0, channels = tile->channels;
    for (int64_t line = 0; line < channels; line += TSVM_CACHE_LINE / sizeof(float))
        VEC_FOR (int i = 0; i < OUTPUTS * OUTPUTS; i++)
            if (i / OUTPUTS < rows)
                __builtin_prefetch(tile->out + tile->next_out + i / OUTPUTS * tile->out_stride[0] +
                                   i % OUTPUTS * tile->out_stride[1] + line);
    if (tile->outputs[1] == OUTPUTS && (rows == 1 || tile->outputs[0] == OUTPUTS))
        for (; c + VEC_LANES <= channels; c += VEC_LANES)
            output_vector(tile, rows, c, VEC_LANES, OUTPUTS, OUTPUTS);
    for (; c < channels; c += VEC_LANES)
        output_vector(tile, rows, c, channels - c, tile->outputs[0], tile->outputs[1]);
}

static float square_input(const tsvm_tile_input *tile) {
    return input(tile, POINTS);
}
static float flat_input(const tsvm_tile_input *tile) {
    return input(tile, 1);
}
static void square_weights(const tsvm_tile_weights *tile) {
    weights(tile, POINTS);
}
static void flat_weights(const tsvm_tile_weights *tile) {
    weights(tile, 1);
}
static void square_output(const tsvm_tile_output *tile) {
    output(tile, POINTS);
}
static void flat_output(const tsvm_tile_output *tile) {
    output(tile, 1);
}

const tsvm_winograd_kernels TSVM_SIMD(tsvm_winograd) = {
    {square_input, square_weights, square_output},
    {flat_input, flat_weights, flat_output},
    multiply,
};
