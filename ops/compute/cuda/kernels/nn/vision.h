/* The kernels of vision.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/detection.h"
#include "ops/compute/primitives/grid_sample.h"
#include "ops/compute/primitives/resample.h"

/* Boxes are judged in bands, whose flags one warp holds as a word in each lane. */
enum { TSVM_NMS_BAND = TSVM_WARP_THREADS * 32 };

typedef struct {
    tsvm_nms nms;
    int64_t first, count; /* of the band */
    /* For each of its boxes, a bit for each later one that it overlaps. Its own bit says that a box
     * of an earlier band suppresses it. */
    uint32_t *overlaps;
} tsvm_nms_plan;

TSVM_TYPED_KERNEL(vision, resample, tsvm_resample, TSVM_REALS)
TSVM_TYPED_KERNEL(vision, grid_sample, tsvm_grid_sample, TSVM_REALS)
TSVM_TYPED_KERNEL(vision, nms_overlaps, tsvm_nms_plan, TSVM_REALS)
TSVM_KERNEL(vision, nms_sweep, tsvm_nms_plan)
TSVM_TYPED_KERNEL(vision, roi_align, tsvm_roi_align, TSVM_REALS)
