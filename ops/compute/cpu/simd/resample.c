/* Float32 resampling: along the width first, and then between rows. */
#include "ops/compute/cpu/nn/resample.h"

#include "ops/compute/cpu/simd/vector.h"

/* out = a * a_weight + b * b_weight, where `out` may be `a`. */
VEC_INLINE void blend(const float *a, float a_weight, const float *b, float b_weight, int64_t count,
                      float *out) {
    int64_t i = 0;
    for (; i + VEC_LANES <= count; i += VEC_LANES)
        vec_store(out + i, vec_load(a + i) * a_weight + vec_load(b + i) * b_weight);
    if (i < count)
        vec_store_part(out + i,
                       vec_load_part(a + i, count - i) * a_weight +
                           vec_load_part(b + i, count - i) * b_weight,
                       count - i);
}

static void resize_pixels(const tsvm_taps *taps, int64_t width, int64_t pixel, const float *row,
                          float *out) {
    const float *weights = taps->weights;
    for (int64_t x = 0; x < width; x++, weights += taps->most, out += pixel) {
        const float *first = row + taps->spans[x].first * pixel;
        int64_t count = taps->spans[x].count;
        if (count == 2) {
            blend(first, weights[0], first + pixel, weights[1], pixel, out);
            continue;
        }
        for (int64_t c = 0; c < pixel; c += VEC_LANES) {
            vec sum = vec_load_up_to(first + c, pixel - c) * weights[0];
            for (int64_t k = 1; k < count; k++)
                sum += vec_load_up_to(first + k * pixel + c, pixel - c) * weights[k];
            vec_store_up_to(out + c, sum, pixel - c);
        }
    }
}

static void resize_floats(const tsvm_taps *taps, int64_t width, const float *row, float *out) {
    const tsvm_span *spans = taps->spans;
    const float *weights = taps->weights;
    int64_t most = taps->most;
    for (int64_t x = 0; most == 1 && x < width; x++)
        out[x] = row[spans[x].first];
    for (int64_t x = 0; most > 1 && x < width; x++, weights += most) {
        const float *first = row + spans[x].first;
        float sum = first[0] * weights[0];
        if (spans[x].count == 2)
            sum += first[1] * weights[1];
        else
            for (int64_t k = 1; k < spans[x].count; k++)
                sum += first[k] * weights[k];
        out[x] = sum;
    }
}

static void resize_row(const tsvm_resample_plan *plan, const float *row, float *out) {
    const tsvm_resample *job = plan->job;
    if (plan->pixel > 1)
        resize_pixels(&job->axes[2], job->out.size[4], plan->pixel, row, out);
    else
        resize_floats(&job->axes[2], job->out.size[4], row, out);
}

static const float *resized(const tsvm_resample_plan *plan, int64_t slot, const float *row) {
    float *kept = plan->slots + slot * plan->job->out.size[4] * plan->pixel;
    if (plan->owners[slot] != row)
        resize_row(plan, row, kept);
    plan->owners[slot] = row;
    return kept;
}

static void make_row(const tsvm_resample_plan *plan, const float *image, int64_t z, int64_t y,
                     int64_t first_slot, float *out) {
    const tsvm_resample *job = plan->job;
    const tsvm_taps *depths = &job->axes[0], *heights = &job->axes[1];
    tsvm_span depth = depths->spans[z], height = heights->spans[y];
    const float *depth_weights = (const float *)depths->weights + z * depths->most;
    const float *height_weights = (const float *)heights->weights + y * heights->most;
    int64_t length = job->out.size[4] * plan->pixel, row_size = job->input.size[4] * plan->pixel;
    const float *sum = NULL;
    float sum_weight = 1;
    for (int64_t i = 0; i < depth.count; i++) {
        for (int64_t j = 0; j < height.count; j++) {
            int64_t source = height.first + j;
            const float *row =
                resized(plan, first_slot + i * heights->most + source % heights->most,
                        image + ((depth.first + i) * job->input.size[3] + source) * row_size);
            float weight = depth_weights[i] * height_weights[j];
            if (sum)
                blend(sum, sum_weight, row, weight, length, out);
            sum_weight = sum ? 1 : weight;
            sum = sum ? out : row;
        }
    }
    for (int64_t i = 0; sum && sum != out && i < length; i += VEC_LANES)
        vec_store_up_to(out + i, vec_load_up_to(sum + i, length - i) * sum_weight, length - i);
}

static void resample_rows(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_resample_plan *plan = context;
    const int64_t *from = plan->job->input.size, *to = plan->job->out.size;
    int64_t first_slot = worker * plan->slot_count;
    for (int64_t slot = 0; slot < plan->slot_count; slot++)
        plan->owners[first_slot + slot] = NULL;
    for (int64_t row = begin; row < end;) {
        int64_t layer = row / to[3];
        const float *image = (const float *)plan->job->input.data +
                             layer / to[2] * from[2] * from[3] * from[4] * plan->pixel;
        for (int64_t y = row % to[3], z = layer % to[2]; y < to[3] && row < end; y++, row++)
            make_row(plan, image, z, y, first_slot,
                     (float *)plan->job->out.data + row * to[4] * plan->pixel);
    }
}

const tsvm_resample_kernels TSVM_SIMD(tsvm_resampling) = {resample_rows};
