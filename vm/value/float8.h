/* PyTorch's 8-bit floats, held as their bits. Narrowing rounds to nearest, ties to even. */
#pragma once

#include "tsvm.h"
#include "vm/value/half.h"

TSVM_PORTABLE bool tsvm_dtype_is_float8(tsvm_dtype dtype) {
    return (dtype >= TSVM_FLOAT8_E5M2 && dtype <= TSVM_FLOAT8_E4M3FNUZ) ||
           dtype == TSVM_FLOAT8_E8M0FNU;
}

/* The four that have a sign. Their bytes hold the patterns of bits, without it. */
typedef struct {
    int fraction_bits, bias;
    uint8_t largest, overflow, nan;
    bool has_negative_zero; /* else that pattern is the only NaN */
} tsvm_float8_format;

TSVM_PORTABLE tsvm_float8_format tsvm_float8_format_of(tsvm_dtype dtype) {
    const tsvm_float8_format e5m2 = {2, 15, 0x7B, 0x7C, 0x7F, true},
                             e4m3fn = {3, 7, 0x7E, 0x7E, 0x7F, true},
                             e5m2fnuz = {2, 16, 0x7F, 0x80, 0x80, false},
                             e4m3fnuz = {3, 8, 0x7F, 0x80, 0x80, false};
    return dtype == TSVM_FLOAT8_E5M2       ? e5m2
           : dtype == TSVM_FLOAT8_E4M3FN   ? e4m3fn
           : dtype == TSVM_FLOAT8_E5M2FNUZ ? e5m2fnuz
                                           : e4m3fnuz;
}

TSVM_PORTABLE float tsvm_power_of_two(int exponent) {
    return tsvm_bits_float((uint32_t)(127 + exponent) << 23);
}

TSVM_PORTABLE float tsvm_float8_to_float(tsvm_dtype dtype, uint8_t bits) {
    if (dtype == TSVM_FLOAT8_E8M0FNU)
        return bits == 0xFF ? NAN : bits == 0 ? 0x1p-127F : tsvm_power_of_two(bits - 127);
    tsvm_float8_format format = tsvm_float8_format_of(dtype);
    int magnitude = bits & 0x7F, exponent = magnitude >> format.fraction_bits;
    float sign = bits >> 7 ? -1.0F : 1.0F;
    if (magnitude > format.largest || bits == format.nan)
        return magnitude == format.overflow ? sign * INFINITY : NAN;
    /* Subnormals share the step of the lowest exponent. */
    int above_lowest = exponent > 0 ? exponent - 1 : 0;
    return sign * (float)(magnitude - (above_lowest << format.fraction_bits)) *
           tsvm_power_of_two(above_lowest + 1 - format.bias - format.fraction_bits);
}

TSVM_PORTABLE uint8_t tsvm_float_to_float8(tsvm_dtype dtype, float number) {
    uint32_t bits = tsvm_float_bits(number), magnitude = bits & 0x7FFFFFFFU;
    /* It has no sign and no fraction, and ties go up from all but the subnormals. */
    if (dtype == TSVM_FLOAT8_E8M0FNU)
        return magnitude >= 0x7F800000U ? 0xFF
               : magnitude == 0x400000U ? 0
                                        : (uint8_t)((magnitude + 0x400000U) >> 23);
    tsvm_float8_format format = tsvm_float8_format_of(dtype);
    int sign = bits >> 24 & 0x80, above_lowest = (int)(magnitude >> 23) - 128 + format.bias;
    if (magnitude > 0x7F800000U)
        return (uint8_t)(sign | format.nan);
    if (above_lowest > 31)
        return (uint8_t)(sign | format.overflow);
    above_lowest = above_lowest > 0 ? above_lowest : 0;
    float per_step = tsvm_power_of_two(format.fraction_bits + format.bias - 1 - above_lowest);
    int pattern = (above_lowest << format.fraction_bits) + (int)rintf(fabsf(number) * per_step);
    if (pattern == 0 && !format.has_negative_zero)
        return 0;
    return (uint8_t)(sign | (pattern > format.largest ? format.overflow : pattern));
}
