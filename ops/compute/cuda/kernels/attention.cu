/* Attention in tiles. The scores of one tile of keys at a time pass through shared memory, and each
 * query carries the largest score so far and the sum of the weights, so no matrix is ever stored.
 */
#define RESIDENT_BLOCKS 2

#include "ops/compute/cuda/kernels/rows.h"
#include "ops/compute/cuda/kernels/tile.cuh"

using square = tile<float, TSVM_TILE>;
using lines = matrix_fetcher<float, TSVM_TILE>;

/* The SIDE lanes that share a row of a tile each hold the same. */
struct running_softmax {
    float largest = -INFINITY, sum = 0;

    /* Turns scores into weights, and gives the factor for all that was weighted before. */
    __device__ float weigh(vec4<float> &scores) {
        float peak = largest, added = 0;
        FOR_VEC4(n)
            peak = fmaxf(peak, scores.at[n]);
        peak = over_warp(peak, larger(), SIDE);
        FOR_VEC4(n)
            added += scores.at[n] = scores.at[n] == -INFINITY ? 0 : expf(scores.at[n] - peak);
        float shrink = peak > largest ? expf(largest - peak) : 1;
        sum = sum * shrink + over_warp(added, add(), SIDE);
        largest = peak;
        return shrink;
    }
};

/* Scales four products, and hides the keys that their query may not see. */
DEVICE void apply_mask(const tsvm_attention &job, const float *mask, int64_t query, int64_t key,
                       vec4<float> &scores) {
    int64_t seen = query >= job.queries ? 0 : job.causal ? tsvm_min(query + 1, job.keys) : job.keys;
    vec4<float> added =
        load_vec4(mask + query * job.mask.row_stride + key, 1, job.mask.data ? seen - key : 0);
    FOR_VEC4(n)
        scores.at[n] = key + n < seen && !(job.mask_fills && added.at[n] == -INFINITY)
                           ? scores.at[n] * (float)job.scale + added.at[n]
                           : -INFINITY;
}

/* The grid has heads along x, tiles of queries along y, and tiles of the output's columns along z.
 */
KERNEL(tiled_attention, tsvm_attention) {
    __shared__ __align__(16) float weights[TSVM_TILE][TSVM_TILE + 4];
    auto start_of = [&](const tsvm_matrix &matrix, int64_t sharing) {
        return (float *)matrix.data + tsvm_head_offset(&job, &matrix, blockIdx.x, sharing);
    };
    int64_t top = blockIdx.y * TSVM_TILE, left = blockIdx.z * TSVM_TILE;
    int64_t end = job.causal ? tsvm_min(top + TSVM_TILE, job.keys) : job.keys;
    const float *queries = start_of(job.query, 1) + top * job.query.row_stride;
    const float *keys = start_of(job.key, job.sharing[0]), *mask = start_of(job.mask, 1);
    const float *values = start_of(job.value, job.sharing[1]) + left;
    square total;
    running_softmax softmax[square::ROWS];
    for (int64_t first = 0; first < end; first += TSVM_TILE) {
        square scores;
        scores.multiply(
            lines(queries, job.query.row_stride, 1, job.queries - top),
            lines(keys + first * job.key.row_stride, job.key.row_stride, 1, end - first), 0,
            job.depth);
        scores.for_each([&](vec4<float> &row, int i, int j) {
            apply_mask(job, mask, top + square::row(i), first + square::column(j), row);
            float shrink = softmax[i].weigh(row);
            FOR_VEC4(n)
                total.sums[i][j].at[n] *= shrink;
            *(vec4<float> *)&weights[square::row(i)][square::column(j)] = row;
        });
        __syncthreads();
        total.multiply(lines(weights[0], TSVM_TILE + 4, 1, TSVM_TILE),
                       lines(values + first * job.value.row_stride, 1, job.value.row_stride,
                             job.value_depth - left),
                       0, tsvm_min(end - first, TSVM_TILE));
    }
    float *out = start_of(job.out, 1);
    total.for_each([&](vec4<float> &row, int i, int j) {
        int64_t query = top + square::row(i), column = left + square::column(j);
        FOR_VEC4(n)
            row.at[n] =
                softmax[i].sum != 0 || job.empty_rows_are_nan ? row.at[n] / softmax[i].sum : 0;
        store_vec4(out + query * job.out.row_stride + column, 1,
                   query < job.queries ? job.value_depth - column : 0, row);
    });
}
