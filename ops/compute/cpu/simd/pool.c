/* Float32 pooling, across channels or along rows. */
#include "ops/compute/cpu/nn/pool.h"

#include "ops/compute/cpu/reduce.h"
#include "ops/compute/cpu/simd/vector_rows.h"

enum { BLOCK = 4 }; /* vectors of channels that are pooled together */
enum { WIDE_WINDOW = 16 };

/* Whether to stop in front of a row's column, or its vector of columns. */
VEC_INLINE bool stops_at(const tsvm_pool_plan *plan, uint64_t step) {
    return __builtin_expect(step % 64 == 63, 0) && tsvm_exec_must_stop(plan->exec);
}

/* The input rows under one output row. */
typedef struct {
    const float *first;
    int64_t depth, height, depth_stride, height_stride;
    float divisor; /* but for the width's part */
    float *out;
} band;

/* `row` counts depths and heights together. */
static band band_at(const tsvm_pool *job, int64_t batch, int64_t channel, int64_t row) {
    const int64_t *from = job->input.stride, *to = job->out.stride;
    int64_t z = row < job->out.size[3] ? 0 : row / job->out.size[3], y = row - z * job->out.size[3];
    tsvm_window depth = tsvm_pool_window(job, 0, z), height = tsvm_pool_window(job, 1, y);
    return (band){
        .first = (const float *)job->input.data + batch * from[0] + channel * from[1] +
                 depth.first * from[2] + height.first * from[3],
        .depth = depth.count,
        .height = height.count,
        .depth_stride = depth.step * from[2],
        .height_stride = height.step * from[3],
        .divisor = (float)(job->divisor ? job->divisor : depth.weight * height.weight),
        .out = (float *)job->out.data + batch * to[0] + channel * to[1] + z * to[2] + y * to[3],
    };
}

VEC_INLINE vec identity(bool average) {
    return average ? vec_zero() : vec_splat(-INFINITY);
}

VEC_INLINE vec combine(bool average, vec so_far, vec next) {
    return average ? so_far + next : vec_maximum(so_far, next);
}

/* Pools `vectors` vectors, or the `left` floats that remain, over `count` columns of a band. */
VEC_INLINE void pool_vectors(bool average, int vectors, const band *rows, const float *first,
                             int64_t count, int64_t stride, int64_t left, vec *results) {
    VEC_FOR (int v = 0; v < vectors; v++)
        results[v] = identity(average);
    for (int64_t z = 0; z < rows->depth; z++) {
        for (int64_t y = 0; y < rows->height; y++) {
            const float *at = first + z * rows->depth_stride + y * rows->height_stride;
            /* A sum for each row keeps a large average accurate. */
            vec part[BLOCK];
            VEC_FOR (int v = 0; v < vectors; v++)
                part[v] = average ? vec_zero() : results[v];
            for (int64_t x = 0; x < count; x++, at += stride) {
                VEC_FOR (int v = 0; v < vectors; v++) {
                    vec next =
                        vectors > 1 ? vec_load(at + v * VEC_LANES) : vec_load_up_to(at, left);
                    part[v] = combine(average, part[v], next);
                }
            }
            VEC_FOR (int v = 0; v < vectors; v++)
                results[v] = average ? results[v] + part[v] : part[v];
        }
    }
}

/* Pools a run of adjacent floats over `count` columns of a band, and scales an average. */
VEC_INLINE void pool_run(bool average, const band *rows, const float *first, int64_t count,
                         int64_t stride, int64_t length, float scale, float *out) {
    vec results[BLOCK];
    int64_t i = 0;
    for (; i + BLOCK * VEC_LANES <= length; i += BLOCK * VEC_LANES) {
        pool_vectors(average, BLOCK, rows, first + i, count, stride, 0, results);
        VEC_FOR (int v = 0; v < BLOCK; v++)
            vec_store(out + i + v * VEC_LANES, average ? results[v] * scale : results[v]);
    }
    for (; i < length; i += VEC_LANES) {
        pool_vectors(average, 1, rows, first + i, count, stride, length - i, results);
        vec_store_up_to(out + i, average ? results[0] * scale : results[0], length - i);
    }
}

static void pool_pixels(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_pool_plan *plan = context;
    const tsvm_pool *job = plan->job;
    const int64_t *size = job->out.size, stride = job->input.stride[4];
    (void)worker;
    for (int64_t item = begin; item < end; item++) {
        int64_t row = item / plan->slices, channel = item % plan->slices * plan->slice;
        int64_t channels = tsvm_min(plan->slice, size[1] - channel);
        band rows = band_at(job, row / (size[2] * size[3]), channel, row % (size[2] * size[3]));
        for (int64_t x = 0; x < size[4] && !stops_at(plan, x); x++) {
            tsvm_window window = plan->columns[x];
            const float *first = rows.first + window.first * stride;
            float *out = rows.out + x * job->out.stride[4];
            if (job->average) {
                float scale = 1 / (rows.divisor * (job->divisor ? 1 : (float)window.weight));
                pool_run(true, &rows, first, window.count, stride, channels, scale, out);
            } else {
                pool_run(false, &rows, first, window.count, stride * window.step, channels, 1, out);
            }
        }
    }
}

/* The maximum of a vector of channels, and the place of the first such or of the last NaN. */
static void find_peaks(const tsvm_pool *job, const float *image, const tsvm_window *windows,
                       int64_t left, int64_t at) {
    const int64_t *size = job->input.size, *stride = job->input.stride;
    const tsvm_window depth = windows[0], height = windows[1], width = windows[2];
    vec peaks = vec_splat(-INFINITY);
    ivec places =
        (ivec){0} + (int32_t)((depth.first * size[3] + height.first) * size[4] + width.first);
    for (int64_t i = 0, z = depth.first; i < depth.count; i++, z += depth.step) {
        for (int64_t j = 0, y = height.first; j < height.count; j++, y += height.step) {
            const float *row = image + z * stride[2] + y * stride[3];
            for (int64_t k = 0, x = width.first; k < width.count; k++, x += width.step) {
                vec next = vec_load_up_to(row + x * stride[4], left);
                ivec wins = (next > peaks) | vec_is_nan(next);
                peaks = vec_select(wins, next, peaks);
                places = (wins & (int32_t)((z * size[3] + y) * size[4] + x)) | (~wins & places);
            }
        }
    }
    vec_store_up_to((float *)job->out.data + at, peaks, left);
    int64_t wide[VEC_LANES];
    for (int lane = 0; lane < VEC_LANES; lane++)
        wide[lane] = places[lane];
    if (left >= VEC_LANES)
        memcpy(job->indices + at, wide, sizeof wide);
    else
        memcpy(job->indices + at, wide, left * sizeof *wide);
}

static void pool_pixels_with_indices(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_pool_plan *plan = context;
    const tsvm_pool *job = plan->job;
    const int64_t *size = job->out.size, *to = job->out.stride;
    (void)worker;
    for (int64_t item = begin; item < end; item++) {
        int64_t row = item / plan->slices, first = item % plan->slices * plan->slice;
        int64_t batch = row / (size[2] * size[3]), z = row / size[3] % size[2], y = row % size[3];
        int64_t past = tsvm_min(first + plan->slice, size[1]);
        const float *image = (const float *)job->input.data + batch * job->input.stride[0];
        tsvm_window windows[3] = {tsvm_pool_window(job, 0, z), tsvm_pool_window(job, 1, y)};
        for (int64_t x = 0; x < size[4] && !stops_at(plan, x); x++) {
            windows[2] = plan->columns[x];
            for (int64_t channel = first; channel < past; channel += VEC_LANES)
                find_peaks(job, image + channel, windows, past - channel,
                           batch * to[0] + z * to[2] + y * to[3] + x * to[4] + channel);
        }
    }
}

/* Slides the kernel along a row that is padded with the identity, by one column or two. */
VEC_INLINE void slide(bool average, bool is_long, const tsvm_pool_plan *plan, const float *padded,
                      const band *rows) {
    const tsvm_pool *job = plan->job;
    int64_t width = job->out.size[4], stride = job->stride[2];
    for (int64_t x = 0; x < width && !(is_long && stops_at(plan, (uint64_t)x / VEC_LANES));
         x += VEC_LANES) {
        vec result = identity(average);
        const float *at = padded + x * stride;
        for (int64_t k = 0; k < job->kernel[2]; k++, at += job->dilation[2]) {
            vec next = vec_load(at);
            if (stride == 2)
                next = vec_evens(next, vec_load(at + VEC_LANES));
            result = combine(average, result, next);
        }
        if (average)
            result /= vec_load(plan->divisors + x) * rows->divisor;
        vec_store_up_to(rows->out + x, result, width - x);
    }
}

/* With a longer stride, each window of such a row is a short row to reduce. */
static void reduce_windows(const tsvm_pool_plan *plan, const float *padded, const band *rows) {
    enum { RUN = 256 };
    const tsvm_pool *job = plan->job;
    int64_t width = job->out.size[4], stride = job->stride[2];
    for (int64_t x = 0; x < width && (x == 0 || !tsvm_exec_must_stop(plan->exec)); x += RUN)
        TSVM_SIMD(tsvm_reduce_kernels_for)
            .f32.along(job->average ? TSVM_REDUCE_SUM : TSVM_REDUCE_MAX,
                       &(tsvm_reduce_runs){{(float *)padded + x * stride, TSVM_FLOAT32, stride, 1},
                                           tsvm_min(RUN, width - x),
                                           job->kernel[2],
                                           NULL,
                                           rows->out + x});
    for (int64_t x = 0; job->average && x < width; x += VEC_LANES)
        vec_store_up_to(rows->out + x,
                        vec_load_up_to(rows->out + x, width - x) /
                            (vec_load(plan->divisors + x) * rows->divisor),
                        width - x);
}

VEC_INLINE void pool_columns(bool average, bool is_long, const tsvm_pool_plan *plan,
                             const float *row, const band *rows) {
    for (int64_t x = 0; x < plan->job->out.size[4] && !(is_long && stops_at(plan, x)); x++) {
        tsvm_window window = plan->columns[x];
        float result = identity(average)[0];
        for (int64_t k = 0; k < window.count; k++) {
            float next = row[window.first + k * window.step];
            result = average ? result + next : next > result || isnan(next) ? next : result;
        }
        rows->out[x] = average ? result / (plan->divisors[x] * rows->divisor) : result;
    }
}

/* Pools each band down to one row, and then along that. */
VEC_INLINE void pool_rows_by(bool average, bool is_long, const tsvm_pool_plan *plan, int64_t begin,
                             int64_t end, float *padded) {
    const tsvm_pool *job = plan->job;
    int64_t height = job->out.size[2] * job->out.size[3], channels = job->out.size[1];
    float *row = padded + (job->adaptive ? 0 : job->padding[2]);
    for (int64_t i = 0; i < plan->row_size; i++)
        padded[i] = identity(average)[0];
    for (int64_t item = begin; item < end;) {
        int64_t plane = item / height, batch = plane / channels;
        for (int64_t y = item % height; y < height && item < end; y++, item++) {
            band rows = band_at(job, batch, plane - batch * channels, y);
            pool_run(average, &rows, rows.first, 1, 0, job->input.size[4], 1, row);
            if (!job->adaptive && job->stride[2] <= 2)
                slide(average, is_long, plan, padded, &rows);
            else if (!job->adaptive && job->dilation[2] == 1 &&
                     job->stride[2] <= TSVM_POOL_ROW_SLACK)
                reduce_windows(plan, padded, &rows);
            else
                pool_columns(average, is_long, plan, row, &rows);
        }
    }
}

/* Apart, since asking whether to stop would slow the rows of narrow windows. */
__attribute__((noinline)) static void pool_long_rows(const tsvm_pool_plan *plan, int64_t begin,
                                                     int64_t end, float *padded) {
    if (plan->job->average)
        pool_rows_by(true, true, plan, begin, end, padded);
    else
        pool_rows_by(false, true, plan, begin, end, padded);
}

static void pool_rows(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_pool_plan *plan = context;
    float *padded = plan->rows + worker * plan->row_size;
    if (!plan->job->adaptive && plan->job->kernel[2] > WIDE_WINDOW)
        pool_long_rows(plan, begin, end, padded);
    else if (plan->job->average)
        pool_rows_by(true, false, plan, begin, end, padded);
    else
        pool_rows_by(false, false, plan, begin, end, padded);
}

static void pool_planes(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_pool *job = ((const tsvm_pool_plan *)context)->job;
    const int64_t *size = job->input.size, *from = job->input.stride, *to = job->out.stride;
    int64_t count = size[2] * size[3] * size[4];
    (void)worker;
    for (int64_t plane = begin; plane < end; plane++) {
        int64_t batch = plane / size[1], channel = plane % size[1];
        const float *first = (const float *)job->input.data + batch * from[0] + channel * from[1];
        ((float *)job->out.data)[batch * to[0] + channel * to[1]] =
            (float)(row_sum(first, count, 0, false) / (double)count);
    }
}

const tsvm_pool_kernels TSVM_SIMD(tsvm_pooling) = {pool_pixels, pool_pixels_with_indices, pool_rows,
                                                   pool_planes};
