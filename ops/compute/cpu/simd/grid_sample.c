/* Float32 grid sampling. The bilinear kernel puts a point in each lane. */
#include "ops/compute/cpu/nn/grid_sample.h"

#include "ops/compute/cpu/simd/vector.h"
#include "ops/compute/portable/grid_sample.h"

enum { RUN = 8 }; /* vectors of points that go through each channel together */

static void sample_any(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (int64_t point = begin; point < end; point++)
        tsvm_grid_sample_point_f32(job, point);
}

/* The pixels before and after a position. One that is outside has offset 0, and is masked. */
typedef struct {
    ivec offsets[2], inside[2];
    vec weights[2];
} neighbours;

VEC_INLINE neighbours neighbours_along(const tsvm_grid_sample *job, int dim, vec coordinate) {
    float size = (float)job->input.size[dim];
    vec at = job->align_corners ? (coordinate + 1) * ((size - 1) / 2)
                                : (coordinate + 1) * (size / 2) - 0.5f;
    bool border = job->padding == TSVM_GRID_BORDER;
    at = vec_min(vec_max(at, vec_splat(border ? 0 : -2)), vec_splat(border ? size - 1 : size));
    ivec pixel = vec_to_ints(at);
    pixel += vec_from_ints(pixel) > at;
    vec part = at - vec_from_ints(pixel);
    neighbours found = {.weights = {1 - part, part}};
    VEC_FOR (int i = 0; i < 2; i++, pixel += 1) {
        found.inside[i] = (pixel >= 0) & (pixel < (int32_t)size);
        found.offsets[i] = (pixel & found.inside[i]) * (int32_t)job->input.stride[dim];
    }
    return found;
}

VEC_INLINE vec sample_plane(const float *plane, const neighbours *rows, const neighbours *columns) {
    vec sum = vec_zero();
    VEC_FOR (int y = 0; y < 2; y++) {
        VEC_FOR (int x = 0; x < 2; x++) {
            ivec offsets = rows->offsets[y] + columns->offsets[x];
#define PIXEL(unused, lane) plane[offsets[lane]]
            ivec pixels = (ivec)(vec){VEC_EACH_LANE(PIXEL, 0)};
#undef PIXEL
            sum += (vec)(pixels & rows->inside[y] & columns->inside[x]) *
                   (rows->weights[y] * columns->weights[x]);
        }
    }
    return sum;
}

static void sample_bilinear(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_grid_sample *job = context;
    int64_t channels = job->input.size[1];
    (void)worker;
    for (int64_t count; begin < end; begin += count) {
        int64_t sample = begin / job->points, first = begin - sample * job->points;
        count = tsvm_min(RUN * VEC_LANES, tsvm_min(end - begin, job->points - first));
        neighbours rows[RUN], columns[RUN];
        for (int64_t v = 0, i = 0; i < count; v++, i += VEC_LANES) {
            const float *grid = (const float *)job->grid + 2 * (begin + i);
            int64_t left = 2 * (count - i);
            vec low = vec_load_up_to(grid, left);
            vec high = left > VEC_LANES ? vec_load_up_to(grid + VEC_LANES, left - VEC_LANES) : low;
            columns[v] = neighbours_along(job, 4, vec_evens(low, high));
            rows[v] = neighbours_along(job, 3, vec_odds(low, high));
        }
        for (int64_t channel = 0; channel < channels; channel++) {
            const float *plane = (const float *)job->input.data + sample * job->input.stride[0] +
                                 channel * job->input.stride[1];
            float *out = (float *)job->out + (sample * channels + channel) * job->points + first;
            for (int64_t v = 0, i = 0; i < count; v++, i += VEC_LANES)
                vec_store_up_to(out + i, sample_plane(plane, &rows[v], &columns[v]), count - i);
        }
    }
}

const tsvm_grid_sample_kernels TSVM_SIMD(tsvm_grid_sampling) = {sample_any, sample_bilinear};
