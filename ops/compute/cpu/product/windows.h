/* The windows of a Winograd tile's outputs, read directly: to check outputs, and to replace them.
 */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/dense.h"

typedef struct {
    const tsvm_conv *conv; /* float32, in normal form, with one group and no dilation */
    const float *zeros;    /* a pixel of them */
    bool upright;          /* the tile's rows go along the image's width */
    const float *panel;
    int64_t panel_width;
    const float *image;
    int64_t origin[3]; /* the depth, height and width at which the first window starts */
} tsvm_windows_of_tile;

/* Both work on one vector of filters, from `channel` of the panel on. */
typedef struct {
    /* Whether the sum of |weight * input| over one output's window reaches `least` in every lane.
     * It stops as soon as it does, which is usually after a few terms. */
    bool (*reach)(const tsvm_windows_of_tile *windows, int64_t channel, int row, int column,
                  const float *least);
    /* The direct results of the first `rows` rows. `sums` has a vector for each output. */
    void (*convolve)(const tsvm_windows_of_tile *windows, int64_t channel, int rows, float *sums);
} tsvm_window_kernels;
TSVM_SIMD_DECLARE(tsvm_window_kernels, tsvm_window);
