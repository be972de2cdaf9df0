/* Quantised products and convolutions on the CPU: the dynamic range, and the choice of algorithm.
 */
#include "ops/compute/cpu/integer/conv.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/portable/quantised.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

typedef struct {
    const tsvm_level_kernels *kernels;
    const float *values;
    float (*ranges)[2]; /* for each worker */
    uint8_t *levels;
    tsvm_level_program program;
} dynamic_input;

static void find_range(const void *job, int64_t begin, int64_t end, int worker) {
    const dynamic_input *d = job;
    d->kernels->find_range(d->values + begin, end - begin, d->ranges[worker]);
}

static void quantise(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const dynamic_input *d = job;
    d->kernels->map_row(
        &(tsvm_level_row){&d->program, false, d->levels + begin, {d->values + begin}, end - begin});
}

static tsvm_status *quantise_input(tsvm_exec *exec, tsvm_quantised_conv *job) {
    int64_t count = tsvm_ncdhw_count(&job->conv.input);
    dynamic_input d;
    d.kernels = TSVM_SIMD_PICK(exec, tsvm_level_rows);
    d.values = job->conv.input.data;
    size_t range_bytes = exec->thread_count * sizeof *d.ranges;
    TSVM_TRY(tsvm_scratch(exec, range_bytes + (size_t)count, 1, &d.ranges));
    d.levels = (uint8_t *)d.ranges + range_bytes;
    memset(d.ranges, 0, range_bytes);
    tsvm_stoppable_for(exec, count, tsvm_grain_for(1), find_range, &d);
    for (int worker = 1; worker < exec->thread_count; worker++)
        d.kernels->find_range(d.ranges[worker], 2, d.ranges[0]);
    d.program.formula = TSVM_LEVELS_QUANTISE_FUSED;
    d.program.out = tsvm_levels_for_range(d.ranges[0][0], d.ranges[0][1], job->levels.input.high);
    tsvm_stoppable_for(exec, count, tsvm_grain_for(1), quantise, &d);
    job->levels.input = d.program.out;
    job->conv.dtypes.input = TSVM_UINT8;
    job->conv.input.data = d.levels;
    return tsvm_exec_poll(exec);
}

void tsvm_finish_sums(tsvm_isa isa, const tsvm_finishing *finishing, const tsvm_sums *sums) {
    const tsvm_conv *conv = &finishing->job->conv;
    int64_t channels = conv->out.size[TSVM_CHANNEL];
    TSVM_SIMD_FOR(isa, tsvm_level_rows)->finish(finishing, sums);
    if (conv->epilogue.activation.kind != TSVM_ACT_NONE)
        TSVM_SIMD_FOR(isa, tsvm_activations)
            ->apply(&conv->epilogue.activation,
                    (float *)conv->out.data + sums->pixel * channels + sums->channel, sums->rows,
                    channels, sums->columns);
}

static tsvm_status *convolve(tsvm_exec *exec, const tsvm_finishing *finishing) {
    const tsvm_conv *conv = &finishing->job->conv;
    bool done = false;
    if (tsvm_is_integer_depthwise(&conv->weight, &conv->geometry))
        TSVM_TRY(tsvm_integer_depthwise(exec, finishing, &done));
    if (!done) {
        tsvm_integer_panels panels;
        TSVM_TRY(tsvm_find_integer_panels(exec, conv, &panels));
        if (conv->geometry.transposed)
            return tsvm_integer_transposed(exec, finishing, &panels);
        TSVM_TRY(tsvm_integer_winograd(exec, finishing, &panels, &done));
        if (!done)
            return tsvm_integer_product(exec, finishing, &panels, NULL);
    }
    int64_t channels = conv->out.size[TSVM_CHANNEL];
    if (conv->epilogue.activation.kind != TSVM_ACT_NONE)
        TSVM_SIMD_PICK(exec, tsvm_activations)
            ->apply(&conv->epilogue.activation, conv->out.data, tsvm_ncdhw_pixels(&conv->out),
                    channels, channels);
    return NULL;
}

tsvm_status *tsvm_cpu_quantised_conv(tsvm_exec *exec, const tsvm_quantised_conv *job) {
    const tsvm_level_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_level_rows);
    tsvm_quantised_conv plain = *job;
    const tsvm_conv *conv = &plain.conv;
    int64_t channels = conv->out.size[TSVM_CHANNEL], length = channels + TSVM_COLUMN_UNIT;
    if (conv->dtypes.input == TSVM_FLOAT32)
        TSVM_TRY(quantise_input(exec, &plain));
    if (job->weight_zero && !kernels->has_nonzero(job->weight_zero, job->zero_step ? channels : 1))
        plain.weight_zero = NULL;
    float *room;
    TSVM_TRY(tsvm_scratch(exec, 2 * (size_t)length, sizeof *room, &room));
    tsvm_finishing finishing = kernels->prepare_finishing(&plain, room, room + length);
    return convolve(exec, &finishing);
}
