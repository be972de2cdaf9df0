/* Transcendental functions and activations of float32 vectors.
 *
 * All follow the C library for NaN, infinities and signed zeros, and are within 4 ULP unless they
 * say otherwise. The polynomials are minimax fits, with the highest power first. */
#pragma once

#include "ops/compute/cpu/simd/vector.h"
#include "ops/compute/primitives/dense.h"

VEC_INLINE vec vec_horner(vec x, const float *coefficients, int count) {
    vec sum = vec_splat(coefficients[0]);
    VEC_FOR (int i = 1; i < count; i++)
        sum = sum * x + coefficients[i];
    return sum;
}
#define VEC_POLYNOMIAL(x, ...)                                                                     \
    vec_horner(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

/* Adding this rounds a float to a whole number n, and leaves n + 127 in the low bits. */
#define VEC_ROUNDER (0x1.8p23f + 127)
/* 2^n from such a sum: 0 for n = -127, and infinity for n = 128. */
VEC_INLINE vec vec_power_of_two(vec rounded) {
    return (vec)((uvec)rounded << 23);
}

/* Gives r, and n + VEC_ROUNDER, such that x = n log(2) + r. */
VEC_INLINE vec vec_exp_reduce(vec x, vec *rounded) {
    *rounded = x * 1.44269504f + VEC_ROUNDER;
    vec n = *rounded - VEC_ROUNDER;
    return x - n * 0.693359375f + n * 2.12194440e-4f; /* the first product is exact */
}

/* Gives p, and n + VEC_ROUNDER, such that exp(x) = 2^n (1 + p). */
VEC_INLINE vec vec_exp_parts(vec x, vec *rounded) {
    vec r = vec_exp_reduce(x, rounded);
    vec p = VEC_POLYNOMIAL(r, 0.00139465521f, 0.00836664438f, 0.0416662805f, 0.16666542f, 0.5f);
    return r + r * r * p;
}

VEC_INLINE vec vec_exp(vec x) {
    vec rounded, p = vec_exp_parts(vec_clamp(x, -104, 89), &rounded);
    /* In two factors, 2^n reaches the subnormal numbers and the largest ones. */
    ivec n = (ivec)rounded - (ivec)vec_splat(VEC_ROUNDER), half = n >> 1;
    return (p + 1) * (vec)((uvec)(half + 127) << 23) * (vec)((uvec)(n - half + 127) << 23);
}

/* For x from -127 to 0. It gives 0 below -126.5. */
VEC_INLINE vec vec_exp2_in_range(vec x) {
    vec rounded = x + VEC_ROUNDER;
    return vec_power_of_two(rounded) * VEC_POLYNOMIAL(x - (rounded - VEC_ROUNDER), 0.00132647238f,
                                                      0.00967151299f, 0.0555073358f, 0.240222424f,
                                                      0.693147004f, 1.0f);
}

/* For x from -88 to 89. It gives 0 below -87.6, and infinity above 88.3. */
VEC_INLINE vec vec_exp_in_range(vec x) {
    vec rounded, r = vec_exp_reduce(x, &rounded);
    return vec_power_of_two(rounded) * VEC_POLYNOMIAL(r, 0.00829031259f, 0.0418979308f,
                                                      0.166676357f, 0.499991502f, 0.999999745f,
                                                      1.0f);
}
/* With those limits it suits softmax. */
VEC_INLINE vec vec_exp_quick(vec x) {
    return vec_exp_in_range(vec_clamp(x, -88, 89));
}
/* x sigmoid(gate). Subnormal values of the sigmoid may be 0. */
VEC_INLINE vec vec_gated(vec x, vec gate) {
    return x / (1 + vec_exp_in_range(-vec_clamp(gate, -89, 88)));
}

VEC_INLINE vec vec_expm1(vec x) {
    vec rounded, p = vec_exp_parts(vec_clamp(x, -20, 88.8f), &rounded);
    vec half_scale = vec_power_of_two(rounded - 1);
    return vec_select(vec_abs(x) < 0x1p-25f, x, (half_scale * p + (half_scale - 0.5f)) * 2);
}

VEC_INLINE vec vec_log(vec x) {
    ivec subnormal = x < 0x1p-126f;
    ivec bits = (ivec)vec_select(subnormal, x * 0x1p23f, x);
    /* x = 2^n (1 + f), with 1 + f between the roots of 1/2 and 2. */
    ivec exponent = (ivec)((uvec)bits - 0x3f3504f3) >> 23;
    vec f = (vec)((uvec)bits - ((uvec)exponent << 23)) - 1;
    vec n = vec_from_ints(exponent - (subnormal & 23));
    vec p = VEC_POLYNOMIAL(f, -0.0785954595f, 0.128816217f, -0.131287679f, 0.141811967f,
                           -0.166245535f, 0.200022861f, -0.250008106f, 0.333333164f, -0.5f);
    vec y = f + (f * f * p - n * 2.12194440e-4f) + n * 0.693359375f;
    y = vec_select(x == 0, vec_splat(-INFINITY), vec_select(x < INFINITY, y, x));
    return vec_select(x < 0, vec_splat(NAN), y);
}

VEC_INLINE vec vec_tanh(vec x) {
    vec rounded, p = vec_exp_parts(vec_min(vec_splat(10), vec_abs(x)) * 2, &rounded);
    vec scale = vec_power_of_two(rounded), grown = scale * p + (scale - 1);
    return vec_copy_sign(grown / (grown + 2), x);
}

VEC_INLINE vec vec_erf(vec x) {
    vec size = vec_min(vec_splat(4), vec_abs(x));
    vec near =
        size + size * VEC_POLYNOMIAL(size * size, 7.8891193e-05f, -0.000802084105f, 0.00518953521f,
                                     -0.0268544443f, 0.112836003f, -0.37612626f, 0.128379166f);
    vec log_rest = VEC_POLYNOMIAL(size - 1, 0.0001855749f, -0.00182616641f, 0.00989089627f,
                                  -0.0415006913f, -0.84311831f, -2.6389668f, -1.84960556f);
    return vec_copy_sign(vec_select(size < 1, near, 1 - vec_exp_quick(log_rest)), x);
}

VEC_INLINE vec vec_sigmoid(vec x) {
    return vec_gated(vec_splat(1), x);
}
VEC_INLINE vec vec_silu(vec x) {
    return vec_gated(x, x);
}

/* GELU's two halves. The normal distribution function in it has an absolute error under 2e-7. */
VEC_INLINE vec vec_log2_normal_tail(vec x) {
    return vec_max(vec_splat(-127),
                   VEC_POLYNOMIAL(vec_abs(x), -1.62390256e-06f, 2.50211633e-05f, -0.00011924727f,
                                  -0.000293577265f, 0.00725790439f, -0.0526202917f, -0.459172308f,
                                  -1.1511085f, -1.0f));
}
VEC_INLINE vec vec_gelu_from(vec x, vec log2_tail) {
    vec tail = vec_exp2_in_range(log2_tail);
    return x * vec_abs((vec)((x >= 0) & (ivec)vec_splat(1)) - tail);
}
VEC_INLINE vec vec_gelu(vec x) {
    return vec_gelu_from(x, vec_log2_normal_tail(x));
}
/* (1 + tanh(u)) / 2 is sigmoid(2u). */
VEC_INLINE vec vec_gelu_tanh(vec x) {
    return vec_gated(x, x * (x * x * 0.0713548163f + 1.59576912f));
}

/* In a loop, give it a constant kind, or call the kernels of ops/compute/cpu/product/activation.h.
 */
VEC_INLINE vec vec_activate(vec x, tsvm_activation activation) {
    switch (activation.kind) {
    case TSVM_ACT_NONE:
        break;
    case TSVM_ACT_CLAMP:
        return vec_clamp(x, activation.a, activation.b);
    case TSVM_ACT_LEAKY_RELU:
        return vec_select(x > 0, x, x * activation.a);
    case TSVM_ACT_ELU:
        return vec_select(x > 0, x, vec_expm1(x) * activation.a);
    case TSVM_ACT_SIGMOID:
        return vec_sigmoid(x);
    case TSVM_ACT_TANH:
        return vec_tanh(x);
    case TSVM_ACT_SILU:
        return vec_silu(x);
    case TSVM_ACT_GELU:
        return vec_gelu(x);
    case TSVM_ACT_GELU_TANH:
        return vec_gelu_tanh(x);
    case TSVM_ACT_HARDSWISH:
        return x * vec_clamp(x + 3, 0, 6) / 6;
    case TSVM_ACT_HARDSIGMOID:
        return vec_clamp(x + 3, 0, 6) / 6;
    }
    return x;
}
