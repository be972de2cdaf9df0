/* What kernels are written with. A block has a whole number of warps, along x only. */
#pragma once

#include "tsvm.h"

/* Starts a definition, whose parameter is `job`. Its address may be taken with no copy. A file may
 * first say how many blocks a multiprocessor should hold, which fixes the registers of each; left
 * to choose, ptxas spills a few to fit one more. */
#ifndef RESIDENT_BLOCKS
#define RESIDENT_BLOCKS 0
#endif
#define KERNEL(name, job_type)                                                                     \
    extern "C" __global__ void __launch_bounds__(TSVM_BLOCK_THREADS, RESIDENT_BLOCKS)              \
        name(const __grid_constant__ job_type job)

#define TSVM_KERNEL(file, name, job_type) KERNEL(name, job_type);
#define TSVM_TYPED_KERNEL(file, name, job_type, TYPES)                                             \
    TYPES(TSVM_KERNEL_OF_TYPE, file, name, job_type)

/* Defines NAME_f32 and the like as `name<float>(job)`. */
#define TYPED_KERNELS(name, job_type, TYPES) TYPES(KERNEL_OF_TYPE, name, job_type)
#define KERNEL_OF_TYPE(suffix, dtype, type, name, job_type)                                        \
    KERNEL(name##_##suffix, job_type) {                                                            \
        name<type>(job);                                                                           \
    }

#define DEVICE static __device__ __forceinline__

/* In a template over `real`, the portable function `name` for that type. */
#define FOR_REAL(name) pick<real>(name##_f32, name##_f64)
template <class real, class F32, class F64> DEVICE auto pick(F32 f32, F64 f64) {
    if constexpr (sizeof(real) == sizeof(float))
        return f32;
    else
        return f64;
}

DEVICE int64_t thread_in_grid() {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}
DEVICE int64_t threads_in_grid() {
    return (int64_t)gridDim.x * blockDim.x;
}
DEVICE int lane() {
    return threadIdx.x % TSVM_WARP_THREADS;
}

/* Gives the remainder, and leaves the quotient in `index`. */
DEVICE uint32_t take_digit(uint32_t &index, const tsvm_divisor &base) {
    uint32_t quotient = (__umulhi(index, base.multiplier) + index) >> base.shift;
    uint32_t digit = index - quotient * base.value;
    index = quotient;
    return digit;
}

/* Shares the items below `count` among the grid's threads, its warps or its blocks. */
#define FOR_SHARE(item, count, first, step)                                                        \
    for (int64_t item = (first), end_ = (count); item < end_; item += (step))
#define FOR_THREAD(item, count) FOR_SHARE(item, count, thread_in_grid(), threads_in_grid())
#define FOR_WARP(item, count)                                                                      \
    FOR_SHARE(item, count, thread_in_grid() / TSVM_WARP_THREADS,                                   \
              threads_in_grid() / TSVM_WARP_THREADS)
#define FOR_BLOCK(item, count) FOR_SHARE(item, count, blockIdx.x, gridDim.x)
/* Shares them among the threads of one block. */
#define FOR_MEMBER(item, count) FOR_SHARE(item, count, threadIdx.x, blockDim.x)

constexpr unsigned WHOLE_WARP = 0xFFFFFFFFU;

struct add {
    template <class T> __device__ T operator()(T a, T b) const {
        return a + b;
    }
};
/* Passes over NaN. */
struct larger {
    template <class T> __device__ T operator()(T a, T b) const {
        return fmax(a, b);
    }
};

/* Every thread of the warp, or of the block, must take part, and each gets the result. With a
 * `width`, each run of that many lanes has a result of its own. */
template <class T, class Combine>
DEVICE T over_warp(T value, Combine combine, int width = TSVM_WARP_THREADS) {
    for (int step = width / 2; step > 0; step /= 2)
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, step));
    return value;
}

template <class T, class Combine> DEVICE T over_block(T value, Combine combine) {
    __shared__ T of_warp[TSVM_BLOCK_THREADS / TSVM_WARP_THREADS];
    value = over_warp(value, combine);
    if (blockDim.x == TSVM_WARP_THREADS)
        return value;
    if (lane() == 0)
        of_warp[threadIdx.x / TSVM_WARP_THREADS] = value;
    __syncthreads();
    value = of_warp[0];
    for (unsigned warp = 1; warp < blockDim.x / TSVM_WARP_THREADS; warp++)
        value = combine(value, of_warp[warp]);
    __syncthreads();
    return value;
}

template <class T> DEVICE void move_as(void *to, int64_t to_at, const void *from, int64_t from_at) {
    ((T *)to)[to_at] = ((const T *)from)[from_at];
}

/* Keeps every bit. A complex number is aligned only as its parts are. */
DEVICE void move_element(tsvm_dtype dtype, void *to, int64_t to_at, const void *from,
                         int64_t from_at) {
    struct two_floats {
        uint32_t part[2];
    };
    struct two_doubles {
        uint64_t part[2];
    };
    if (dtype == TSVM_FLOAT32 || dtype == TSVM_INT32 || dtype == TSVM_UINT32)
        move_as<uint32_t>(to, to_at, from, from_at);
    else if (dtype == TSVM_INT64 || dtype == TSVM_FLOAT64 || dtype == TSVM_UINT64)
        move_as<uint64_t>(to, to_at, from, from_at);
    else if (dtype == TSVM_FLOAT16 || dtype == TSVM_BFLOAT16 || dtype == TSVM_INT16 ||
             dtype == TSVM_UINT16)
        move_as<uint16_t>(to, to_at, from, from_at);
    else if (dtype == TSVM_COMPLEX64)
        move_as<two_floats>(to, to_at, from, from_at);
    else if (dtype == TSVM_COMPLEX128)
        move_as<two_doubles>(to, to_at, from, from_at);
    else
        move_as<uint8_t>(to, to_at, from, from_at);
}
