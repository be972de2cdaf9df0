/* float16 and bfloat16, held as their bits. Narrowing rounds to nearest, ties to even. */
#pragma once

#include "vm/base/portable.h"

TSVM_PORTABLE float tsvm_float16_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000U) << 16, magnitude = half & 0x7FFFU;
    if (magnitude >= 0x7C00U)
        return tsvm_bits_float(sign | 0x7F800000U | magnitude << 13);
    if (magnitude < 0x400U)
        return tsvm_bits_float(sign | tsvm_float_bits((float)magnitude * 0x1p-24F));
    return tsvm_bits_float(sign | ((magnitude << 13) + (112U << 23)));
}

TSVM_PORTABLE uint16_t tsvm_float_to_float16(float number) {
    uint32_t bits = tsvm_float_bits(number), sign = bits >> 16 & 0x8000U;
    uint32_t magnitude = bits & 0x7FFFFFFFU;
    if (magnitude >= 0x47800000U)
        return (uint16_t)(sign | (magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U));
    /* Adding a half leaves a subnormal, rounded by the hardware, in the lowest bits. */
    if (magnitude < 0x38800000U)
        return (uint16_t)(sign | (tsvm_float_bits(fabsf(number) + 0.5F) - 0x3F000000U));
    return (uint16_t)(sign | (magnitude - (112U << 23) + 0xFFFU + (magnitude >> 13 & 1)) >> 13);
}

TSVM_PORTABLE float tsvm_bfloat16_to_float(uint16_t half) {
    return tsvm_bits_float((uint32_t)half << 16);
}

TSVM_PORTABLE uint16_t tsvm_float_to_bfloat16(float number) {
    uint32_t bits = tsvm_float_bits(number);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U)
        return 0x7FC0U;
    return (uint16_t)((bits + 0x7FFFU + (bits >> 16 & 1)) >> 16);
}
