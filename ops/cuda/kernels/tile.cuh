/* The product of one tile, which serves matrices and convolutions alike, and its epilogue. */
#pragma once

#include "ops/cuda/kernels/dense.h"
#include "ops/kernels/activation.h"

static __device__ __noinline__ float activate_slowly(float x, tsvm_activation activation) {
    return tsvm_activate(x, activation);
}

template <class T> DEVICE T activate(T x, const tsvm_activation &) {
    return x;
}
DEVICE float activate(float x, const tsvm_activation &activation) {
    if (activation.kind == TSVM_ACT_CLAMP)
        return tsvm_activation_clamp(x, activation.a, activation.b);
    return activation.kind == TSVM_ACT_NONE ? x : activate_slowly(x, activation);
}

/* Writes the element at offset `at`, which is in a column or a channel. */
template <class T>
DEVICE void finish(const tsvm_epilogue &epilogue, void *out, int64_t at, int64_t column, T sum) {
    if (epilogue.bias)
        sum += ((const T *)epilogue.bias)[column];
    if (epilogue.residual)
        sum += ((const T *)epilogue.residual)[at];
    ((T *)out)[at] = activate(sum, epilogue.activation);
}

/* The threads of a block form a square, and each computes a smaller square of the tile. */
constexpr int SIDE = 16, PART = TSVM_TILE / SIDE;
static_assert(SIDE * SIDE == TSVM_BLOCK_THREADS);

/* Which elements of a SIDE-deep slab of an operand a thread fetches: PART lines that are SIDE
 * apart, at one depth. Neighbouring threads go the way in which the operand is contiguous. */
struct fetcher {
    int depth, line;

    __device__ explicit fetcher(bool along_depth)
        : depth(along_depth ? threadIdx.x % SIDE : threadIdx.x / SIDE),
          line(along_depth ? threadIdx.x / SIDE : threadIdx.x % SIDE) {
    }
};

/* The first row and the first column of the tile that this thread computes. */
DEVICE int first_row() {
    return threadIdx.x / SIDE * PART;
}
DEVICE int first_column() {
    return threadIdx.x % SIDE * PART;
}

/* Each operand is a fetcher with a method `fetch(k, out)`, which gives its PART elements at depth
 * k, with 0 for any that is out of range. */
template <class T, class A, class B>
DEVICE void multiply_tile(const A &a, const B &b, int64_t depth, T (&sums)[PART][PART]) {
    /* The padding spreads a column over the banks, and keeps rows aligned for vector loads. */
    __shared__ __align__(16) T slab_a[SIDE][TSVM_TILE + PART], slab_b[SIDE][TSVM_TILE + PART];
    struct __align__(16) strip {
        T at[PART];
    };
    for (int64_t start = 0; start < depth; start += SIDE) {
        T from_a[PART], from_b[PART];
        a.fetch(start + a.depth, from_a);
        b.fetch(start + b.depth, from_b);
#pragma unroll
        for (int i = 0; i < PART; i++) {
            slab_a[a.depth][a.line + i * SIDE] = from_a[i];
            slab_b[b.depth][b.line + i * SIDE] = from_b[i];
        }
        __syncthreads();
#pragma unroll(sizeof(T) == sizeof(float) ? SIDE : 1)
        for (int k = 0; k < SIDE; k++) {
            strip rows = *(const strip *)&slab_a[k][first_row()];
            strip columns = *(const strip *)&slab_b[k][first_column()];
#pragma unroll
            for (int i = 0; i < PART * PART; i++)
                sums[i / PART][i % PART] += rows.at[i / PART] * columns.at[i % PART];
        }
        __syncthreads();
    }
}
