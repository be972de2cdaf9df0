/* Float32 non-maximum suppression across boxes, and RoI align across channels. */
#include "ops/compute/cpu/nn/detection.h"

#include "ops/compute/cpu/simd/vector.h"
#include "ops/compute/portable/detection.h"

static bool overlaps(const tsvm_box_columns *boxes, const float *box, float threshold) {
    for (int64_t i = 0; i < boxes->count; i += VEC_LANES) {
        int64_t left = tsvm_min(boxes->count - i, VEC_LANES);
        vec shared = vec_splat(1);
        VEC_FOR (int axis = 0; axis < 2; axis++) {
            vec low = vec_max(vec_splat(box[axis]), vec_load_up_to(boxes->columns[axis] + i, left));
            vec high = vec_min(vec_splat(box[2 + axis]),
                               vec_load_up_to(boxes->columns[2 + axis] + i, left));
            shared *= vec_max(high - low, vec_zero());
        }
        vec both = vec_load_up_to(boxes->columns[4] + i, left) + box[4];
        if (vec_any((shared / (both - shared) > threshold) & vec_first_lanes(left)))
            return true;
    }
    return false;
}

/* Adds one interpolated point, times `share`, to a bin. */
VEC_INLINE void add_point(const float *image, const int64_t *y, const int64_t *x, float lower,
                          float right, float share, int64_t channels, float *bin) {
    const float *pixels[] = {image + y[0] + x[0], image + y[0] + x[1], image + y[1] + x[0],
                             image + y[1] + x[1]};
    float upper_share = (1 - lower) * share, lower_share = lower * share;
    float weights[] = {upper_share * (1 - right), upper_share * right, lower_share * (1 - right),
                       lower_share * right};
    for (int64_t c = 0; c < channels; c += VEC_LANES) {
        vec sum = vec_load_up_to(bin + c, channels - c);
        VEC_FOR (int i = 0; i < 4; i++)
            sum += vec_load_up_to(pixels[i] + c, channels - c) * weights[i];
        vec_store_up_to(bin + c, sum, channels - c);
    }
}

static void align_region(const tsvm_roi_align *job, int64_t region, float *bins) {
    tsvm_roi_axis_f32 across = tsvm_roi_along_f32(job, region, 0);
    tsvm_roi_axis_f32 down = tsvm_roi_along_f32(job, region, 1);
    const float *image = tsvm_roi_image_f32(job, region);
    int64_t channels = job->input.size[1], y[2], x[2];
    float share = 1 / (float)tsvm_max(down.points * across.points, 1), lower, right;
    for (int64_t row = 0; row < job->height; row++, bins += job->width * channels) {
        memset(bins, 0, job->width * channels * sizeof(float));
        for (int64_t i, bottom = tsvm_roi_span_f32(&down, row, &i); i < bottom; i++) {
            if (!tsvm_roi_point_f32(&down, row, i, y, &lower))
                continue;
            for (int64_t column = 0; column < job->width; column++)
                for (int64_t j, end = tsvm_roi_span_f32(&across, column, &j); j < end; j++)
                    if (tsvm_roi_point_f32(&across, column, j, x, &right))
                        add_point(image, y, x, lower, right, share, channels,
                                  bins + column * channels);
        }
    }
}

const tsvm_detection_kernels TSVM_SIMD(tsvm_detection) = {overlaps, align_region};
