/* Softmax and layer norm over contiguous rows that are read once, into registers. */
#include "ops/compute/cuda/kernels/rows.h"

#include "ops/compute/cuda/kernels/vec4.cuh"
#include "ops/compute/portable/norm.h"

/* One thread's share of its block's row. */
struct held_row {
    static constexpr int VEC4S = TSVM_HELD_ELEMENTS / 4;
    int length;
    vec4<float> x[VEC4S];

    __device__ held_row(const float *row, int length) : length(length) {
        for_vec4s([&](vec4<float> &each, int at) { each = load_vec4(row + at, 1, length - at); });
    }

    template <class Visit> __device__ __forceinline__ void for_vec4s(Visit visit) {
#pragma unroll
        for (int j = 0; j < VEC4S; j++)
            visit(x[j], 4 * (j * blockDim.x + threadIdx.x));
    }

    template <class Map> __device__ __forceinline__ void map(Map map) {
        for_vec4s([&](vec4<float> &each, int) {
            FOR_VEC4(i)
                each.at[i] = map(each.at[i]);
        });
    }

    /* Combines the terms of the whole row. */
    template <class Combine, class Term>
    __device__ __forceinline__ float fold(float start, Combine combine, Term term) {
        for_vec4s([&](vec4<float> &each, int at) {
            FOR_VEC4(i)
                if (at + i < length)
                    start = combine(start, term(each.at[i]));
        });
        return over_block(start, combine);
    }

    __device__ void store(float *row) {
        for_vec4s([&](vec4<float> &each, int at) { store_vec4(row + at, 1, length - at, each); });
    }
};

DEVICE float itself(float x) {
    return x;
}

KERNEL(held_softmax, tsvm_softmax) {
    FOR_BLOCK(number, job.outer) {
        held_row row((const float *)job.input + number * job.length, job.length);
        float largest = row.fold(-INFINITY, larger(), itself);
        if (job.kind == TSVM_SOFTMAX_SAFE && largest == -INFINITY)
            largest = 0;
        row.map([&](float x) { return x - largest; });
        if (job.kind == TSVM_SOFTMAX_LOG) {
            float log_sum = logf(row.fold(0, add(), [](float x) { return expf(x); }));
            row.map([&](float x) { return x - log_sum; });
        } else {
            row.map([](float x) { return expf(x); });
            float sum = row.fold(0, add(), itself), scale = sum == 0 ? 0 : 1 / sum;
            row.map([&](float x) { return x * scale; });
        }
        row.store((float *)job.out + number * job.length);
    }
}

/* Layer or RMS norm. */
KERNEL(held_layer_norm, tsvm_norm) {
    FOR_BLOCK(number, job.batch) {
        held_row row((const float *)job.input + number * job.channels, job.channels);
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
        row.for_vec4s([&](vec4<float> &x, int at) {
            vec4<float> weight = {1, 1, 1, 1};
            if (job.weight)
                weight = load_vec4((const float *)job.weight + at, 1, row.length - at);
            FOR_VEC4(i)
                x.at[i] = x.at[i] * scale * weight.at[i];
            if (job.bias)
                x += load_vec4((const float *)job.bias + at, 1, row.length - at);
        });
        row.store((float *)job.out + number * job.channels);
    }
}
