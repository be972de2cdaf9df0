/* Attention with no tensor cores. */
#define RESIDENT_BLOCKS 2

#include "ops/compute/cuda/kernels/nn/attention.cuh"
#include "ops/compute/cuda/kernels/tile.cuh"

using square = tile<float, TSVM_TILE>;

/* The scores of one tile of keys at a time pass through shared memory. The SIDE lanes that share a
 * row each hold the same running softmax. */
template <class T> DEVICE void tiled_attention(const tsvm_attention_plan &job) {
    using lines = matrix_fetcher<T, TSVM_TILE>;
    __shared__ __align__(16) float weights[TSVM_TILE][TSVM_TILE + 4];
    const tsvm_attention &sizes = job.attention;
    attention_task<T> task(job, blockIdx.x);
    const T *queries = task.queries(), *keys = task.keys(), *values = task.values();
    int64_t mask = task.mask_offset();
    square total;
    running_softmax<float> softmax[square::ROWS];
    for (int64_t first = task.first_key; first < task.end_key; first += TSVM_TILE) {
        int count = tsvm_min(task.end_key - first, TSVM_TILE);
        square scores;
        scores.multiply(lines(queries, sizes.query.row_stride, 1, task.rows),
                        lines(keys + first * sizes.key.row_stride, sizes.key.row_stride, 1, count),
                        0, sizes.depth, task.rows);
        scores.for_each([&](vec4<float> &x, int i, int j) {
            int64_t key = first + square::column(j);
            int row = square::row(i), seen = task.seen_from(row, key, 4);
            float peak = -INFINITY;
            FOR_VEC4(n) {
                x.at[n] =
                    task.score(x.at[n], n < seen, mask + row * sizes.mask.row_stride + key + n);
                peak = fmaxf(peak, x.at[n]);
            }
            float shrink = softmax[i].raise_to(over_warp(peak, larger(), SIDE));
            FOR_VEC4(n) {
                x.at[n] = softmax[i].weight_of(x.at[n]);
                total.sums[i][j].at[n] *= shrink;
            }
            softmax[i].sum += over_warp(sum_of(x), add(), SIDE);
            *(vec4<float> *)&weights[row][square::column(j)] = x;
        });
        __syncthreads();
        total.multiply(
            matrix_fetcher<float, TSVM_TILE>(weights[0], TSVM_TILE + 4, 1, TSVM_TILE),
            lines(values + first * sizes.value.row_stride, 1, sizes.value.row_stride, task.columns),
            0, count, task.rows);
    }
    attention_task<T>(job, fresh_block_index()).finish([&](auto write) {
        total.for_each([&](vec4<float> &x, int i, int j) {
            write(square::row(i), square::column(j), {x, softmax[i]});
        });
    });
}
TYPED_KERNELS(tiled_attention, tsvm_attention_plan, TSVM_FLOATS)

/* For a tile of one query, as when a decoder takes one token. A team has a lane for each vec4 of
 * the tile. Each team takes keys of its own, and the block merges them at the end. */
template <class T> DEVICE void row_attention(const tsvm_attention_plan &plan) {
    using real = number<T>;
    constexpr int KEYS = TSVM_KEYS_OF_TEAM;
    __shared__ __align__(16) char memory[TSVM_BLOCK_THREADS * sizeof(weighted_vec4<real>)];
    auto *of_thread = (weighted_vec4<real> *)memory;
    const tsvm_attention &job = plan.attention;
    int team = plan.tile_columns / 4, teams = blockDim.x / team, column = threadIdx.x % team * 4;
    FOR_BLOCK(serial, plan.tasks) {
        attention_task<T> task(plan, serial);
        const T *query = task.queries(), *keys = task.keys(), *values = task.values() + column;
        int64_t mask = task.mask_offset();
        weighted_vec4<real> own;
#pragma unroll 1
        for (int64_t round = task.first_key; round < task.end_key; round += teams * KEYS) {
            int64_t first = round + threadIdx.x / team * KEYS;
            int seen = task.seen_from(0, first, KEYS);
            real scores[KEYS] = {}, peak = -INFINITY;
            vec4<real> rows[KEYS];
#pragma unroll 1
            for (int64_t d = column; d < job.depth; d += plan.tile_columns) {
                vec4<real> x = load_vec4(query + d, 1, job.depth - d);
                load_vec4s(
                    rows, [&](int k) { return keys + (first + k) * job.key.row_stride + d; },
                    [&](int k) { return k < seen ? job.depth - d : 0; });
#pragma unroll
                for (int k = 0; k < KEYS; k++)
                    scores[k] = dot(x, rows[k], scores[k]);
            }
#pragma unroll
            for (int k = 0; k < KEYS; k++) {
                scores[k] =
                    task.score(over_warp(scores[k], add(), team), k < seen, mask + first + k);
                peak = fmax(peak, scores[k]);
            }
            load_vec4s(
                rows, [&](int k) { return values + (first + k) * job.value.row_stride; },
                [&](int k) { return scores[k] != -INFINITY ? task.columns - column : 0; });
            real shrink = own.softmax.raise_to(peak);
            FOR_VEC4(i)
                own.total.at[i] *= shrink;
#pragma unroll
            for (int k = 0; k < KEYS; k++) {
                real weight = own.softmax.weight_of(scores[k]);
                own.softmax.sum += weight;
                FOR_VEC4(i)
                    own.total.at[i] += weight * rows[k].at[i];
            }
        }
        of_thread[threadIdx.x] = own;
        __syncthreads();
#pragma unroll 1
        for (int other = 1; other < teams && threadIdx.x < team; other++)
            own.merge(of_thread[other * team + threadIdx.x]);
        __syncthreads();
        task.finish([&](auto write) { write(threadIdx.x / team, column, own); });
    }
}
TYPED_KERNELS(row_attention, tsvm_attention_plan, TSVM_FLOATING)
