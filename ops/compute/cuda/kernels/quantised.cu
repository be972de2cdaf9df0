/* Arithmetic on levels, with a thread for each element. */
#include "ops/compute/cuda/kernels/quantised.h"

#include "ops/compute/cuda/kernels/ncdhw.cuh"
#include "ops/compute/portable/activation.h"
#include "ops/compute/portable/quantised.h"

KERNEL(level_map, tsvm_level_map) {
    FOR_THREAD(step, tsvm_loop_length(&job.loop))
        tsvm_map_level(&job, step);
}

DEVICE float value_at(const tsvm_ncdhw &values, int64_t index, int64_t *position) {
    position_in(values, index, position);
    return ((const float *)values.data)[tsvm_ncdhw_offset(&values, position)];
}

/* For one block. */
KERNEL(choose_levels, tsvm_dynamic_plan) {
    float below = 0, above = 0;
    FOR_MEMBER(index, tsvm_ncdhw_count(&job.values)) {
        int64_t position[5];
        float value = value_at(job.values, index, position);
        below = fmaxf(below, -value);
        above = fmaxf(above, value);
    }
    below = over_block(below, larger());
    above = over_block(above, larger());
    if (threadIdx.x == 0)
        *job.chosen = tsvm_levels_for_range(-below, above, (int32_t)job.top);
}

KERNEL(quantise_dynamic, tsvm_dynamic_plan) {
    FOR_THREAD(index, tsvm_ncdhw_count(&job.values)) {
        int64_t position[5];
        int32_t level = tsvm_fused_level_of(value_at(job.values, index, position), job.chosen);
        ((uint8_t *)job.out.data)[tsvm_ncdhw_offset(&job.out, position)] = (uint8_t)level;
    }
}

KERNEL(quantised_conv, tsvm_quantised_conv_plan) {
    const tsvm_conv &conv = job.product.conv;
    tsvm_levels input = job.chosen ? *job.chosen : job.product.levels.input;
    FOR_THREAD(index, tsvm_ncdhw_count(&conv.out)) {
        int64_t position[5];
        position_in(conv.out, index, position);
        int64_t at = tsvm_ncdhw_offset(&conv.out, position);
        int32_t sum = tsvm_level_sum(&job.product, input.zero, position);
        if (conv.dtypes.out == TSVM_FLOAT32)
            ((float *)conv.out.data)[at] =
                tsvm_activate(tsvm_value_of_sum(&job.product, input.scale, position[1], at, sum),
                              conv.epilogue.activation);
        else
            ((uint8_t *)conv.out.data)[at] =
                (uint8_t)tsvm_level_of_sum(&job.product, input.scale, position[1], at, sum);
    }
}
