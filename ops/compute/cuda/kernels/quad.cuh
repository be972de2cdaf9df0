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

template <class T> struct alignas(sizeof(T) == 2 ? 8 : 16) quad { T at[4]; };

#define FOR_QUAD(i) _Pragma("unroll") for (int i = 0; i < 4; i++)

template <class T, class Int> DEVICE bool is_whole_quad(const T *first, int64_t stride, Int count) {
    return stride == 1 && count >= 4 && (uintptr_t)first % alignof(quad<T>) == 0;
}

/* `first` must be aligned. */
template <class T> DEVICE quad<number<T>> load_quad(const T *first) {
    quad<T> stored = *(const quad<T> *)first;
    return {stored.at[0], stored.at[1], stored.at[2], stored.at[3]};
}

/* Only the first `count` exist, which may be more than 4 or less than 0. The others read as 0. */
template <class T, class Int>
DEVICE quad<number<T>> load_quad(const T *first, int64_t stride, Int count) {
    if (is_whole_quad(first, stride, count))
        return load_quad(first);
    quad<number<T>> x = {};
    FOR_QUAD(i)
        if (i < count)
            x.at[i] = first[i * stride];
    return x;
}

template <class T, class Int>
DEVICE void store_quad(T *first, int64_t stride, Int count, const quad<number<T>> &x) {
    if (is_whole_quad(first, stride, count)) {
        *(quad<T> *)first = {x.at[0], x.at[1], x.at[2], x.at[3]};
        return;
    }
    FOR_QUAD(i)
        if (i < count)
            first[i * stride] = x.at[i];
}

template <class T> DEVICE void operator+=(quad<T> &sum, const quad<T> &x) {
    FOR_QUAD(i)
        sum.at[i] += x.at[i];
}

template <class T> DEVICE T dot(const quad<T> &a, const quad<T> &b, T sum) {
    FOR_QUAD(i)
        sum += a.at[i] * b.at[i];
    return sum;
}
