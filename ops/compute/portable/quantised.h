/* The arithmetic of quantised tensors, one element at a time. It rounds in float32, to nearest with
 * ties to even, and fuses a multiplication with an addition only where it says fmaf. */
#pragma once

#include "ops/compute/portable/element.h"
#include "ops/compute/portable/ncdhw.h"
#include "ops/compute/primitives/quantised.h"

TSVM_PORTABLE float tsvm_unfused_product(float a, float b) {
#ifdef __CUDA_ARCH__
    return __fmul_rn(a, b);
#else
    volatile float product = a * b;
    return product;
#endif
}

/* round(x) + offset, clamped. NaN gives the lowest level. */
TSVM_PORTABLE int32_t tsvm_nearest_level(float x, int32_t offset, const tsvm_levels *levels) {
    int64_t whole = (int64_t)rintf(x > -0x1p40f ? x < 0x1p40f ? x : 0x1p40f : -0x1p40f);
    return (int32_t)tsvm_min(tsvm_max(whole + offset, levels->low), levels->high);
}

TSVM_PORTABLE int32_t tsvm_level_of(float x, const tsvm_levels *levels) {
    return tsvm_nearest_level(x * (1 / levels->scale), levels->zero, levels);
}
TSVM_PORTABLE int32_t tsvm_fused_level_of(float x, const tsvm_levels *levels) {
    return tsvm_nearest_level(fmaf(x, 1 / levels->scale, (float)levels->zero), 0, levels);
}
TSVM_PORTABLE float tsvm_value_of_level(int64_t level, const tsvm_levels *levels) {
    return tsvm_unfused_product((float)(level - levels->zero), levels->scale);
}

/* The levels from 0 to `top` that PyTorch's dynamic operators choose for a range that holds 0. */
TSVM_PORTABLE tsvm_levels tsvm_levels_for_range(float least, float most, int32_t top) {
    const float smallest_scale = 6.1e-5f;
    double scale = ((double)most - least) / top;
    if ((float)scale == 0 || 1 / (float)scale == INFINITY)
        scale = 0.1;
    double zero = rint(-least / scale);
    tsvm_levels levels = {scale < smallest_scale ? smallest_scale : (float)scale,
                          zero > 0 ? zero < top ? (int32_t)zero : top : 0, 0, top};
    return levels;
}

TSVM_PORTABLE void tsvm_map_level(const tsvm_level_map *job, int64_t step) {
    const tsvm_level_program *program = &job->program;
    const tsvm_levels *out = &program->out, *of = program->input;
    const tsvm_operand *operand = job->loop.operand;
    int64_t at[3] = {0}, level[2] = {0}, result;
    for (int i = 0; i < job->loop.count && i < 3; i++)
        at[i] = tsvm_loop_offset(&job->loop, i, step);
    for (int i = 1; i < job->loop.count && i < 3; i++)
        if (operand[i].dtype != TSVM_FLOAT32)
            level[i - 1] = tsvm_load_i64(operand[i].dtype, operand[i].data, at[i]);
    switch (program->formula) {
    case TSVM_LEVELS_QUANTISE:
        result = tsvm_level_of(((const float *)operand[1].data)[at[1]], out);
        break;
    case TSVM_LEVELS_QUANTISE_FUSED:
        result = tsvm_fused_level_of(((const float *)operand[1].data)[at[1]], out);
        break;
    case TSVM_LEVELS_DEQUANTISE:
        ((float *)operand[0].data)[at[0]] = tsvm_value_of_level(level[0], of);
        return;
    case TSVM_LEVELS_ADD:
        result = tsvm_level_of(
            tsvm_value_of_level(level[0], of) + tsvm_value_of_level(level[1], of + 1), out);
        break;
    case TSVM_LEVELS_MUL:
        result = tsvm_nearest_level((float)((level[0] - of[0].zero) * (level[1] - of[1].zero)) *
                                        (of[0].scale * of[1].scale / out->scale),
                                    out->zero, out);
        break;
    default:
        result = program->table[level[0] & 0xFF];
    }
    tsvm_store_i64(operand[0].dtype, operand[0].data, at[0], result);
}

/* The input position that a filter's element meets along one axis, or a negative number. */
TSVM_PORTABLE int64_t tsvm_tap_source(const tsvm_conv *conv, int axis, int64_t position,
                                      int64_t element) {
    const tsvm_conv_geometry *geometry = &conv->geometry;
    int64_t shift = element * geometry->dilation[axis] - geometry->padding[axis];
    int64_t stride = geometry->stride[axis], at = position * stride + shift;
    if (geometry->transposed)
        at = (position - shift) % stride == 0 ? (position - shift) / stride : -1;
    return at < conv->input.size[2 + axis] ? at : -1;
}

/* The sum for the output at `position`, over an input of levels. It wraps around, which takes more
 * than 33,025 terms. */
TSVM_PORTABLE int32_t tsvm_level_sum(const tsvm_quantised_conv *job, int32_t input_zero,
                                     const int64_t *position) {
    const tsvm_conv *conv = &job->conv;
    const int64_t *size = conv->weight.size, *from = conv->input.stride, *of = conv->weight.stride;
    int64_t inputs = conv->input.size[1] / conv->geometry.groups;
    int64_t outputs = conv->out.size[1] / conv->geometry.groups;
    int64_t first = position[1] / outputs * inputs;
    bool transposed = conv->geometry.transposed, is_signed = conv->dtypes.input == TSVM_INT8;
    const int8_t *filter =
        (const int8_t *)conv->weight.data +
        (transposed ? first * of[0] + position[1] % outputs * of[1] : position[1] * of[0]);
    const uint8_t *image =
        (const uint8_t *)conv->input.data + position[0] * from[0] + first * from[1];
    uint32_t weight_zero = job->weight_zero ? job->weight_zero[position[1] * job->zero_step] : 0;
    uint32_t sum = 0, flip = is_signed ? 0x80 : 0, zero = (uint32_t)input_zero + flip;
    for (int64_t i = 0; i < size[2]; i++) {
        int64_t z = tsvm_tap_source(conv, 0, position[2], i);
        for (int64_t j = 0; j < size[3] && z >= 0; j++) {
            int64_t y = tsvm_tap_source(conv, 1, position[3], j);
            for (int64_t k = 0; k < size[4] && y >= 0; k++) {
                int64_t x = tsvm_tap_source(conv, 2, position[4], k);
                int64_t pixel = z * from[2] + y * from[3] + x * from[4];
                const int8_t *weights = filter + i * of[2] + j * of[3] + k * of[4];
                for (int64_t c = 0; c < inputs && x >= 0; c++)
                    sum += ((image[pixel + c * from[1]] ^ flip) - zero) *
                           ((uint32_t)weights[c * of[!transposed]] - weight_zero);
            }
        }
    }
    return (int32_t)sum;
}

/* What a sum of `channel` gives at offset `at` of a float32 output, before the activation. */
TSVM_PORTABLE float tsvm_value_of_sum(const tsvm_quantised_conv *job, float input_scale,
                                      int64_t channel, int64_t at, int32_t sum) {
    const tsvm_epilogue *epilogue = &job->conv.epilogue;
    float value = fmaf((float)sum, input_scale * epilogue->scale[channel * job->scale_step],
                       epilogue->bias ? ((const float *)epilogue->bias)[channel] : 0);
    return epilogue->residual ? value + ((const float *)epilogue->residual)[at] : value;
}

/* The same for an output of levels. */
TSVM_PORTABLE int32_t tsvm_level_of_sum(const tsvm_quantised_conv *job, float input_scale,
                                        int64_t channel, int64_t at, int32_t sum) {
    const tsvm_epilogue *epilogue = &job->conv.epilogue;
    const tsvm_product_levels *levels = &job->levels;
    float unit = input_scale * epilogue->scale[channel * job->scale_step];
    float bias = epilogue->bias ? ((const float *)epilogue->bias)[channel] / unit : 0;
    int32_t level = tsvm_nearest_level(((float)sum + bias) * (unit / levels->out.scale),
                                       levels->out.zero, &levels->out);
    if (!epilogue->residual)
        return level;
    int32_t other = job->conv.dtypes.out == TSVM_INT8 ? ((const int8_t *)epilogue->residual)[at]
                                                      : ((const uint8_t *)epilogue->residual)[at];
    return tsvm_level_of(tsvm_value_of_level(level, &levels->out) +
                             tsvm_value_of_level(other, &levels->residual),
                         &levels->sum);
}
