/* Softmax and layer norm over contiguous rows that are read once, into registers. */
#include "ops/compute/cuda/kernels/rows.h"

#include "ops/compute/cuda/kernels/quad.cuh"
#include "ops/compute/portable/norm.h"

/* One thread's share of its block's row. */
struct held_row {
    static constexpr int QUADS = TSVM_HELD_ELEMENTS / 4;
    int length;
    quad<float> x[QUADS];

    __device__ held_row(const float *row, int length) : length(length) {
        for_quads([&](quad<float> &each, int at) { each = load_quad(row + at, 1, length - at); });
    }

    template <class Visit> __device__ __forceinline__ void for_quads(Visit visit) {
#pragma unroll
        for (int j = 0; j < QUADS; j++)
            visit(x[j], 4 * (j * blockDim.x + threadIdx.x));
    }

    template <class Map> __device__ __forceinline__ void map(Map map) {
        for_quads([&](quad<float> &each, int) {
            FOR_QUAD(i)
                each.at[i] = map(each.at[i]);
        });
    }

    /* Combines the terms of the whole row. */
    template <class Combine, class Term>
    __device__ __forceinline__ float fold(float start, Combine combine, Term term) {
        for_quads([&](quad<float> &each, int at) {
            FOR_QUAD(i)
                if (at + i < length)
                    start = combine(start, term(each.at[i]));
        });
        return over_block(start, combine);
    }

    __device__ void store(float *row) {
        for_quads([&](quad<float> &each, int at) { store_quad(row + at, 1, length - at, each); });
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
        row.for_quads([&](quad<float> &x, int at) {
            quad<float> weight = {1, 1, 1, 1};
            if (job.weight)
                weight = load_quad((const float *)job.weight + at, 1, row.length - at);
            FOR_QUAD(i)
                x.at[i] = x.at[i] * scale * weight.at[i];
            if (job.bias)
                x += load_quad((const float *)job.bias + at, 1, row.length - at);
        });
        row.store((float *)job.out + number * job.channels);
    }
}
