/* Reads and writes element `at` of an array of any dtype but the float8 ones, converting as a cast
 * of tensors does: tsvm_load_f32, tsvm_store_f32, and the same for f64, i64 and c128. A loop should
 * give them a constant dtype, which leaves no switch. */
#pragma once

#include "tsvm.h"
#include "vm/value/float8.h"

#define TSVM_TEMPLATE "ops/compute/portable/element.inc"
#include "ops/compute/portable/for_numbers.h"

#define TSVM_EACH_REAL_DTYPE(X)                                                                    \
    X(TSVM_BOOL8)                                                                                  \
    X(TSVM_UINT8)                                                                                  \
    X(TSVM_INT8)                                                                                   \
    X(TSVM_INT16)                                                                                  \
    X(TSVM_INT32)                                                                                  \
    X(TSVM_INT64)                                                                                  \
    X(TSVM_UINT16)                                                                                 \
    X(TSVM_UINT32)                                                                                 \
    X(TSVM_UINT64)                                                                                 \
    X(TSVM_FLOAT16)                                                                                \
    X(TSVM_BFLOAT16)                                                                               \
    X(TSVM_FLOAT32)                                                                                \
    X(TSVM_FLOAT64)

/* Integers and bools, whose bits int64 holds. */
TSVM_PORTABLE bool tsvm_dtype_is_whole(tsvm_dtype dtype) {
    return dtype <= TSVM_INT64 || dtype == TSVM_BOOL8 ||
           (dtype >= TSVM_UINT16 && dtype <= TSVM_UINT64);
}

/* Whether a cast goes through int64; any other goes through float64, or something narrower. */
TSVM_PORTABLE bool tsvm_casts_as_whole(tsvm_dtype to, tsvm_dtype from) {
    return tsvm_dtype_is_whole(from == TSVM_UINT64 ? to : from);
}

typedef struct {
    double re, im;
} tsvm_c128;

TSVM_PORTABLE tsvm_c128 tsvm_c128_of(double re, double im) {
    tsvm_c128 z = {re, im};
    return z;
}

TSVM_PORTABLE tsvm_c128 tsvm_load_c128(tsvm_dtype dtype, const void *data, int64_t at) {
    tsvm_c128 z = {tsvm_load_f64(dtype, data, at), 0};
    if (dtype == TSVM_COMPLEX64)
        z.im = ((const float *)data)[2 * at + 1];
    else if (dtype == TSVM_COMPLEX128)
        z.im = ((const double *)data)[2 * at + 1];
    return z;
}

TSVM_PORTABLE void tsvm_store_c128(tsvm_dtype dtype, void *data, int64_t at, tsvm_c128 z) {
    tsvm_store_f64(dtype, data, at, dtype == TSVM_BOOL8 && z.re == 0 ? z.im : z.re);
    if (dtype == TSVM_COMPLEX64)
        ((float *)data)[2 * at + 1] = (float)z.im;
    else if (dtype == TSVM_COMPLEX128)
        ((double *)data)[2 * at + 1] = z.im;
}

/* Casts one element, where either dtype is a float8 one. */
TSVM_PORTABLE void tsvm_cast_float8(tsvm_dtype to, void *target, int64_t target_at, tsvm_dtype from,
                                    const void *source, int64_t source_at) {
    float x = tsvm_dtype_is_float8(from)
                  ? tsvm_float8_to_float(from, ((const uint8_t *)source)[source_at])
                  : tsvm_load_f32(from, source, source_at);
    if (tsvm_dtype_is_float8(to))
        ((uint8_t *)target)[target_at] = tsvm_float_to_float8(to, x);
    else
        tsvm_store_f32(to, target, target_at, x);
}
