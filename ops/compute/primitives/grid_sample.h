/* Sampling an image or a volume at given points. */
#pragma once

#include "ops/compute/primitives/dense.h"

/* Both are numbered as PyTorch numbers them. */
typedef enum { TSVM_GRID_LINEAR, TSVM_GRID_NEAREST, TSVM_GRID_CUBIC } tsvm_grid_filter;
typedef enum { TSVM_GRID_ZEROS, TSVM_GRID_BORDER, TSVM_GRID_REFLECTION } tsvm_grid_padding;

/* No size is 0. */
typedef struct tsvm_grid_sample {
    tsvm_dtype dtype; /* float32 or float64 */
    int32_t rank;     /* 2, or 3 if the filter is not cubic */
    tsvm_grid_filter filter;
    tsvm_grid_padding padding;
    bool align_corners;
    tsvm_ncdhw input; /* with any strides */
    int64_t points;   /* in each sample */
    const void *grid; /* contiguous [batch, points, rank]: x, y and z, from -1 to 1 */
    void *out;        /* contiguous [batch, channels, points] */
} tsvm_grid_sample;
