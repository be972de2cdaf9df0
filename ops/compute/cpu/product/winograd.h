/* The transforms of Winograd's F(4, 3), for float32. Strides count elements.
 *
 * Along one axis, six inputs and three taps are each turned into values at six points, whose six
 * products give four outputs. The points are 2/3, -2/3, 0, 3/2, -3/2 and infinity, which round
 * several times better than the usual whole numbers. A tile at an edge that has only n outputs
 * needs only the first n + 2 points, so it is F(3, 3), F(2, 3) or F(1, 3) with the same weights.
 *
 * A tile is square, or flat: a single row, with one row of points. Arrays go by row and column.
 *
 * Every output takes on rounding errors in proportion to the points, and so to the whole tile.
 * Where that is too much for its own window, the output transform computes the tile directly. */
#pragma once

#include "ops/compute/cpu/product/windows.h"

enum { TSVM_TILE_TAPS = 3, TSVM_TILE_OUTPUTS = 4, TSVM_TILE_POINTS = 6 };

/* The inputs at one point lie in slabs of this many channels, tile after tile in each. */
enum { TSVM_SLAB = 16 };

/* One tile, over all channels. They go to whole vectors of the slabs, from `first_channel` on. */
typedef struct {
    const float *pixels[TSVM_TILE_POINTS][TSVM_TILE_POINTS];
    int64_t outputs[2]; /* rows and columns */
    int64_t channels, first_channel;
    int64_t next_pixels; /* how far on the next tile lies, to be fetched meanwhile */
    float *points;
    int64_t point_stride, slab_stride;
} tsvm_tile_input;

/* For `count` floats of each tap, in whole vectors. */
typedef struct {
    const float *taps[TSVM_TILE_TAPS][TSVM_TILE_TAPS];
    int64_t count;
    float *points;
    int64_t point_stride;
} tsvm_tile_weights;

/* The products at one point: sums (+)= inputs weights, for whole vectors of channels. */
typedef struct {
    const float *inputs, *weights;
    float *sums;
    int64_t tiles, depth, slab_stride;
    int64_t vectors, width; /* of the rows of `weights` and `sums`: those in use, and all floats */
    bool adds;
    /* To be fetched meanwhile: the next inputs, which lie this far on, and the next weights.
     * `ahead` moves on by `ahead_step` bytes for every four channels of a tile. */
    int64_t next_inputs;
    const char *ahead;
    int64_t ahead_step;
} tsvm_tile_products;

/* One tile, over the channels of a panel: out = clamp(tile + bias + residual). */
typedef struct {
    const float *points; /* those that an edge does not need are not used */
    int64_t point_stride;
    int64_t outputs[2], channels;
    const float *bias, *residual;
    float *out;
    int64_t next_out; /* how far on the next tile lies, to be fetched meanwhile */
    int64_t out_stride[2];
    float low, high;
    float largest_input;          /* as the input transform gave it */
    const float *largest_weights; /* of each channel's filter */
    tsvm_windows_of_tile windows;
} tsvm_tile_output;

typedef struct {
    /* Gives the magnitude of the largest inputs, to within a small factor. */
    float (*input)(const tsvm_tile_input *tile);
    void (*weights)(const tsvm_tile_weights *tile);
    void (*output)(const tsvm_tile_output *tile);
} tsvm_tile_transforms;

typedef struct {
    tsvm_tile_transforms square, flat;
    void (*multiply)(const tsvm_tile_products *products);
} tsvm_winograd_kernels;
TSVM_SIMD_DECLARE(tsvm_winograd_kernels, tsvm_winograd);
