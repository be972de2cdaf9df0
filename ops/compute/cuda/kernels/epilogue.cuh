/* The scale, the bias, the residual and the activation that end a product. */
#pragma once

#include "ops/compute/cuda/kernels/vec4.cuh"
#include "ops/compute/portable/activation.h"

/* Out of line, since a tile has sixteen places that would each hold every activation. */
static __device__ __noinline__ vec4<float> activate_slowly(vec4<float> x,
                                                           tsvm_activation activation) {
    FOR_VEC4(i)
        x.at[i] = tsvm_activate(x.at[i], activation);
    return x;
}

/* Only what is computed in float32 has one. */
template <class T> DEVICE void activate(vec4<number<T>> &x, const tsvm_activation &activation) {
    if constexpr (std::is_same_v<number<T>, float>) {
        if (activation.kind == TSVM_ACT_CLAMP) {
            FOR_VEC4(i)
                x.at[i] = tsvm_activation_clamp(x.at[i], activation.a, activation.b);
        } else if (activation.kind != TSVM_ACT_NONE) {
            x = activate_slowly(x, activation);
        }
    }
}

/* Writes the first `count` of four columns or channels, of which the first is at offset `at`. */
template <class T>
DEVICE void finish(const tsvm_epilogue &epilogue, void *out, int64_t at, int64_t stride,
                   int64_t column, int count, vec4<number<T>> sums) {
    if constexpr (std::is_same_v<number<T>, float>) {
        if (epilogue.scale) {
            vec4<float> scale = load_vec4(epilogue.scale + column, 1, count);
            FOR_VEC4(i)
                sums.at[i] *= scale.at[i];
        }
    }
    if (epilogue.bias)
        sums += load_vec4((const T *)epilogue.bias + column, 1, count);
    if (epilogue.residual)
        sums += load_vec4((const T *)epilogue.residual + at, stride, count);
    activate<T>(sums, epilogue.activation);
    store_vec4((T *)out + at, stride, count, sums);
}
