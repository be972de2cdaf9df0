/* Launches convolutions. */
#include <stdlib.h>

#include "ops/compute/cuda/kernels/mma/mma.h"
#include "ops/compute/cuda/launchers/dense.h"
#include "ops/compute/cuda/runtime/memory_format.h"
#include "ops/compute/cuda/vendors/vendor.h"
#include "ops/compute/portable/ncdhw.h"

/* With few filters in a group, most of a tile is empty. */
enum { LEAST_TILED_FILTERS = 8, MOST_NARROW_FILTERS = 16 };
/* Each costs two launches. */
enum { MOST_PHASES = 16 };

static bool can_plan(const tsvm_conv *job) {
    const tsvm_conv_geometry *geometry = &job->geometry;
    const int64_t most = TSVM_MOST_EXTENT;
    int64_t weights = tsvm_ncdhw_count(&job->weight), outputs = tsvm_ncdhw_count(&job->out);
    if (tsvm_element_size(job->dtypes.out) > sizeof(float) || geometry->transposed ||
        weights == 0 || job->input_activation.kind > TSVM_ACT_CLAMP)
        return false;
    for (int axis = 0; axis < 3; axis++)
        if (job->out.size[2 + axis] > most / geometry->stride[axis] ||
            job->weight.size[2 + axis] > most / geometry->dilation[axis] ||
            job->input.size[2 + axis] > most || llabs(geometry->padding[axis]) > most)
            return false;
    return weights <= most && outputs / job->out.size[1] <= most && outputs / 4 <= most;
}

/* Whether each `channels` of the input lie in aligned runs of `length`. */
static bool input_has_runs(const tsvm_conv *job, int64_t channels, int64_t length) {
    const tsvm_ncdhw *input = &job->input;
    bool whole = input->stride[1] == 1 && channels % length == 0 &&
                 tsvm_is_aligned(input->data, job->dtypes.out, length) &&
                 tsvm_is_aligned(job->input_scale, TSVM_FLOAT32, 4) &&
                 tsvm_is_aligned(job->input_shift, TSVM_FLOAT32, 4);
    for (int d = 0; d < 5; d++)
        whole &= d == 1 || input->size[d] == 1 || input->stride[d] % length == 0;
    return whole;
}

/* The weight is copied where the kernels can't read it as it is, or would miss the input's vec4s.
 */
static tsvm_status *start_plan(tsvm_queue *queue, const tsvm_conv *job, tsvm_conv_plan *plan) {
    memset(plan, 0, sizeof *plan);
    memcpy(&plan->conv, job, sizeof *job);
    if (job->input_activation.kind == TSVM_ACT_NONE)
        plan->conv.input_activation = (tsvm_activation){TSVM_ACT_CLAMP, -INFINITY, INFINITY};
    const int64_t *size = job->weight.size;
    plan->pixels = (int32_t)(tsvm_ncdhw_count(&job->out) / size[0]);
    plan->depth = (int32_t)(tsvm_ncdhw_count(&job->weight) / size[0]);
    plan->filters = (int32_t)(size[0] / job->geometry.groups);
    for (int axis = 0; axis < 3; axis++) {
        plan->out_size[axis] = tsvm_divisor_of(job->out.size[2 + axis]);
        plan->weight_size[axis] = tsvm_divisor_of(size[2 + axis]);
    }
    plan->channels = tsvm_divisor_of(size[1]);
    plan->filter_vec4s = tsvm_divisor_of(tsvm_ceil_div(size[0], 4));
    plan->meets_vec4s = input_has_runs(job, size[1], 4);
    plan->meets_chunks = input_has_runs(job, size[1], TSVM_CHUNK) && !job->input_scale;
    plan->weight_is_channels_last = plan->meets_vec4s || !tsvm_is_dense_in(&job->weight, false);
    return tsvm_make_dense(queue, job->dtypes.out, plan->weight_is_channels_last,
                           &plan->conv.weight);
}

static tsvm_status *launch_direct(tsvm_queue *queue, const tsvm_conv *job) {
    tsvm_grid grid = tsvm_grid_of_threads(queue, tsvm_ncdhw_count(&job->out));
    return tsvm_launch_direct_conv(queue, job->dtypes.out, grid, job);
}

static tsvm_status *launch_tiles(tsvm_queue *queue, tsvm_conv_plan *plan) {
    const tsvm_conv *job = &plan->conv;
    tsvm_dtype dtype = job->dtypes.out;
    bool on_tensor_cores = tsvm_has_tensor_cores(queue, dtype);
    tsvm_product_sizes sizes = {
        dtype,
        job->geometry.groups,
        plan->pixels,
        plan->filters,
        plan->depth,
        (on_tensor_cores ? plan->meets_chunks : plan->meets_vec4s) &&
            tsvm_is_aligned(job->weight.data, dtype, tsvm_chunk_length(dtype))};
    tsvm_grid grid;
    TSVM_TRY(tsvm_plan_tiles(queue, &sizes, &plan->tiling, &grid));
    bool is_large = plan->tiling.tile == TSVM_LARGE_TILE;
    if (on_tensor_cores)
        return is_large ? tsvm_launch_large_mma_conv(queue, dtype, grid, plan)
                        : tsvm_launch_mma_conv(queue, dtype, grid, plan);
    return is_large ? tsvm_launch_large_tiled_conv(queue, grid, plan)
                    : tsvm_launch_tiled_conv(queue, dtype, grid, plan);
}

static tsvm_status *launch_depthwise(tsvm_queue *queue, tsvm_conv_plan *plan) {
    const tsvm_conv *job = &plan->conv;
    int64_t width = job->out.size[4], strips = tsvm_ceil_div(width, TSVM_STRIP);
    plan->pixels = (int32_t)(plan->pixels / width * strips);
    plan->out_size[2] = tsvm_divisor_of(strips);
    plan->meets_vec4s = input_has_runs(job, job->input.size[1], 4);
    tsvm_grid grid = tsvm_grid_of_threads(queue, (int64_t)plan->pixels * plan->filter_vec4s.value);
    return tsvm_launch_depthwise_conv(queue, job->dtypes.out, grid, plan);
}

static tsvm_status *launch_planned(tsvm_queue *queue, tsvm_conv_plan *plan) {
    const tsvm_conv *job = &plan->conv;
    bool has_vec4s = plan->meets_vec4s && tsvm_is_aligned(job->weight.data, job->dtypes.out, 4);
    tsvm_grid grid = tsvm_grid_of_threads(queue, (int64_t)plan->pixels * plan->filter_vec4s.value);
    bool is_depthwise = job->weight.size[1] == 1 && job->out.size[1] == job->geometry.groups;
    if (is_depthwise && job->out.stride[1] == 1 && !job->input_scale &&
        tsvm_ncdhw_count(&job->input) > 0)
        return launch_depthwise(queue, plan);
    if (has_vec4s && job->geometry.groups > 1 && plan->filters <= MOST_NARROW_FILTERS &&
        plan->filters % 4 == 0 && !job->input_scale)
        return tsvm_launch_narrow_conv(queue, job->dtypes.out, grid, plan);
    return plan->filters < LEAST_TILED_FILTERS ? launch_direct(queue, job)
                                               : launch_tiles(queue, plan);
}

/* A transposed convolution's outputs whose positions leave the remainders `phase` by the strides
 * meet only every stride-th element of a filter. They are a plain convolution that steps through
 * the input backwards. This gives it but for that sign. */
static tsvm_conv phase_of(const tsvm_conv *job, int64_t phase) {
    tsvm_conv part = *job;
    part.geometry.transposed = false;
    for (int d = 0; d < 2; d++) {
        part.weight.size[d] = job->weight.size[1 - d];
        part.weight.stride[d] = job->weight.stride[1 - d];
    }
    int64_t element_bytes = (int64_t)tsvm_element_size(job->dtypes.out), out_bytes = 0;
    for (int axis = 0, d = 2; axis < 3; axis++, d++) {
        int64_t stride = job->geometry.stride[axis], first = phase % stride;
        int64_t first_tap = (first + job->geometry.padding[axis]) % stride;
        phase /= stride;
        part.geometry.stride[axis] = 1;
        part.geometry.padding[axis] = -((first + job->geometry.padding[axis]) / stride);
        part.weight.data =
            (char *)part.weight.data + first_tap * job->weight.stride[d] * element_bytes;
        part.weight.size[d] = tsvm_ceil_div(job->weight.size[d] - first_tap, stride);
        part.weight.stride[d] *= stride;
        out_bytes += first * job->out.stride[d] * element_bytes;
        part.out.size[d] = tsvm_ceil_div(job->out.size[d] - first, stride);
        part.out.stride[d] *= stride;
    }
    part.out.data = (char *)job->out.data + out_bytes;
    if (job->epilogue.residual)
        part.epilogue.residual = (const char *)job->epilogue.residual + out_bytes;
    return part;
}

/* How many phases a transposed convolution has, or 0 where they do not suit the tiles. */
static int64_t count_phases(const tsvm_conv *job) {
    const tsvm_conv_geometry *geometry = &job->geometry;
    int64_t count = 1;
    if (!geometry->transposed || geometry->groups > 1 || job->out.size[1] < LEAST_TILED_FILTERS)
        return 0;
    for (int axis = 0; axis < 3; axis++) {
        int64_t stride = geometry->stride[axis];
        if (geometry->dilation[axis] > 1 || geometry->padding[axis] < 0 || stride > MOST_PHASES ||
            stride > tsvm_min(job->weight.size[2 + axis], job->out.size[2 + axis]))
            return 0;
        count *= stride;
    }
    for (int64_t phase = 0; phase < count && count <= MOST_PHASES; phase++) {
        tsvm_conv part = phase_of(job, phase);
        count = can_plan(&part) ? count : 0;
    }
    return count <= MOST_PHASES ? count : 0;
}

static tsvm_status *launch_phase(tsvm_queue *queue, const tsvm_conv *job, int64_t phase) {
    tsvm_conv part = phase_of(job, phase);
    tsvm_conv_plan plan;
    TSVM_TRY(start_plan(queue, &part, &plan));
    for (int axis = 0; axis < 3; axis++)
        plan.conv.geometry.dilation[axis] = -1;
    return launch_tiles(queue, &plan);
}

tsvm_status *tsvm_cuda_conv(tsvm_queue *queue, const tsvm_conv *job) {
    tsvm_conv tidy = *job;
    TSVM_CLEAR_PADDING_AFTER(tidy, geometry.transposed);
    TSVM_CLEAR_PADDING_AFTER(tidy, input_activation);
    TSVM_CLEAR_PADDING_AFTER(tidy, epilogue.activation);
    job = &tidy;
    TSVM_TRY(tsvm_check_product_dtypes(job->dtypes));
    bool done;
    TSVM_TRY(tsvm_vendors_conv(queue, job, &done));
    if (done)
        return NULL;
    int64_t phases = count_phases(job);
    for (int64_t phase = 0; phase < phases; phase++)
        TSVM_TRY(launch_phase(queue, job, phase));
    if (phases > 0)
        return NULL;
    if (!can_plan(job))
        return launch_direct(queue, job);
    tsvm_conv_plan plan;
    TSVM_TRY(start_plan(queue, job, &plan));
    return launch_planned(queue, &plan);
}
