/* Float32 normalisation. Variances take a second pass, which is exact where the mean is large. */
#include "ops/cpu/norm.h"

#include "ops/cpu/vector_rows.h"
#include "ops/kernels/norm.h"

/* Gives the scale of a contiguous row, and its mean. */
VEC_INLINE float measure_row(const tsvm_norm *job, int64_t row, const float *x, int64_t length,
                             float *mean) {
    if (job->kind == TSVM_NORM_GIVEN)
        return tsvm_norm_statistics_f32(job, row, mean);
    double share = 1 / (double)length;
    *mean = job->kind == TSVM_NORM_RMS ? 0 : (float)(row_sum(x, length, 0, false) * share);
    return tsvm_norm_record_f32(job, row, *mean, (float)(row_sum(x, length, *mean, true) * share));
}

VEC_INLINE void scale_layer_part(const float *x, float mean, float scale, const float *weight,
                                 const float *bias, float *out, int64_t at, int64_t left) {
    vec v = (vec_load_up_to(x + at, left) - mean) * scale;
    if (weight)
        v *= vec_load_up_to(weight + at, left);
    if (bias)
        v += vec_load_up_to(bias + at, left);
    vec_store_up_to(out + at, v, left);
}

/* Several rows are measured before any is scaled, so that their roots and divisions overlap. */
static void normalise_layers(const void *context, int64_t begin, int64_t end, int worker) {
    enum { ROWS = 4 };
    const tsvm_norm *job = context;
    int64_t length = job->channels / job->groups;
    const float *input = job->input;
    (void)worker;
    for (int64_t first = begin; first < end; first += ROWS) {
        float means[ROWS], scales[ROWS];
        int64_t count = tsvm_min(ROWS, end - first);
        for (int64_t r = 0; r < count; r++)
            scales[r] =
                measure_row(job, first + r, input + (first + r) * length, length, &means[r]);
        for (int64_t r = 0; r < count; r++) {
            int64_t row = first + r, channel = job->groups == 1 ? 0 : row % job->groups * length;
            const float *weight = job->weight ? (const float *)job->weight + channel : NULL;
            const float *bias = job->bias ? (const float *)job->bias + channel : NULL;
            const float *x = input + row * length, mean = means[r], scale = scales[r];
            float *out = (float *)job->out + row * length;
            int64_t at = 0;
            for (; at + VEC_LANES <= length; at += VEC_LANES)
                scale_layer_part(x, mean, scale, weight, bias, out, at, VEC_LANES);
            if (at < length)
                scale_layer_part(x, mean, scale, weight, bias, out, at, length - at);
        }
    }
}

static void normalise_groups(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_norm *job = context;
    const float *weight = job->weight, *bias = job->bias;
    int64_t width = job->channels / job->groups, length = width * job->inner;
    (void)worker;
    for (int64_t row = begin; row < end; row++) {
        const float *x = (const float *)job->input + row * length;
        float *out = (float *)job->out + row * length;
        float mean, scale = measure_row(job, row, x, length, &mean);
        for (int64_t i = 0, channel = row % job->groups * width; i < width; i++, channel++)
            row_affine(x + i * job->inner, job->inner, mean,
                       weight ? scale * weight[channel] : scale, bias ? bias[channel] : 0,
                       out + i * job->inner);
    }
}

/* Down a column of vectors: the sum of x - centre, or of its squares. */
VEC_INLINE vec column_sum(const float *x, int64_t pixels, int64_t stride, int64_t left, vec centre,
                          bool squared) {
    vec sums[2] = {0};
    for (int64_t i = 0; i < pixels; i += 2) {
        VEC_UNROLL for (int chain = 0; chain < 2; chain++) {
            if (i + chain < pixels) {
                vec v = vec_load_up_to(x + (i + chain) * stride, left) - centre;
                sums[chain] += squared ? v * v : v;
            }
        }
    }
    return sums[0] + sums[1];
}

static void measure_chunks(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_norm_pixels *plan = context;
    int64_t channels = plan->channels;
    (void)worker;
    for (int64_t chunk = begin; chunk < end; chunk++) {
        int64_t first = chunk * TSVM_NORM_CHUNK;
        int64_t pixels = tsvm_min(TSVM_NORM_CHUNK, plan->pixels - first);
        float *moments = plan->moments + 2 * chunk * channels;
        for (int64_t c = 0; c < channels; c += VEC_LANES) {
            const float *x = plan->input + first * channels + c;
            int64_t left = channels - c;
            vec mean = column_sum(x, pixels, channels, left, vec_zero(), false) / (float)pixels;
            vec_store_up_to(moments + c, mean, left);
            vec_store_up_to(moments + channels + c,
                            column_sum(x, pixels, channels, left, mean, true), left);
        }
    }
}

VEC_INLINE void apply_part(const tsvm_norm_pixels *plan, int64_t first, int64_t c, int64_t left) {
    vec v = vec_load_up_to(plan->input + first + c, left) - vec_load_up_to(plan->mean + c, left);
    v = v * vec_load_up_to(plan->scale + c, left) + vec_load_up_to(plan->shift + c, left);
    vec_store_up_to(plan->out + first + c, v, left);
}

static void apply_to_pixels(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_norm_pixels plan = *(const tsvm_norm_pixels *)context;
    (void)worker;
    for (int64_t pixel = begin; pixel < end; pixel++) {
        int64_t c = 0;
        for (; c + VEC_LANES <= plan.channels; c += VEC_LANES)
            apply_part(&plan, pixel * plan.channels, c, VEC_LANES);
        if (c < plan.channels)
            apply_part(&plan, pixel * plan.channels, c, plan.channels - c);
    }
}

const tsvm_norm_kernels TSVM_SIMD(tsvm_norms) = {normalise_layers, normalise_groups, measure_chunks,
                                                 apply_to_pixels};
