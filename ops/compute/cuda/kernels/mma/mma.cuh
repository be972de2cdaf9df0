/* The instructions of the tensor cores, and the layout of their operands in shared memory. */
#pragma once

#include "ops/compute/cuda/kernels/mma/mma.h"
#include "ops/compute/cuda/kernels/vec4.cuh"

using chunk = uint4;

#if __CUDA_ARCH__ >= 800
constexpr bool HAS_ASYNCHRONOUS_COPIES = true;
#else
constexpr bool HAS_ASYNCHRONOUS_COPIES = false;
#endif

/* Where a chunk lies in a matrix whose rows have CHUNKS of them. The exclusive or sends one column
 * of any eight rows, which ldmatrix reads at once, to different banks. */
template <int CHUNKS> DEVICE int swizzle(int row, int column) {
    static_assert(CHUNKS == 4 || CHUNKS % 8 == 0);
    return row * CHUNKS + (column ^ (CHUNKS == 4 ? row / 2 & 3 : row & 7));
}

/* From aligned global memory, or zeros where it does not exist. The copy has landed once its group
 * has been awaited. Before compute capability 8.0 it is a plain one. */
DEVICE void start_copy(chunk *to, const void *from, bool exists) {
#if __CUDA_ARCH__ >= 800
    if (exists)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                     :
                     : "r"((uint32_t)__cvta_generic_to_shared(to)),
                       "l"(__cvta_generic_to_global(from))
                     : "memory");
    else
        *to = {};
#else
    *to = exists ? *(const chunk *)from : chunk{};
#endif
}

DEVICE void end_group() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* The whole block can then read all but the last PENDING groups. */
template <int PENDING> DEVICE void await_groups() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
#endif
    __syncthreads();
}

/* With any stride and alignment. Only the first `count` elements exist, and the others are 0. */
template <class T> DEVICE void start_copy(chunk *to, const T *from, int64_t stride, int count) {
    if (count <= 0 || (stride == 1 && count >= TSVM_CHUNK && (uintptr_t)from % sizeof(chunk) == 0))
        return start_copy(to, from, count > 0);
    uint32_t words[4] = {};
#pragma unroll
    for (int i = 0; i < TSVM_CHUNK; i++)
        if (i < count)
            words[i / 2] |= (uint32_t)from[i * stride].bits << i % 2 * 16;
    *to = {words[0], words[1], words[2], words[3]};
}

template <class T> DEVICE uint32_t pack(float low, float high) {
#if __CUDA_ARCH__ >= 800
    uint32_t pair;
    if constexpr (std::is_same_v<T, float16>)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return T(low).bits | (uint32_t)T(high).bits << 16;
#endif
}

/* A lane's share of 16 lines by 16 depths, as four blocks of 8 by 8. In a left operand the blocks
 * step through the lines first, and in a right one through the depths. */
struct fragment {
    uint32_t block[4];
};

enum operand_side { LEFT, RIGHT };

/* From a swizzled matrix whose rows are lines, or if ALONG_DEPTH is false, depths. */
template <operand_side SIDE, bool ALONG_DEPTH, int CHUNKS>
DEVICE fragment load_fragment(const chunk *matrix, int line, int depth) {
    int block = lane() / 8;
    line += 8 * (SIDE == LEFT ? block % 2 : block / 2);
    depth += 8 * (SIDE == LEFT ? block / 2 : block % 2);
    uint32_t address = __cvta_generic_to_shared(
        matrix + (ALONG_DEPTH ? swizzle<CHUNKS>(line + lane() % 8, depth / 8)
                              : swizzle<CHUNKS>(depth + lane() % 8, line / 8)));
    fragment x;
#define LOAD_MATRICES(form)                                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0,%1,%2,%3}, [%4];"           \
                 : "=r"(x.block[0]), "=r"(x.block[1]), "=r"(x.block[2]), "=r"(x.block[3])          \
                 : "r"(address)                                                                    \
                 : "memory")
    if constexpr (ALONG_DEPTH)
        LOAD_MATRICES("");
    else
        LOAD_MATRICES(".trans");
#undef LOAD_MATRICES
    return x;
}

/* A lane's share of 16 by 8 sums is a vec4: two neighbours in this row and column, and then the two
 * that are eight rows further down. */
DEVICE int row_of_lane() {
    return lane() / 4;
}
DEVICE int column_of_lane() {
    return lane() % 4 * 2;
}

/* Adds a product of 16 by 16 to sums[0] and, for its last eight columns, sums[1]. */
template <class T>
DEVICE void multiply_add(vec4<float> *sums, const fragment &a, const fragment &b) {
#define SUMS "+f"(sums[j].at[0]), "+f"(sums[j].at[1]), "+f"(sums[j].at[2]), "+f"(sums[j].at[3])
#define MULTIPLY(type)                                                                             \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                    \
                 "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                           \
                 : SUMS                                                                            \
                 : "r"(a.block[0]), "r"(a.block[1]), "r"(a.block[2]), "r"(a.block[3]),             \
                   "r"(b.block[2 * j]), "r"(b.block[2 * j + 1]))
#pragma unroll
    for (int j = 0; j < 2; j++) {
#if __CUDA_ARCH__ >= 800
        if constexpr (std::is_same_v<T, float16>)
            MULTIPLY("f16");
        else
            MULTIPLY("bf16");
#else
#pragma unroll
        for (int k = 0; k < 2; k++)
            asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                         "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                         : SUMS
                         : "r"(a.block[2 * k]), "r"(a.block[2 * k + 1]), "r"(b.block[2 * j + k]));
#endif
    }
#undef MULTIPLY
#undef SUMS
}
