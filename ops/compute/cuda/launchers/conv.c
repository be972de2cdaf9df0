/* Launches convolutions. */
#include <stdlib.h>

#include "ops/compute/cuda/launchers/dense.h"
#include "ops/compute/cuda/runtime/memory_format.h"
#include "ops/compute/cuda/vendors/vendor.h"
#include "ops/compute/portable/ncdhw.h"

/* With few filters in a group, most of a tile is empty. */
enum { LEAST_TILED_FILTERS = 8, MOST_NARROW_FILTERS = 16 };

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

static bool input_has_vec4s(const tsvm_conv *job) {
    const tsvm_ncdhw *input = &job->input;
    bool whole = input->stride[1] == 1 && job->weight.size[1] % 4 == 0 &&
                 tsvm_is_vec4_aligned(input->data, job->dtypes.out) &&
                 tsvm_is_vec4_aligned(job->input_scale, TSVM_FLOAT32) &&
                 tsvm_is_vec4_aligned(job->input_shift, TSVM_FLOAT32);
    for (int d = 0; d < 5; d++)
        whole &= d == 1 || input->size[d] == 1 || input->stride[d] % 4 == 0;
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
    plan->meets_vec4s = input_has_vec4s(job);
    plan->weight_is_channels_last = plan->meets_vec4s || !tsvm_is_dense_in(&job->weight, false);
    return tsvm_make_dense(queue, job->dtypes.out, plan->weight_is_channels_last,
                           &plan->conv.weight);
}

static tsvm_status *launch_direct(tsvm_queue *queue, const tsvm_conv *job) {
    tsvm_grid grid = tsvm_grid_of_threads(queue, tsvm_ncdhw_count(&job->out));
    return tsvm_launch_direct_conv(queue, job->dtypes.out, grid, job);
}

static tsvm_status *launch_planned(tsvm_queue *queue, tsvm_conv_plan *plan, bool is_depthwise) {
    const tsvm_conv *job = &plan->conv;
    bool has_vec4s = plan->meets_vec4s && tsvm_is_vec4_aligned(job->weight.data, job->dtypes.out);
    tsvm_grid grid = tsvm_grid_of_threads(queue, (int64_t)plan->pixels * plan->filter_vec4s.value);
    if (is_depthwise && job->out.stride[1] == 1 && !job->input_scale)
        return tsvm_launch_depthwise_conv(queue, job->dtypes.out, grid, plan);
    if (has_vec4s && job->geometry.groups > 1 && plan->filters <= MOST_NARROW_FILTERS &&
        plan->filters % 4 == 0 && !job->input_scale)
        return tsvm_launch_narrow_conv(queue, job->dtypes.out, grid, plan);
    if (plan->filters < LEAST_TILED_FILTERS)
        return launch_direct(queue, job);
    tsvm_product_sizes sizes = {job->dtypes.out, job->geometry.groups, plan->pixels,
                                plan->filters,   plan->depth,          has_vec4s};
    TSVM_TRY(tsvm_plan_tiles(queue, &sizes, &plan->tiling, &grid));
    if (plan->tiling.tile == TSVM_LARGE_TILE)
        return tsvm_launch_large_tiled_conv(queue, grid, plan);
    return tsvm_launch_tiled_conv(queue, job->dtypes.out, grid, plan);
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
    if (!can_plan(job))
        return launch_direct(queue, job);
    bool is_depthwise = job->weight.size[1] == 1 && job->out.size[1] == job->geometry.groups;
    tsvm_conv_plan plan;
    TSVM_TRY(start_plan(queue, job, &plan));
    return launch_planned(queue, &plan, is_depthwise);
}
