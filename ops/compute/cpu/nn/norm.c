/* Normalisation on the CPU: chooses kernels by the layout. */
#include "ops/compute/cpu/nn/norm.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/cpu/nn/float64_rows.h"
#include "ops/compute/portable/norm.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

/* Longer rows are summed in blocks, to keep rounding errors small. */
enum { LONGEST_LAYER = 8192 };

static void normalise_doubles(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (int64_t row = begin; row < end; row++)
        tsvm_norm_row_f64(job, row);
}

static void set_channel(const tsvm_norm *job, const tsvm_norm_pixels *plan, int64_t channel,
                        float mean, float scale) {
    plan->mean[channel] = mean;
    plan->scale[channel] = job->weight ? scale * ((const float *)job->weight)[channel] : scale;
    plan->shift[channel] = job->bias ? ((const float *)job->bias)[channel] : 0;
}

/* Puts together the moments of a group's channels in every chunk. */
static void combine_moments(const tsvm_norm *job, const tsvm_norm_pixels *plan, int64_t row) {
    int64_t width = job->channels / job->groups, first = row % job->groups * width;
    double origin = plan->moments[first], sum = 0, squares = 0;
    const float *means = plan->moments;
    for (int64_t at = 0; at < plan->pixels; at += TSVM_NORM_CHUNK, means += 2 * job->channels) {
        double pixels = (double)tsvm_min(TSVM_NORM_CHUNK, plan->pixels - at);
        for (int64_t channel = first; channel < first + width; channel++) {
            double offset = means[channel] - origin;
            sum += pixels * offset;
            squares += means[job->channels + channel] + pixels * offset * offset;
        }
    }
    double count = (double)(width * plan->pixels), offset = sum / count;
    double mean = origin + offset, variance = squares / count - offset * offset;
    if (job->kind == TSVM_NORM_RMS) {
        variance += mean * mean;
        mean = 0;
    }
    float scale = tsvm_norm_record_f32(job, row, (float)mean, (float)variance);
    for (int64_t channel = first; channel < first + width; channel++)
        set_channel(job, plan, channel, (float)mean, scale);
}

static tsvm_status *normalise_pixels(tsvm_exec *exec, const tsvm_norm *job) {
    const tsvm_norm_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_norms);
    bool given = job->kind == TSVM_NORM_GIVEN;
    int64_t channels = job->channels, pixels = given ? job->batch * job->inner : job->inner;
    int64_t chunks = given ? 0 : tsvm_ceil_div(pixels, TSVM_NORM_CHUNK);
    tsvm_norm_pixels plan = {job->input, job->out, pixels, channels};
    TSVM_TRY(tsvm_scratch(exec, 3 + 2 * chunks, channels * sizeof(float), &plan.mean));
    plan.scale = plan.mean + channels;
    plan.shift = plan.scale + channels;
    plan.moments = plan.shift + channels;
    for (int64_t sample = 0; sample < (given ? 1 : job->batch); sample++) {
        if (given) {
            const float *mean = job->given_mean, *variance = job->given_variance;
            for (int64_t channel = 0; channel < channels; channel++)
                set_channel(job, &plan, channel, mean[channel],
                            1 / sqrtf(variance[channel] + (float)job->eps));
        } else {
            tsvm_stoppable_for(exec, chunks, tsvm_grain_for(2 * TSVM_NORM_CHUNK * channels),
                               kernels->measure, &plan);
            for (int64_t group = 0; group < job->groups; group++)
                combine_moments(job, &plan, sample * job->groups + group);
        }
        tsvm_stoppable_for(exec, pixels, tsvm_grain_for(channels), kernels->apply, &plan);
        plan.input += pixels * channels;
        plan.out += pixels * channels;
    }
    return NULL;
}

tsvm_status *tsvm_cpu_norm(tsvm_exec *exec, const tsvm_norm *job) {
    const tsvm_norm_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_norms);
    int64_t rows = job->batch * job->groups, length = job->channels / job->groups * job->inner;
    bool given = job->kind == TSVM_NORM_GIVEN;
    if (job->dtype == TSVM_FLOAT64 && job->inner == 1 && !given && job->groups == 1)
        tsvm_stoppable_for(exec, rows, tsvm_grain_for(4 * length),
                           TSVM_SIMD_PICK(exec, tsvm_float64_rows)->layer_norm, job);
    else if (job->dtype == TSVM_FLOAT64)
        tsvm_stoppable_for(exec, rows, tsvm_grain_for(length * TSVM_SCALAR_COST), normalise_doubles,
                           job);
    else if (job->inner == 1 && !given && job->groups == 1 && length <= LONGEST_LAYER)
        tsvm_stoppable_for(exec, rows, tsvm_grain_for(2 * length), kernels->layers, job);
    else if (job->inner == 1 ? given : job->channels_last && job->channels > 1)
        return normalise_pixels(exec, job);
    else
        tsvm_stoppable_for(exec, rows, tsvm_grain_for(2 * length), kernels->groups, job);
    return NULL;
}
