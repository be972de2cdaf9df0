/* Launches resampling, and the primitives of object detectors. */
#include "ops/compute/cuda/kernels/nn/vision.h"

#include "ops/compute/portable/ncdhw.h"

tsvm_status *tsvm_cuda_resample(tsvm_queue *queue, const tsvm_resample *job) {
    tsvm_grid grid = tsvm_grid_of_threads(queue, tsvm_ncdhw_count(&job->out));
    return tsvm_launch_resample(queue, job->dtype, grid, job);
}

tsvm_status *tsvm_cuda_grid_sample(tsvm_queue *queue, const tsvm_grid_sample *job) {
    tsvm_grid grid = tsvm_grid_of_threads(queue, job->input.size[0] * job->points);
    return tsvm_launch_grid_sample(queue, job->dtype, grid, job);
}

tsvm_status *tsvm_cuda_nms(tsvm_queue *queue, const tsvm_nms *job) {
    tsvm_nms_plan plan = {*job};
    TSVM_TRY(tsvm_gpu_scratch(queue, tsvm_min(job->count, TSVM_NMS_BAND) * TSVM_WARP_THREADS,
                              sizeof *plan.overlaps, &plan.overlaps));
    for (; plan.first < job->count; plan.first += TSVM_NMS_BAND) {
        plan.count = tsvm_min(job->count - plan.first, TSVM_NMS_BAND);
        TSVM_TRY(tsvm_launch_nms_overlaps(queue, job->dtype, tsvm_grid_of_warps(queue, plan.count),
                                          &plan));
        TSVM_TRY(tsvm_launch_nms_sweep(queue, tsvm_grid_of_warps(queue, 1), &plan));
    }
    return NULL;
}

tsvm_status *tsvm_cuda_roi_align(tsvm_queue *queue, const tsvm_roi_align *job) {
    int64_t count = job->count * tsvm_roi_bins(job);
    return tsvm_launch_roi_align(queue, job->dtype, tsvm_grid_of_threads(queue, count), job);
}
