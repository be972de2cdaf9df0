/* The product of one tile, which serves matrices, convolutions and attention alike.
 *
 * The operands pass through shared memory in slabs. Each thread fetches one vec4 of each operand's
 * next slab into registers while it multiplies this one, so there is one barrier to a slab. */
#pragma once

#include "ops/compute/cuda/kernels/tiling.cuh"

/* The threads of a block form a square. */
constexpr int SIDE = 16;
static_assert(SIDE * SIDE == TSVM_BLOCK_THREADS && 4 * SIDE == TSVM_TILE);

template <int TILE> constexpr int SLAB_DEPTH = 4 * TSVM_BLOCK_THREADS / TILE;

/* Which vec4 of a slab a thread fetches. A line is a row of the left operand, or a column of the
 * right one. The vec4, and neighbouring threads, go the way in which the operand is contiguous. */
template <int TILE> struct fetcher {
    bool along_depth;
    int depth, line;

    __device__ explicit fetcher(bool along_depth)
        : along_depth(along_depth),
          depth(along_depth ? threadIdx.x * 4 % SLAB_DEPTH<TILE> : threadIdx.x * 4 / TILE),
          line(along_depth ? threadIdx.x * 4 / SLAB_DEPTH<TILE> : threadIdx.x * 4 % TILE) {
    }
};

/* The `lines` lines of a matrix that start at `first`. */
template <class T, int TILE> struct matrix_fetcher : fetcher<TILE> {
    const T *data;
    int64_t depth_stride, vec4_stride;
    int lines_left;

    __device__ matrix_fetcher(const T *first, int64_t line_stride, int64_t depth_stride,
                              int64_t lines)
        : fetcher<TILE>(line_stride != 1 || depth_stride == 1), depth_stride(depth_stride),
          vec4_stride(this->along_depth ? depth_stride : 1),
          lines_left(tsvm_min(lines, TILE) - this->line) {
        data = first + (lines_left > 0 ? this->line * line_stride : 0) + this->depth * depth_stride;
    }

    /* The large tile has no registers to spare, and takes only whole slabs of aligned vec4s. For a
     * line that does not exist it reads the first, and that sum is never written. */
    __device__ vec4<number<T>> fetch(int k, int end) const {
        if constexpr (TILE == TSVM_LARGE_TILE)
            return k < end ? load_vec4(data + k * depth_stride) : vec4<T>{};
        int depths_left = end - k - this->depth;
        int count = this->along_depth ? depths_left : lines_left;
        return load_vec4(data + k * depth_stride, vec4_stride,
                         depths_left > 0 && lines_left > 0 ? count : 0);
    }
};

/* A thread's share of a tile: 4 or 8 rows, of 1 or 2 vec4s each. Its vec4s are TSVM_TILE apart, so
 * that a warp reads a slab with no conflict of banks. */
template <class N, int TILE> struct tile {
    static constexpr int VEC4S = TILE / TSVM_TILE, ROWS = 4 * VEC4S, DEPTH = SLAB_DEPTH<TILE>;
    /* The padding spreads a column over the banks, and keeps vec4s aligned. */
    using slab = N[DEPTH][TILE + 4];

    vec4<N> sums[ROWS][VEC4S] = {};

    DEVICE int row(int i) {
        return i / 4 * TSVM_TILE + threadIdx.x / SIDE * 4 + i % 4;
    }
    DEVICE int column(int j) {
        return j * TSVM_TILE + threadIdx.x % SIDE * 4;
    }

    /* Of two buffers, for two operands. */
    DEVICE slab &slab_of(int buffer, int operand) {
        __shared__ __align__(16) slab slabs[2][2];
        return slabs[buffer][operand];
    }

    DEVICE void put(slab &to, const fetcher<TILE> &place, const vec4<N> &x) {
        if (place.along_depth) {
            FOR_VEC4(i)
                to[place.depth + i][place.line] = x.at[i];
        } else {
            *(vec4<N> *)&to[place.depth][place.line] = x;
        }
    }

    __device__ __forceinline__ void add_product(const slab &a, const slab &b) {
#pragma unroll(sizeof(N) == sizeof(float) ? DEPTH : 1)
        for (int k = 0; k < DEPTH; k++) {
            vec4<N> rows[VEC4S], columns[VEC4S];
#pragma unroll
            for (int j = 0; j < VEC4S; j++) {
                rows[j] = load_vec4(&a[k][row(4 * j)]);
                columns[j] = load_vec4(&b[k][column(j)]);
            }
            for_each([&](vec4<N> &sum, int i, int j) {
                FOR_VEC4(n)
                    sum.at[n] += rows[i / 4].at[i % 4] * columns[j].at[n];
            });
        }
    }

    /* Adds the product over the depths from `start` to `end`. Each operand is a fetcher whose
     * method `fetch(k, end)` gives its vec4 of the slab at depth k, with 0 for any beyond `end`.
     * Threads that hold only rows from `rows` on fetch, but do not multiply. */
    template <class A, class B>
    __device__ __forceinline__ void multiply(const A &a, const B &b, int start, int end,
                                             int rows = TILE) {
        /* The first round only fetches, and the last only multiplies. */
        int buffer = 0;
#pragma unroll 1
        for (int k = start; k < end + DEPTH; k += DEPTH, buffer ^= 1) {
            vec4<N> from_a = a.fetch(k, end), from_b = b.fetch(k, end);
            if (k > start && (rows == TILE || row(0) < rows))
                add_product(slab_of(buffer ^ 1, 0), slab_of(buffer ^ 1, 1));
            put(slab_of(buffer, 0), a, from_a);
            put(slab_of(buffer, 1), b, from_b);
            __syncthreads();
        }
    }

    template <class Visit> __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
        for (int i = 0; i < ROWS; i++)
#pragma unroll
            for (int j = 0; j < VEC4S; j++)
                visit(sums[i][j], i, j);
    }
};

/* One block's part of a tsvm_tiling. */
template <class N, int TILE> struct tile_task : tile<N, TILE> {
    static constexpr bool CAN_SPLIT = std::is_same_v<N, float> && TILE == TSVM_TILE;
    const tsvm_tiling &tiling;

    __device__ explicit tile_task(const tsvm_tiling &tiling) : tiling(tiling) {
    }

    /* Whether this block now has the whole sums, and must write them. */
    template <class A, class B>
    __device__ __forceinline__ bool compute(const A &a, const B &b, int depth) {
        int start = CAN_SPLIT ? blockIdx.y * tiling.part_depth : 0;
        this->multiply(a, b, start, CAN_SPLIT ? min(start + tiling.part_depth, depth) : depth);
        if constexpr (CAN_SPLIT)
            return tiling.parts == 1 || join_parts(tiling, &this->sums[0][0]);
        return true;
    }
};
