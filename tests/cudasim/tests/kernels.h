/* What the simulator's tests compute both on the host and in a kernel. */
#pragma once

#include "vm/base/portable.h"

typedef struct {
    void *out;
    const void *a, *b;
    int32_t count, choice;
    int64_t table[8];
} test_job;

// clang-format off
#define FUNCTIONS(X, F)                                                                            \
    X(F(sin)(a)) X(F(cos)(a)) X(F(tan)(a)) X(F(exp)(a)) X(F(expm1)(a)) X(F(log)(a))                \
    X(F(log1p)(a)) X(F(log2)(a)) X(F(pow)(a, b)) X(F(atan2)(a, b)) X(F(asin)(a)) X(F(sinh)(a))     \
    X(F(tanh)(a)) X(F(erf)(a)) X(F(erfc)(a)) X(F(lgamma)(F(fabs)(a) + 3)) X(F(cbrt)(a))            \
    X(F(sqrt)(a)) X(F(hypot)(a, b)) X(F(fmod)(a, b)) X(F(round)(a)) X(F(rint)(a)) X(F(floor)(a))   \
    X(F(ceil)(a)) X(F(fmin)(a, b)) X(F(copysign)(a, b)) X(F(nextafter)(a, b)) X(a / b)
#define INTEGER_FUNCTIONS(X)                                                                       \
    X(a / (b | 1)) X(a % (b | 1)) X(a / 7) X((int32_t)a % 1000) X((uint64_t)a / 12345)             \
    X(a >> (b & 63)) X((uint64_t)a << (b & 63)) X((uint64_t)a * b) X((int8_t)a) X((uint16_t)b)     \
    X((int16_t)((int16_t)a * (int8_t)b)) X((int64_t)(int32_t)a * (int32_t)b) X(a < b ? a : b)      \
    X((uint32_t)a >> 5 & 127) X((uint32_t)a << 7 | (uint32_t)a >> 25) X((float)(a >> 2))           \
    X((double)(a >> 2) / 3) X((a < 0) != (b < 0)) X(a >> 12 & 0xFFFFFF)
// clang-format on

#define AS_FLOAT(name) name##f
#define AS_DOUBLE(name) name
#define IF_CHOSEN(x)                                                                               \
    if (choice-- == 0)                                                                             \
        return x;

TSVM_PORTABLE float float_function(int choice, float a, float b) {
    FUNCTIONS(IF_CHOSEN, AS_FLOAT)
    return 0;
}

TSVM_PORTABLE double double_function(int choice, double a, double b) {
    FUNCTIONS(IF_CHOSEN, AS_DOUBLE)
    return 0;
}

TSVM_PORTABLE int64_t integer_function(int choice, int64_t a, int64_t b) {
    INTEGER_FUNCTIONS(IF_CHOSEN)
    return 0;
}

/* A local array, a struct's array and a loop, all indexed differently by each thread. */
TSVM_PORTABLE int64_t wander(const test_job *job, int start) {
    int64_t visits[13];
    for (int i = 0; i < 13; i++)
        visits[i] = i;
    for (int at = start + 1; at != 1; at = at % 2 ? 3 * at + 1 : at / 2)
        visits[at % 13] += job->table[at % 8];
    return visits[start % 13];
}
