/* What each activation of an epilogue means, for one float. */
#pragma once

#include "ops/compute/primitives/dense.h"

/* NaN stays NaN. */
TSVM_PORTABLE float tsvm_activation_clamp(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

TSVM_PORTABLE float tsvm_activate(float x, tsvm_activation activation) {
    switch (activation.kind) {
    case TSVM_ACT_NONE:
        break;
    case TSVM_ACT_CLAMP:
        return tsvm_activation_clamp(x, activation.a, activation.b);
    case TSVM_ACT_LEAKY_RELU:
        return x > 0 ? x : x * activation.a;
    case TSVM_ACT_ELU:
        return x > 0 ? x : expm1f(x) * activation.a;
    case TSVM_ACT_SIGMOID:
        return 1 / (1 + expf(-x));
    case TSVM_ACT_TANH:
        return tanhf(x);
    case TSVM_ACT_SILU:
        return x / (1 + expf(-x));
    case TSVM_ACT_GELU:
        return 0.5f * x * (1 + erff(x * 0.707106781f));
    case TSVM_ACT_GELU_TANH:
        return 0.5f * x * (1 + tanhf(0.797884561f * (x + 0.044715f * x * x * x)));
    case TSVM_ACT_HARDSWISH:
        return x * tsvm_activation_clamp(x + 3, 0, 6) / 6;
    case TSVM_ACT_HARDSIGMOID:
        return tsvm_activation_clamp(x + 3, 0, 6) / 6;
    }
    return x;
}
