/* Resampling, and the primitives of object detectors. */
#include "ops/compute/cuda/kernels/nn/vision.h"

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

/* A warp for each box of the band. */
template <class real> DEVICE void nms_overlaps(const tsvm_nms_plan &job) {
    int64_t kept = job.first > 0 ? *job.nms.kept_count : 0;
    FOR_WARP(row, job.count) {
        int64_t box = job.first + row;
        bool is_suppressed = false;
        for (int64_t at = lane(); at - lane() < kept && !is_suppressed; at += TSVM_WARP_THREADS)
            is_suppressed = __any_sync(
                WHOLE_WARP,
                at < kept && FOR_REAL(tsvm_nms_overlaps)(&job.nms, job.nms.kept[at], box));
        uint32_t own_word = is_suppressed && lane() == row / 32 ? 1U << row % 32 : 0;
        for (int word = row / 32; 32 * word < job.count && !is_suppressed; word++) {
            int other = 32 * word + lane();
            uint32_t bits = __ballot_sync(
                WHOLE_WARP, other > row && other < job.count &&
                                FOR_REAL(tsvm_nms_overlaps)(&job.nms, box, job.first + other));
            own_word = lane() == word ? bits : own_word;
        }
        job.overlaps[row * TSVM_WARP_THREADS + lane()] = own_word;
    }
}
TYPED_KERNELS(nms_overlaps, tsvm_nms_plan, TSVM_REALS)

/* One warp takes the band's boxes in turn, with the loads of 32 in flight. */
KERNEL(nms_sweep, tsvm_nms_plan) {
    int64_t kept = job.first > 0 ? *job.nms.kept_count : 0;
    uint32_t suppressed = 0;
#pragma unroll 1
    for (int word = 0; 32 * word < job.count; word++) {
        uint32_t rows[32];
#pragma unroll
        for (int bit = 0; bit < 32; bit++)
            rows[bit] = 32 * word + bit < job.count
                            ? job.overlaps[(32 * word + bit) * TSVM_WARP_THREADS + lane()]
                        : lane() == word ? 1U << bit
                                         : 0;
#pragma unroll
        for (int bit = 0; bit < 32; bit++)
            suppressed |= __shfl_sync(WHOLE_WARP, suppressed, word) >> bit & 1 ? 0 : rows[bit];
        uint32_t stay = ~__shfl_sync(WHOLE_WARP, suppressed, word);
        if (stay >> lane() & 1)
            job.nms.kept[kept + __popc(stay & ((1U << lane()) - 1))] =
                job.first + 32 * word + lane();
        kept += __popc(stay);
    }
    __syncwarp();
    if (lane() == 0)
        *job.nms.kept_count = kept;
}

template <class real> DEVICE void roi_align(const tsvm_roi_align &job) {
    FOR_THREAD(at, job.count * tsvm_roi_bins(&job))
        FOR_REAL(tsvm_roi_element)(&job, at);
}
TYPED_KERNELS(roi_align, tsvm_roi_align, TSVM_REALS)
