/* Normalisation. Each thread sums in the type that the elements are computed in. */
#define RESIDENT_BLOCKS 4

#include "ops/compute/portable/norm.h"

#include "ops/compute/cuda/kernels/nn/rows.cuh"

/* Of `count` channels from `channel` on; with a stride of 0, that one's for all. */
template <class T>
DEVICE vec4<number<T>> load_parameters(const tsvm_norm &job, const void *all, int64_t channel,
                                       int stride, int count) {
    if constexpr (sizeof(T) == 2)
        if (job.parameter_dtype == TSVM_FLOAT32)
            return load_vec4((const float *)all + channel, stride, count);
    return load_vec4((const T *)all + channel, stride, count);
}

template <class T>
DEVICE void apply_parameters(const tsvm_norm &job, int64_t channel, int stride, int count,
                             vec4<number<T>> &x) {
    if (job.weight) {
        vec4<number<T>> weight = load_parameters<T>(job, job.weight, channel, stride, count);
        FOR_VEC4(i)
            x.at[i] *= weight.at[i];
    }
    if (job.bias)
        x += load_parameters<T>(job, job.bias, channel, stride, count);
}

/* Layer or RMS norm. */
template <class T> DEVICE void held_layer_norm(const tsvm_norm &job) {
    FOR_BLOCK(number, job.batch) {
        held_row row((const T *)job.input + number * job.channels, job.channels);
        /* The second round takes out the error of the first, so that equal elements give 0. */
        float mean = 0;
        for (int round = 0; round < 2 && job.kind == TSVM_NORM_STANDARD; round++) {
            float shift = row.fold(0, add(), itself) / row.length;
            row.map([&](float x) { return x - shift; });
            mean += shift;
        }
        float variance = row.fold(0, add(), [](float x) { return x * x; }) / row.length;
        if (threadIdx.x == 0)
            tsvm_norm_record_f32(&job, number, mean, variance);
        float scale = 1 / sqrtf(variance + (float)job.eps);
        row.map([&](float x) { return x * scale; });
        row.for_vec4s(
            [&](vec4<float> &x, int at) { apply_parameters<T>(job, at, 1, row.length - at, x); });
        row.store((T *)job.out + number * job.channels);
    }
}
TYPED_KERNELS(held_layer_norm, tsvm_norm, TSVM_FLOATS)

/* Up to four elements that are neighbours in memory. */
struct vec4_place {
    int64_t offset, channel;
    int channel_stride, count;
};

/* `width` channels of a sample are runs of contiguous elements: one for each channel, or where the
 * channels are innermost, for each position. */
struct runs {
    const tsvm_norm &job;
    bool along_channels;
    int64_t length, vec4s_each, vec4s;

    __device__ runs(const tsvm_norm &job, int64_t width)
        : job(job), along_channels(job.channels_last || job.inner == 1),
          length(along_channels ? width : job.inner), vec4s_each(tsvm_ceil_div(length, 4)),
          vec4s(vec4s_each * (along_channels ? job.inner : width)) {
    }

    __device__ int64_t elements_before(int64_t i) const {
        return i / vec4s_each * length + i % vec4s_each * 4;
    }

    __device__ vec4_place place(int64_t sample, int64_t first_channel, int64_t i) const {
        int64_t run = i / vec4s_each, at = (i - run * vec4s_each) * 4;
        int64_t channel = first_channel + (along_channels ? at : run);
        return {along_channels ? (sample * job.inner + run) * job.channels + channel
                               : (sample * job.channels + channel) * job.inner + at,
                channel, along_channels, (int)tsvm_min(length - at, 4)};
    }
};

/* Gives the scale, and records it where `records`. */
template <class real>
DEVICE real find_scale(const tsvm_norm &job, bool records, int64_t row, real mean, real variance) {
    if (records)
        FOR_REAL(tsvm_norm_record)(&job, row, mean, variance);
    return 1 / sqrt(variance + (real)job.eps);
}

DEVICE tsvm_row_summary merge_moments(tsvm_row_summary own) {
    double count = over_block(own.count, add());
    double mean = over_block(own.count * own.centre, add()) / count, gap = own.centre - mean;
    return {count, mean, over_block(own.sum + own.count * gap * gap, add())};
}

template <class T> DEVICE void norm_rows(const tsvm_norm_plan &plan) {
    using real = number<T>;
    const tsvm_norm &job = plan.norm;
    int64_t width = job.channels / job.groups, rows = job.batch * job.groups;
    runs layout(job, width);
    FOR_BLOCK(task, rows * plan.pieces.count) {
        row_piece piece(plan.pieces, task, rows, layout.vec4s);
        int64_t sample = piece.row / job.groups, first_channel = piece.row % job.groups * width;
        auto for_vec4s = [&](auto visit) {
            piece.for_vec4s([&](int64_t i) {
                vec4_place place = layout.place(sample, first_channel, i);
                visit(load_vec4((const T *)job.input + place.offset, 1, place.count), place);
            });
        };
        /* The second round takes out the error of the first, so that equal elements give 0. */
        auto summarise = [&]() -> tsvm_row_summary {
            double count = layout.elements_before(piece.end) - layout.elements_before(piece.first);
            double centre = 0, shift = 0, squares = 0;
            bool has_mean = job.kind == TSVM_NORM_STANDARD;
#pragma unroll 1
            for (int round = !has_mean; round < 2; round++) {
                real guess = (real)shift;
                vec4<real> sums = {}, sums_of_squares = {};
                for_vec4s([&](const vec4<real> &x, const vec4_place &place) {
                    FOR_VEC4(i) {
                        real deviation = i < place.count ? x.at[i] - guess : 0;
                        sums.at[i] += deviation;
                        sums_of_squares.at[i] += deviation * deviation;
                    }
                });
                centre = guess;
                shift = has_mean ? over_block(sum_of(sums), add()) / count : 0;
                squares = over_block(sum_of(sums_of_squares), add()) - shift * shift * count;
            }
            return {count, centre + shift, squares < 0 ? 0 : squares};
        };
        tsvm_row_summary whole;
        if (!piece.summarise_row({}, summarise, merge_moments, whole))
            continue;
        real mean = (real)whole.centre;
        real scale = find_scale(job, threadIdx.x == 0 && piece.number == 0, piece.row, mean,
                                (real)(whole.sum / whole.count));
        for_vec4s([&](vec4<real> x, const vec4_place &place) {
            FOR_VEC4(i)
                x.at[i] = (x.at[i] - mean) * scale;
            apply_parameters<T>(job, place.channel, place.channel_stride, place.count, x);
            store_vec4((T *)job.out + place.offset, 1, place.count, x);
        });
    }
}
TYPED_KERNELS(norm_rows, tsvm_norm_plan, TSVM_FLOATING)

/* With given statistics. */
template <class T> DEVICE void norm_elements(const tsvm_norm &job) {
    using real = number<T>;
    runs layout(job, job.channels);
    FOR_THREAD(index, job.batch * layout.vec4s) {
        vec4_place place = layout.place(index / layout.vec4s, 0, index % layout.vec4s);
        auto load = [&](const void *all) {
            return load_parameters<T>(job, all, place.channel, place.channel_stride, place.count);
        };
        vec4<real> x = load_vec4((const T *)job.input + place.offset, 1, place.count);
        vec4<real> mean = load(job.given_mean), variance = load(job.given_variance);
        FOR_VEC4(i)
            x.at[i] = (x.at[i] - mean.at[i]) * rsqrt(variance.at[i] + (real)job.eps);
        apply_parameters<T>(job, place.channel, place.channel_stride, place.count, x);
        store_vec4((T *)job.out + place.offset, 1, place.count, x);
    }
    FOR_THREAD(row, job.means || job.scales ? job.batch * job.channels : 0) {
        auto load = [&](const void *all) {
            return load_parameters<T>(job, all, row % job.channels, 0, 1).at[0];
        };
        FOR_REAL(tsvm_norm_record)(&job, row, load(job.given_mean), load(job.given_variance));
    }
}
TYPED_KERNELS(norm_elements, tsvm_norm, TSVM_FLOATING)
