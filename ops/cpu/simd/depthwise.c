/* The kernels of ops/cpu/depthwise.h. */
#include "ops/cpu/depthwise.h"
#include "ops/cpu/vector.h"

enum { PIXELS = TSVM_DEPTHWISE_PIXELS, WIDEST = 7 };

/* Loads each input pixel of a line once, for all the outputs that it reaches. */
VEC_INLINE void add_line(vec sums[PIXELS], const float *const *sources, const float *weights,
                         int64_t channel, int64_t left, int width, int stride) {
    vec taps[WIDEST];
    VEC_UNROLL for (int t = 0; t < width; t++) taps[t] = vec_load(weights + t * VEC_LANES);
    VEC_UNROLL for (int i = 0; i < (PIXELS - 1) * stride + width; i++) {
        vec x = vec_load_up_to(sources[i] + channel, left);
        VEC_UNROLL for (int p = 0; p < PIXELS;
                        p++) if (i - p * stride >= 0 && i - p * stride < width) sums[p] +=
            x * taps[i - p * stride];
    }
}

VEC_INLINE void block(const tsvm_depthwise_run *run, int64_t first, int64_t channel, int64_t left,
                      int width, int stride) {
    vec sums[PIXELS];
    VEC_UNROLL for (int p = 0; p < PIXELS; p++) sums[p] = vec_zero();
    const float *weights = run->weights + channel * run->group_size * run->lines * width;
    for (int64_t passes = run->group_size;;) {
        const float *const *sources = run->sources + first * stride;
        for (int64_t line = run->lines; line--; weights += width * VEC_LANES) {
            add_line(sums, sources, weights, channel, left, width, stride);
            sources += run->line_stride;
        }
        if (--passes == 0)
            break;
        int32_t within = (int32_t)run->group_size - 1;
        ivec next = (vec_lane_numbers() & ~within) | ((vec_lane_numbers() + 1) & within);
        VEC_UNROLL for (int p = 0; p < PIXELS; p++) sums[p] = vec_permute(sums[p], next);
    }
    vec bias = run->bias ? vec_load_up_to(run->bias + channel, left) : vec_zero();
    int64_t out_stride = run->out_stride, place = first * out_stride + channel;
    int64_t pixels = run->pixels - first;
    const float *residual = run->residual;
    float *out = run->out, low = run->low, high = run->high;
    VEC_UNROLL for (int p = 0; p < PIXELS; p++, place += out_stride) {
        if (p == pixels)
            break;
        vec y = sums[p] + bias;
        if (residual)
            y += vec_load_up_to(residual + place, left);
        vec_store_up_to(out + place, vec_clamp(y, low, high), left);
    }
}

VEC_INLINE void run_of(const tsvm_depthwise_run *run, int width, int stride) {
    for (int64_t first = 0; first < run->pixels; first += PIXELS) {
        int64_t channel = 0;
        for (; channel + VEC_LANES <= run->channels; channel += VEC_LANES)
            block(run, first, channel, VEC_LANES, width, stride);
        if (channel < run->channels)
            block(run, first, channel, run->channels & (VEC_LANES - 1), width, stride);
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
