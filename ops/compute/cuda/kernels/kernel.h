/* What the header of each .cu file starts with. Such a header lists the file's kernels, and a line
 * of it is a prototype to CUDA and a typed launcher to C. */
#pragma once

#include "ops/compute/cuda/runtime/threads.h"
#include "vm/base/portable.h"

/* The lists of types that a kernel may be made for: a suffix, a dtype and a CUDA type. */
#define TSVM_REALS(X, ...)                                                                         \
    X(f32, TSVM_FLOAT32, float, __VA_ARGS__)                                                       \
    X(f64, TSVM_FLOAT64, double, __VA_ARGS__)
#define TSVM_NUMBERS(X, ...) TSVM_REALS(X, __VA_ARGS__) X(i64, TSVM_INT64, int64_t, __VA_ARGS__)
#define TSVM_HALVES(X, ...)                                                                        \
    X(f16, TSVM_FLOAT16, float16, __VA_ARGS__)                                                     \
    X(bf16, TSVM_BFLOAT16, bfloat16, __VA_ARGS__)
#define TSVM_FLOATS(X, ...)                                                                        \
    X(f32, TSVM_FLOAT32, float, __VA_ARGS__)                                                       \
    TSVM_HALVES(X, __VA_ARGS__)
#define TSVM_FLOATING(X, ...) TSVM_REALS(X, __VA_ARGS__) TSVM_HALVES(X, __VA_ARGS__)
#define TSVM_FACTORS(X, ...) TSVM_NUMBERS(X, __VA_ARGS__) TSVM_HALVES(X, __VA_ARGS__)

#define TSVM_KERNEL_OF_TYPE(suffix, dtype, type, file, name, job_type)                             \
    TSVM_KERNEL(file, name##_##suffix, job_type)

/* Divides numbers below 2^31 with a multiplication and a shift. */
typedef struct {
    uint32_t value, multiplier, shift;
} tsvm_divisor;

/* `value` is from 1 to 2^31. */
static inline tsvm_divisor tsvm_divisor_of(int64_t value) {
    tsvm_divisor divisor = {(uint32_t)value, 0, 0};
    while ((int64_t)1 << divisor.shift < value)
        divisor.shift++;
    uint64_t excess = ((uint64_t)1 << divisor.shift) - value;
    divisor.multiplier = (uint32_t)((excess << 32) / value + 1);
    return divisor;
}

#ifdef __CUDACC__
#include "ops/compute/cuda/kernels/device.cuh"
#else
#include "ops/compute/cuda/runtime/launch.h"
#endif
