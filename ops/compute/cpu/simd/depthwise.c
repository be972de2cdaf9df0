/* The kernels of ops/compute/cpu/product/depthwise.h. */
#include "ops/compute/cpu/product/depthwise.h"
#include "ops/compute/cpu/simd/tile.h"

enum { PIXELS = TSVM_DEPTHWISE_PIXELS, WIDEST = 7 };
/* With more, three rows of them overflow the cache, or crowd into few of its sets. */
enum { MOST_SLIDING_CHANNELS = 64 };

/* Where a block of pixels lies, for one vector of channels. */
typedef struct {
    const float *const *sources;
    const float *weights; /* moves on to the next vector's */
    int64_t source_offset, out_offset, channel, pixels;
} cursor;

/* Loads each input pixel of a line once, for all the outputs that it reaches. A round adds one
 * term to each output, so that few wait for the one before. */
VEC_INLINE void add_line(vec acc[PIXELS], const float *const *sources, cursor *at, int64_t left,
                         int width, int stride) {
    vec taps[WIDEST];
    VEC_FOR (int t = 0; t < width; t++, at->weights += VEC_LANES)
        taps[t] = vec_load(at->weights);
    VEC_FOR (int round = 0; round < width; round++)
        VEC_FOR (int i = round; i < (PIXELS - 1) * stride + width; i += width) {
            vec x = vec_load_up_to(sources[i] + at->source_offset, left);
            if (width == WIDEST) /* whose block overflows the first-level cache */
                __builtin_prefetch(sources[i] + at->source_offset +
                                   TSVM_CACHE_LINE / sizeof(float));
            VEC_FOR (int p = 0; p < PIXELS; p++)
                if (i - p * stride >= 0 && i - p * stride < width)
                    acc[p] += x * taps[i - p * stride];
            DONE_WITH(x);
        }
    VEC_FOR (int t = 0; t < width; t++)
        DONE_WITH(taps[t]);
}

VEC_INLINE void finish_block(const tsvm_depthwise_run *run, const vec acc[PIXELS], const cursor *at,
                             int64_t left, int64_t pixels, const float *residual) {
    int64_t stride = run->out_stride, out_offset = at->out_offset;
    float *out = run->out, low = run->low, high = run->high;
    VEC_FOR (int p = 0; p < PIXELS; p++, out_offset += stride) {
        if (p == pixels)
            break;
        vec sum = residual ? acc[p] + vec_load_up_to(residual + out_offset, left) : acc[p];
        vec_store_up_to(out + out_offset, vec_clamp(sum, low, high), left);
    }
}

/* Computes a block, and moves on to its next channels. */
VEC_INLINE void block(const tsvm_depthwise_run *run, cursor *at, int64_t left, int width,
                      int stride) {
    KEEP_IN_REGISTER(run);
    int32_t within = width > TSVM_WIDEST_GROUPED ? 0 : (int32_t)run->group_size - 1;
    ivec next = (vec_lane_numbers() & ~within) | ((vec_lane_numbers() + 1) & within);
    vec acc[PIXELS], bias = run->bias ? vec_load_up_to(run->bias + at->channel, left) : vec_zero();
    if (within)
        bias = vec_permute(bias, next);
    VEC_FOR (int p = 0; p < PIXELS; p++)
        acc[p] = bias;
    for (int32_t pass = 0;; pass++) {
        const float *const *sources = at->sources + run->empty_before * run->line_stride;
        int64_t lines = run->lines - run->empty_before - run->empty_after;
        at->weights += run->empty_before * width * VEC_LANES;
        for (; lines > 0; lines--, sources += run->line_stride)
            add_line(acc, sources, at, left, width, stride);
        at->weights += run->empty_after * width * VEC_LANES;
        if (pass == within)
            break;
        VEC_FOR (int p = 0; p < PIXELS; p++)
            acc[p] = vec_permute(acc[p], next);
    }
    if (left == VEC_LANES && at->pixels >= PIXELS && !run->residual)
        finish_block(run, acc, at, VEC_LANES, PIXELS, NULL);
    else
        finish_block(run, acc, at, left, at->pixels, run->residual);
    at->source_offset += VEC_LANES;
    at->out_offset += VEC_LANES;
    at->channel += VEC_LANES;
}

/* A column of a 3x3 kernel, times three rows of the input. */
VEC_INLINE vec column_sum(const vec x[3], vec taps[3][3], int column) {
    return x[0] * taps[0][column] + x[1] * taps[1][column] + x[2] * taps[2][column];
}

VEC_INLINE void load_column(vec x[3], const float *const *sources, int64_t line_stride,
                            int64_t offset) {
    VEC_FOR (int y = 0; y < 3; y++)
        x[y] = vec_load(sources[y * line_stride] + offset);
}

/* A 3x3 kernel of one channel fits in the registers, and slides along each row. A column of the
 * input is loaded once, and adds to all the outputs that are under way. */
VEC_INLINE void slide(const tsvm_depthwise_run *run, int64_t channel, int stride) {
    vec taps[3][3], x[3], bias = run->bias ? vec_load(run->bias + channel) : vec_zero();
    VEC_FOR (int t = 0; t < 9; t++)
        taps[t / 3][t % 3] = vec_load(run->weights + channel * 9 + t * VEC_LANES);
    int64_t line_stride = run->line_stride, out_stride = run->out_stride;
    const float *const *end = run->sources + run->pixels * stride;
    vec low = vec_splat(run->low), high = vec_splat(run->high);
    for (int64_t row = 0; row < run->rows; row++) {
        const float *const *sources = run->sources;
        int64_t offset = row * run->source_step + channel;
        float *out = run->out + row * run->out_step + channel;
        load_column(x, sources, line_stride, offset);
        vec sum = bias + column_sum(x, taps, 0), next = sum;
        if (stride == 1) {
            load_column(x, sources + 1, line_stride, offset);
            sum += column_sum(x, taps, 1);
            next = bias + column_sum(x, taps, 0);
        }
        for (; sources != end; sources += stride, out += out_stride) {
            if (stride == 2) {
                load_column(x, sources + 1, line_stride, offset);
                sum += column_sum(x, taps, 1);
            }
            load_column(x, sources + 2, line_stride, offset);
            /* The processor does not foresee writes to a few channels of each pixel. */
            __builtin_prefetch(out + TSVM_CACHE_LINE / sizeof(float));
            vec_store(out, vec_min(high, vec_max(low, sum + column_sum(x, taps, 2))));
            sum = stride == 1 ? next + column_sum(x, taps, 1) : bias + column_sum(x, taps, 0);
            next = bias + column_sum(x, taps, 0);
        }
    }
}

VEC_INLINE void run_of(const tsvm_depthwise_run *run, int width, int stride) {
    if (width == 3 && run->lines == 3 && run->group_size == 1 && !run->residual &&
        run->channels % VEC_LANES == 0 && run->channels <= MOST_SLIDING_CHANNELS) {
        for (int64_t channel = 0; channel < run->channels; channel += VEC_LANES)
            slide(run, channel, stride);
        return;
    }
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t first = 0; first < run->pixels; first += PIXELS) {
            cursor at = {.sources = run->sources + first * stride,
                         .weights = run->weights,
                         .source_offset = row * run->source_step,
                         .out_offset = row * run->out_step + first * run->out_stride,
                         .pixels = run->pixels - first};
            /* The processor does not foresee writes to a few channels of each pixel. */
            VEC_FOR (int p = 2 * PIXELS; p < 3 * PIXELS; p++)
                __builtin_prefetch(run->out + at.out_offset + p * run->out_stride);
            while (at.channel + VEC_LANES <= run->channels)
                block(run, &at, VEC_LANES, width, stride);
            if (at.channel < run->channels)
                block(run, &at, run->channels & (VEC_LANES - 1), width, stride);
        }
}

#define EACH_SHAPE(f) f(3, 1) f(3, 2) f(5, 1) f(5, 2) f(7, 1) f(1, 1)
#define DEFINE_RUN(width, stride)                                                                  \
    static void run_##width##_##stride(const tsvm_depthwise_run *run) {                            \
        run_of(run, width, stride);                                                                \
    }
#define LIST_RUN(width, stride) {width, stride, run_##width##_##stride},

EACH_SHAPE(DEFINE_RUN)
const tsvm_depthwise_kernels TSVM_SIMD(tsvm_depthwise) = {{EACH_SHAPE(LIST_RUN)}};
