/* The two ways in which a block works on a row. */
#pragma once

#include "ops/compute/cuda/kernels/nn/rows.h"
#include "ops/compute/cuda/kernels/vec4.cuh"

/* One thread's share of a contiguous row that is read once, into registers. */
struct held_row {
    static constexpr int VEC4S = TSVM_HELD_ELEMENTS / 4;
    int length;
    vec4<float> x[VEC4S];

    DEVICE int start_of(int j) {
        return 4 * (j * blockDim.x + threadIdx.x);
    }

    template <class T> __device__ held_row(const T *row, int length) : length(length) {
        load_vec4s(
            x, [&](int j) { return row + start_of(j); },
            [&](int j) { return length - start_of(j); });
    }

    template <class Visit> __device__ __forceinline__ void for_vec4s(Visit visit) {
#pragma unroll
        for (int j = 0; j < VEC4S; j++)
            visit(x[j], start_of(j));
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

    template <class T> __device__ void store(T *row) {
        for_vec4s([&](vec4<float> &each, int at) { store_vec4(row + at, 1, length - at, each); });
    }
};

DEVICE float itself(float x) {
    return x;
}

/* A block's piece of a row of any length, which it reads anew for each pass. Neighbouring blocks
 * take neighbouring rows, whose elements may interleave. */
struct row_piece {
    const tsvm_row_pieces &pieces;
    int64_t row, number, first, end; /* the last two count vec4s */

    __device__ row_piece(const tsvm_row_pieces &pieces, int64_t task, int64_t rows, int64_t vec4s)
        : pieces(pieces), row(task % rows), number(task / rows),
          first(vec4s * number / pieces.count), end(vec4s * (number + 1) / pieces.count) {
    }

    template <class Visit> __device__ __forceinline__ void for_vec4s(Visit visit) const {
#pragma unroll 1
        for (int64_t i = first + threadIdx.x; i < end; i += blockDim.x)
            visit(i);
    }

    /* Gives the whole row's summary, or false where this launch writes nothing. `merge` gets a
     * piece's in each thread, and `none` in those that are left over. */
    template <class Summarise, class Merge>
    __device__ __forceinline__ bool summarise_row(tsvm_row_summary none, Summarise summarise,
                                                  Merge merge, tsvm_row_summary &out) const {
        tsvm_row_summary *of_row = pieces.summaries + row * pieces.count;
        if (pieces.count > 1 && !pieces.only_summarises)
            out = merge(threadIdx.x < pieces.count ? of_row[threadIdx.x] : none);
        else
            out = summarise();
        if (pieces.only_summarises && threadIdx.x == 0)
            of_row[number] = out;
        return !pieces.only_summarises;
    }
};
