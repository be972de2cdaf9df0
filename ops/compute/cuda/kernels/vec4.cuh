/* Four elements at a time, which is one 16-byte access in float32 where they are aligned. */
#pragma once

#include <type_traits>

#include "ops/compute/cuda/kernels/kernel.h"
#include "vm/value/half.h"

/* Elements that are stored in 16 bits, and computed as floats. */
struct float16 {
    uint16_t bits;

    float16() = default;
    __device__ float16(float number) {
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(number));
    }
    __device__ operator float() const {
        float number;
        asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(bits));
        return number;
    }
};

struct bfloat16 {
    uint16_t bits;

    bfloat16() = default;
    __device__ bfloat16(float number) : bits(tsvm_float_to_bfloat16(number)) {
    }
    __device__ operator float() const {
        return tsvm_bfloat16_to_float(bits);
    }
};

/* What an element of type T is computed as. */
template <class T> using number = std::conditional_t<sizeof(T) == 2, float, T>;

template <class T> struct alignas(sizeof(T) == 2 ? 8 : 16) vec4 { T at[4]; };

#define FOR_VEC4(i) _Pragma("unroll") for (int i = 0; i < 4; i++)

template <class T, class Int> DEVICE bool is_whole_vec4(const T *first, int64_t stride, Int count) {
    return stride == 1 && count >= 4 && (uintptr_t)first % alignof(vec4<T>) == 0;
}

/* `first` must be aligned. */
template <class T> DEVICE vec4<number<T>> load_vec4(const T *first) {
    vec4<T> stored = *(const vec4<T> *)first;
    return {stored.at[0], stored.at[1], stored.at[2], stored.at[3]};
}

/* Only the first `count` exist, which may be more than 4 or less than 0. The others read as 0. */
template <class T, class Int>
DEVICE vec4<number<T>> load_vec4(const T *first, int64_t stride, Int count) {
    if (is_whole_vec4(first, stride, count))
        return load_vec4(first);
    vec4<number<T>> x = {};
    FOR_VEC4(i)
        if (i < count)
            x.at[i] = first[i * stride];
    return x;
}

/* Vec4 j has `count(j)` contiguous elements from `first(j)` on. Where all are whole or empty, their
 * loads are in flight together. */
template <class N, int COUNT, class First, class Count>
DEVICE void load_vec4s(vec4<N> (&x)[COUNT], First first, Count count) {
    bool are_whole = true;
#pragma unroll
    for (int j = 0; j < COUNT; j++)
        are_whole &= count(j) <= 0 || is_whole_vec4(first(j), 1, count(j));
    if (are_whole && count(0) > 0) {
#pragma unroll
        for (int j = 0; j < COUNT; j++)
            x[j] = load_vec4(count(j) > 0 ? first(j) : first(0));
#pragma unroll
        for (int j = 1; j < COUNT; j++)
            x[j] = count(j) > 0 ? x[j] : vec4<N>{};
        return;
    }
#pragma unroll
    for (int j = 0; j < COUNT; j++)
        FOR_VEC4(i)
            x[j].at[i] = i < count(j) ? (N)first(j)[i] : 0;
}

/* Aligned, and past this multiprocessor's cache, which other blocks' writes do not reach. */
DEVICE vec4<float> load_fresh_vec4(const float *first) {
    float4 x = __ldcg((const float4 *)first);
    return {x.x, x.y, x.z, x.w};
}
DEVICE vec4<double> load_fresh_vec4(const double *first) {
    double2 low = __ldcg((const double2 *)first), high = __ldcg((const double2 *)first + 1);
    return {low.x, low.y, high.x, high.y};
}

template <class T, class Int>
DEVICE void store_vec4(T *first, int64_t stride, Int count, const vec4<number<T>> &x) {
    if (is_whole_vec4(first, stride, count)) {
        *(vec4<T> *)first = {x.at[0], x.at[1], x.at[2], x.at[3]};
        return;
    }
    FOR_VEC4(i)
        if (i < count)
            first[i * stride] = x.at[i];
}

template <class T> DEVICE void operator+=(vec4<T> &sum, const vec4<T> &x) {
    FOR_VEC4(i)
        sum.at[i] += x.at[i];
}

template <class T> DEVICE T sum_of(const vec4<T> &x) {
    return (x.at[0] + x.at[1]) + (x.at[2] + x.at[3]);
}

template <class T> DEVICE T dot(const vec4<T> &a, const vec4<T> &b, T sum) {
    FOR_VEC4(i)
        sum += a.at[i] * b.at[i];
    return sum;
}
