/* The product of one tile on tensor cores, which serves matrices and convolutions.
 *
 * The operands pass through a ring of slabs in shared memory, whose copies run two or three slabs
 * ahead of the products. The sums leave through the same memory, so that they are written in rows.
 */
#pragma once

#include "ops/compute/cuda/kernels/mma/mma.cuh"
#include "ops/compute/cuda/kernels/tiling.cuh"

constexpr int DEPTH = TSVM_MMA_SLAB_DEPTH, CHUNKS_DEEP = DEPTH / TSVM_CHUNK;

/* Which chunks of a slab a thread copies: one, or in the large tile a second too, which is half the
 * lines or half the depths further. They go the way in which the operand is contiguous. */
template <int TILE> struct loader {
    static constexpr int CHUNKS = TILE / TSVM_TILE, CHUNKS_WIDE = TILE / TSVM_CHUNK;
    bool along_depth;
    int line, depth;

    __device__ explicit loader(bool along_depth)
        : along_depth(along_depth),
          line(along_depth ? threadIdx.x / CHUNKS_DEEP : threadIdx.x % CHUNKS_WIDE * TSVM_CHUNK),
          depth(along_depth ? threadIdx.x % CHUNKS_DEEP * TSVM_CHUNK : threadIdx.x / CHUNKS_WIDE) {
    }

    __device__ chunk *target(chunk *slab, int i) const {
        return slab + i * TSVM_BLOCK_THREADS +
               (along_depth ? swizzle<CHUNKS_DEEP>(line, depth / TSVM_CHUNK)
                            : swizzle<CHUNKS_WIDE>(depth, line / TSVM_CHUNK));
    }

    template <operand_side SIDE>
    __device__ fragment read(const chunk *slab, int first_line, int first_depth) const {
        return along_depth ? load_fragment<SIDE, true, CHUNKS_DEEP>(slab, first_line, first_depth)
                           : load_fragment<SIDE, false, CHUNKS_WIDE>(slab, first_line, first_depth);
    }
};

/* The `lines` lines of a matrix that start at `first`. The large tile takes only aligned chunks. */
template <class T, int TILE> struct matrix_loader : loader<TILE> {
    const T *data;
    int64_t line_stride, depth_stride;
    int lines_left;

    __device__ matrix_loader(const T *first, int64_t line_stride, int64_t depth_stride,
                             int64_t lines)
        : loader<TILE>(line_stride != 1 || depth_stride == 1),
          data(first + this->line * line_stride + this->depth * depth_stride),
          line_stride(line_stride), depth_stride(depth_stride),
          lines_left(tsvm_min(lines, TILE) - this->line) {
    }

    __device__ void start(chunk *slab, int k, int end) const {
#pragma unroll
        for (int i = 0; i < this->CHUNKS; i++) {
            int down = this->along_depth ? i * TILE / 2 : 0;
            int deep = k + (this->along_depth ? 0 : i * DEPTH / 2);
            const T *from = data + down * line_stride + deep * depth_stride;
            int depths_left = end - deep - this->depth;
            bool exists = depths_left > 0 && lines_left > down;
            if constexpr (TILE == TSVM_LARGE_TILE)
                start_copy(this->target(slab, i), from, exists);
            else
                start_copy(this->target(slab, i), from, this->along_depth ? depth_stride : 1,
                           !exists             ? 0
                           : this->along_depth ? depths_left
                                               : lines_left);
        }
    }
};

/* One block's part of a tsvm_tiling. Its warps are two down and four across. */
template <class T, int TILE> struct mma_tile {
    static constexpr int DOWN = TILE / 2 / 16, ACROSS = TILE / 4 / 8;
    /* Plain copies overlap only with other blocks' products, so leave those the memory. */
    static constexpr int STAGES = TILE == TSVM_TILE && HAS_ASYNCHRONOUS_COPIES ? 4 : 3;
    static constexpr int SLAB = TILE * CHUNKS_DEEP;

    vec4<float> sums[DOWN * ACROSS] = {};

    DEVICE int warp_top() {
        return threadIdx.x / TSVM_WARP_THREADS / 4 * (TILE / 2);
    }
    DEVICE int warp_left() {
        return threadIdx.x / TSVM_WARP_THREADS % 4 * (TILE / 4);
    }
    DEVICE chunk *slab_of(int stage, int operand) {
        __shared__ chunk slabs[STAGES * 2 * SLAB];
        return slabs + (stage * 2 + operand) * SLAB;
    }

    template <class A, class B>
    __device__ __forceinline__ void add_product(const A &a, const B &b, int stage) {
#pragma unroll
        for (int k = 0; k < DEPTH; k += 16) {
            fragment right[ACROSS / 2];
#pragma unroll
            for (int j = 0; j < ACROSS / 2; j++)
                right[j] = b.template read<RIGHT>(slab_of(stage, 1), warp_left() + 16 * j, k);
#pragma unroll
            for (int i = 0; i < DOWN; i++) {
                fragment left = a.template read<LEFT>(slab_of(stage, 0), warp_top() + 16 * i, k);
#pragma unroll
                for (int j = 0; j < ACROSS / 2; j++)
                    multiply_add<T>(&sums[i * ACROSS + 2 * j], left, right[j]);
            }
        }
    }

    /* Each operand is a loader whose method `start(slab, k, end)` copies its chunks of the slab at
     * depth k, with 0 for any beyond `end`. Gives whether this block has the whole sums. */
    template <class A, class B>
    __device__ __forceinline__ bool compute(const tsvm_tiling &tiling, const A &a, const B &b,
                                            int depth) {
        constexpr int LEAD = (STAGES - 1) * DEPTH;
        int first = TILE == TSVM_TILE ? blockIdx.y * tiling.part_depth : 0;
        int end = min(first + tiling.part_depth, depth);
        /* A round fills the slab that the round before multiplied, and multiplies the next. */
#pragma unroll 1
        for (int k = first, stage = 0; k < end + LEAD; k += DEPTH) {
            bool multiplies = k >= first + LEAD;
            if (multiplies)
                await_groups<STAGES - 2>();
            if (k < end) {
                a.start(slab_of(stage, 0), k, end);
                b.start(slab_of(stage, 1), k, end);
            }
            end_group();
            stage = stage == STAGES - 1 ? 0 : stage + 1;
            if (multiplies)
                add_product(a, b, stage);
        }
        if constexpr (TILE == TSVM_TILE)
            return tiling.parts == 1 || join_parts(tiling, sums);
        return true;
    }

    /* Calls `visit(row, column, sums)` for each vec4 of the tile. Neighbouring threads get
     * neighbouring vec4s of a row, or with `by_rows` of a column. */
    template <class Visit> __device__ __forceinline__ void for_each(bool by_rows, Visit visit) {
        /* The padding spreads a warp's pairs over the banks. */
        constexpr int ROWS = TSVM_TILE, VEC4S = TILE / 4, STRIDE = TILE + 8;
        static_assert(ROWS * STRIDE * sizeof(float) <= STAGES * 2 * SLAB * sizeof(chunk));
        float *staged = (float *)slab_of(0, 0);
#pragma unroll 1
        for (int top = 0; top < TILE; top += ROWS) {
            __syncthreads();
            if (warp_top() / ROWS == top / ROWS) {
                float *corner = staged + (warp_top() % ROWS + row_of_lane()) * STRIDE +
                                warp_left() + column_of_lane();
#pragma unroll
                for (int n = 0; n < DOWN * ACROSS; n++) {
                    float *pair = corner + n / ACROSS * 16 * STRIDE + n % ACROSS * 8;
                    *(float2 *)pair = {sums[n].at[0], sums[n].at[1]};
                    *(float2 *)(pair + 8 * STRIDE) = {sums[n].at[2], sums[n].at[3]};
                }
            }
            __syncthreads();
#pragma unroll 1
            for (uint32_t item = threadIdx.x; item < ROWS * VEC4S; item += TSVM_BLOCK_THREADS) {
                int row = by_rows ? item % ROWS : item / VEC4S;
                int column = 4 * (by_rows ? item / ROWS : item % VEC4S);
                visit(top + row, column, load_vec4(staged + row * STRIDE + column));
            }
        }
    }
};
