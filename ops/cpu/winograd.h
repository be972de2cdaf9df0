/* The transforms of Winograd's F(4, 3), for float32. Strides count elements.
 *
 * Along one axis, six inputs and three taps are each turned into values at six points, whose six
 * products give four outputs. The points are 2/3, -2/3, 0, 3/2, -3/2 and infinity, which round
 * several times better than the usual whole numbers. A tile at an edge that has only n outputs
 * needs only the first n + 2 points, so it is F(3, 3), F(2, 3) or F(1, 3) with the same weights.
 *
 * A tile is square, or flat: a single row, with one row of points. Arrays go by row and column. */
#pragma once

#include "ops/cpu/isa.h"

enum { TSVM_TILE_TAPS = 3, TSVM_TILE_OUTPUTS = 4, TSVM_TILE_POINTS = 6 };

/* One tile, over all channels. */
typedef struct {
    const float *pixels[TSVM_TILE_POINTS][TSVM_TILE_POINTS];
    int64_t outputs[2]; /* rows and columns */
    int64_t channels;
    float *points; /* the last vector is written whole */
    int64_t point_stride;
} tsvm_tile_input;

/* One row of points, for `count` vectors of each tap. */
typedef struct {
    const float *taps[TSVM_TILE_TAPS][TSVM_TILE_TAPS];
    int64_t row, count;
    float *points;
    int64_t point_stride;
} tsvm_tile_weights;

/* One tile, over the channels of a panel: out = clamp(tile + bias + residual). */
typedef struct {
    const float *points; /* those that an edge does not need are not used */
    int64_t point_stride;
    int64_t outputs[2], channels;
    const float *bias, *residual;
    float *out;
    int64_t out_stride[2];
    float low, high;
} tsvm_tile_output;

typedef struct {
    void (*input)(const tsvm_tile_input *tile);
    void (*weights)(const tsvm_tile_weights *tile);
    void (*output)(const tsvm_tile_output *tile);
} tsvm_tile_transforms;

typedef struct {
    tsvm_tile_transforms square, flat;
} tsvm_winograd_kernels;
TSVM_SIMD_DECLARE(tsvm_winograd_kernels, tsvm_winograd);
