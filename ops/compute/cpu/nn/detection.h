/* The vector kernels of float32 detection. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/detection.h"

/* Boxes, as an array for each of x1, y1, x2, y2 and the area. */
typedef struct {
    float *columns[5];
    int64_t count;
} tsvm_box_columns;

typedef struct {
    /* Whether any of the boxes overlaps `box`, which has its area too, by above the threshold. */
    bool (*overlaps)(const tsvm_box_columns *boxes, const float *box, float threshold);
    /* Averages a region's bins into bins[height, width, channels], from adjacent channels. */
    void (*align_region)(const tsvm_roi_align *job, int64_t region, float *bins);
} tsvm_detection_kernels;
TSVM_SIMD_DECLARE(tsvm_detection_kernels, tsvm_detection);
