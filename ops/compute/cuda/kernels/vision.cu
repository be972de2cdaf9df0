/* Resampling, and the primitives of object detectors. */
#include "ops/compute/cuda/kernels/vision.h"

#include "ops/compute/cuda/kernels/ncdhw.cuh"
#include "ops/compute/portable/detection.h"
#include "ops/compute/portable/grid_sample.h"
#include "ops/compute/portable/resample.h"

template <class real> DEVICE void resample(const tsvm_resample &job) {
    FOR_THREAD(index, tsvm_ncdhw_count(&job.out)) {
        int64_t position[5];
        position_in(job.out, index, position);
        FOR_REAL(tsvm_resample_element)(&job, position);
    }
}
TYPED_KERNELS(resample, tsvm_resample, TSVM_REALS)

template <class real> DEVICE void grid_sample(const tsvm_grid_sample &job) {
    FOR_THREAD(point, job.input.size[0] * job.points)
        FOR_REAL(tsvm_grid_sample_point)(&job, point);
}
TYPED_KERNELS(grid_sample, tsvm_grid_sample, TSVM_REALS)

/* One block takes the boxes in turn, and each that is kept marks those after it. */
template <class real> DEVICE void nms(const tsvm_nms_plan &job) {
    int64_t count = job.nms.count, kept = 0;
    FOR_MEMBER(box, count)
        job.suppressed[box] = false;
    __syncthreads();
    for (int64_t box = 0; box < count; box++) {
        if (job.suppressed[box])
            continue;
        if (threadIdx.x == 0)
            job.nms.kept[kept] = box;
        kept++;
        for (int64_t later = box + 1 + threadIdx.x; later < count; later += blockDim.x)
            if (!job.suppressed[later] && FOR_REAL(tsvm_nms_overlaps)(&job.nms, box, later))
                job.suppressed[later] = true;
        __syncthreads();
    }
    if (threadIdx.x == 0)
        *job.nms.kept_count = kept;
}
TYPED_KERNELS(nms, tsvm_nms_plan, TSVM_REALS)

template <class real> DEVICE void roi_align(const tsvm_roi_align &job) {
    FOR_THREAD(at, job.count * job.input.size[1] * job.height * job.width)
        FOR_REAL(tsvm_roi_element)(&job, at);
}
TYPED_KERNELS(roi_align, tsvm_roi_align, TSVM_REALS)
