/* The kernels of vision.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/detection.h"
#include "ops/compute/primitives/grid_sample.h"
#include "ops/compute/primitives/resample.h"

typedef struct {
    tsvm_nms nms;
    bool *suppressed; /* one for each box */
} tsvm_nms_plan;

TSVM_TYPED_KERNEL(vision, resample, tsvm_resample, TSVM_REALS)
TSVM_TYPED_KERNEL(vision, grid_sample, tsvm_grid_sample, TSVM_REALS)
TSVM_TYPED_KERNEL(vision, nms, tsvm_nms_plan, TSVM_REALS)
TSVM_TYPED_KERNEL(vision, roi_align, tsvm_roi_align, TSVM_REALS)
