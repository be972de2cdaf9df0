/* Float32 normalisation. Variances take a second pass, which is exact where the mean is large.
 * Means are summed about the first element, so that equal elements give exactly 0. */
#include "ops/compute/cpu/nn/norm.h"

#include "ops/compute/cpu/simd/vector_rows.h"
#include "ops/compute/portable/norm.h"

/* Gives the scale of a contiguous row, and its mean. */
VEC_INLINE float measure_row(const tsvm_norm *job, int64_t row, const float *x, int64_t length,
                             float *mean) {
    if (job->kind == TSVM_NORM_GIVEN)
        return tsvm_norm_statistics_f32(job, row, mean);
    double share = 1 / (double)length;
    *mean =
        job->kind == TSVM_NORM_RMS ? 0 : (float)(x[0] + row_sum(x, length, x[0], false) * share);
    return tsvm_norm_record_f32(job, row, *mean, (float)(row_sum(x, length, *mean, true) * share));
}

enum { ROWS = 4 };

/* Rows that go through a layer norm side by side, which gives the processor independent work and
 * shares the loads of the weights. Where too few are left, the last is repeated. */
typedef struct {
    int64_t offset[ROWS];
    float mean[ROWS], scale[ROWS];
} layers;

/* The mean of each row's x - mean, or of its squares. */
VEC_INLINE void average_layers(const float *x, const layers *rows, int64_t length, bool squared,
                               float *out) {
    vec sums[ROWS] = {0};
    int64_t at = 0;
    for (; at + VEC_LANES <= length; at += VEC_LANES) {
        VEC_FOR (int r = 0; r < ROWS; r++) {
            vec v = vec_load(x + rows->offset[r] + at) - rows->mean[r];
            sums[r] += squared ? v * v : v;
        }
    }
    if (at < length) {
        VEC_FOR (int r = 0; r < ROWS; r++) {
            vec v = vec_load_part(x + rows->offset[r] + at, length - at) - rows->mean[r];
            v = (vec)((ivec)v & vec_first_lanes(length - at));
            sums[r] += squared ? v * v : v;
        }
    }
    VEC_FOR (int r = 0; r < ROWS; r++)
        out[r] = vec_sum(sums[r]) / (float)length;
}

VEC_INLINE void find_means(const float *x, layers *rows, int64_t length) {
    float rest[ROWS];
    VEC_FOR (int r = 0; r < ROWS; r++)
        rows->mean[r] = x[rows->offset[r]];
    average_layers(x, rows, length, false, rest);
    VEC_FOR (int r = 0; r < ROWS; r++)
        rows->mean[r] += rest[r];
}

VEC_INLINE void scale_layers(const tsvm_norm *job, const layers *rows, int64_t at, int64_t left) {
    const float *weights = job->weight, *biases = job->bias;
    vec weight = weights ? vec_load_up_to(weights + at, left) : vec_splat(1);
    vec bias = biases ? vec_load_up_to(biases + at, left) : vec_zero(), x[ROWS];
    VEC_FOR (int r = 0; r < ROWS; r++)
        x[r] = vec_load_up_to((const float *)job->input + rows->offset[r] + at, left);
    VEC_FOR (int r = 0; r < ROWS; r++)
        vec_store_up_to((float *)job->out + rows->offset[r] + at,
                        (x[r] - rows->mean[r]) * rows->scale[r] * weight + bias, left);
}

static void normalise_layers(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_norm job = *(const tsvm_norm *)context;
    int64_t length = job.channels;
    (void)worker;
    for (int64_t first = begin; first < end; first += ROWS) {
        layers rows = {0};
        float variance[ROWS];
        VEC_FOR (int r = 0; r < ROWS; r++)
            rows.offset[r] = tsvm_min(first + r, end - 1) * length;
        if (job.kind == TSVM_NORM_STANDARD)
            find_means(job.input, &rows, length);
        average_layers(job.input, &rows, length, true, variance);
        VEC_FOR (int r = 0; r < ROWS; r++)
            rows.scale[r] =
                tsvm_norm_record_f32(&job, tsvm_min(first + r, end - 1), rows.mean[r], variance[r]);
        int64_t at = 0;
        for (; at + VEC_LANES <= length; at += VEC_LANES)
            scale_layers(&job, &rows, at, VEC_LANES);
        if (at < length)
            scale_layers(&job, &rows, at, length - at);
    }
}

/* A row with an inner size of 1, whose weights start at `channel`. */
static void scale_each(const tsvm_norm *job, int64_t offset, int64_t channel, int64_t length,
                       float mean, float scale) {
    for (int64_t i = 0; i < length; i += VEC_LANES) {
        vec v = (vec_load_up_to((const float *)job->input + offset + i, length - i) - mean) * scale;
        if (job->weight)
            v *= vec_load_up_to((const float *)job->weight + channel + i, length - i);
        if (job->bias)
            v += vec_load_up_to((const float *)job->bias + channel + i, length - i);
        vec_store_up_to((float *)job->out + offset + i, v, length - i);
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
        int64_t channel = row % job->groups * width;
        if (job->inner == 1) {
            scale_each(job, row * length, channel, length, mean, scale);
            continue;
        }
        for (int64_t i = 0; i < width; i++, channel++)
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
        VEC_FOR (int chain = 0; chain < 2; chain++) {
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
            vec mean = vec_load_up_to(x, left);
            mean += column_sum(x, pixels, channels, left, mean, false) / (float)pixels;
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
