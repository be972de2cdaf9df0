/* Quantised products and convolutions on the CPU. */
#include "ops/compute/cpu/product/conv.h"
#include "ops/compute/portable/quantised.h"
#include "ops/compute/primitives/primitives.h"

static tsvm_status *quantise_input(tsvm_exec *exec, tsvm_quantised_conv *job) {
    tsvm_ncdhw from = job->conv.input, *to = &job->conv.input;
    int64_t count = tsvm_ncdhw_count(&from), position[5] = {0};
    const float *values = from.data;
    float least = 0, most = 0;
    for (int64_t i = 0; i < count; i++, tsvm_ncdhw_advance(&from, position)) {
        least = fminf(least, values[tsvm_ncdhw_offset(&from, position)]);
        most = fmaxf(most, values[tsvm_ncdhw_offset(&from, position)]);
    }
    job->levels.input = tsvm_levels_for_range(least, most, job->levels.input.high);
    job->conv.dtypes.input = TSVM_UINT8;
    TSVM_TRY(tsvm_ncdhw_scratch(exec, TSVM_UINT8, to));
    for (int64_t i = 0; i < count; i++, tsvm_ncdhw_advance(&from, position))
        ((uint8_t *)to->data)[tsvm_ncdhw_offset(to, position)] = (uint8_t)tsvm_fused_level_of(
            values[tsvm_ncdhw_offset(&from, position)], &job->levels.input);
    return NULL;
}

static void compute_elements(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tsvm_quantised_conv *job = context;
    const tsvm_ncdhw *out = &job->conv.out;
    int64_t position[5];
    tsvm_ncdhw_position(out, begin, position);
    for (; begin < end; begin++, tsvm_ncdhw_advance(out, position)) {
        int32_t sum = tsvm_level_sum(job, job->levels.input.zero, position);
        int64_t at = tsvm_ncdhw_offset(out, position);
        float scale = job->levels.input.scale;
        if (job->conv.dtypes.out != TSVM_FLOAT32) {
            ((uint8_t *)out->data)[at] =
                (uint8_t)tsvm_level_of_sum(job, scale, position[1], at, sum);
            continue;
        }
        float *value = (float *)out->data + at;
        *value = tsvm_value_of_sum(job, scale, position[1], at, sum);
        tsvm_activations_portable.apply(&job->conv.epilogue.activation, value, 1, 1, 1);
    }
}

tsvm_status *tsvm_cpu_quantised_conv(tsvm_exec *exec, const tsvm_quantised_conv *job) {
    tsvm_quantised_conv plan = *job;
    if (job->conv.dtypes.input == TSVM_FLOAT32)
        TSVM_TRY(quantise_input(exec, &plan));
    const tsvm_ncdhw *weight = &job->conv.weight;
    return tsvm_dense_for(exec, tsvm_ncdhw_count(&job->conv.out),
                          32.0 * (double)(weight->size[1] * tsvm_ncdhw_area(weight)), 1,
                          compute_elements, &plan);
}
