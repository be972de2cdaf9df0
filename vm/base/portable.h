/* For code that is compiled both as C and as CUDA. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define TSVM_PORTABLE static __host__ __device__ inline
#else
#define TSVM_PORTABLE static inline
#endif

#define TSVM_PASTE_(a, b) a##_##b
#define TSVM_PASTE(a, b) TSVM_PASTE_(a, b)

TSVM_PORTABLE int64_t tsvm_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}
TSVM_PORTABLE int64_t tsvm_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}
/* For a >= 0 and b > 0. */
TSVM_PORTABLE int64_t tsvm_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}
TSVM_PORTABLE int64_t tsvm_round_up(int64_t a, int64_t b) {
    return tsvm_ceil_div(a, b) * b;
}

/* Truncates. NaN and values out of range give INT64_MIN, as they do in PyTorch on x86. */
TSVM_PORTABLE int64_t tsvm_float_to_int(double number) {
    return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}
TSVM_PORTABLE uint64_t tsvm_float_to_unsigned(double x) {
    return x >= 0x1p63 && x < 0x1p64 ? (uint64_t)x : (uint64_t)tsvm_float_to_int(x);
}

TSVM_PORTABLE uint32_t tsvm_float_bits(float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}
TSVM_PORTABLE float tsvm_bits_float(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}
