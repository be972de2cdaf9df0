/* Winograd's F(4x4, 3x3) in whole numbers, for sets that multiply int16 nearly as fast as bytes.
 *
 * The transformed levels and weights fit in int16. The method's fractions are put off until the
 * output transform, which therefore gives 576 times each sum, modulo 2^32. As 576 is 2^6 times an
 * odd number, that determines any sum from -2^25 to 2^25. */
#pragma once

#include "ops/compute/cpu/integer/kernels.h"

enum {
    TSVM_TILE_OUTPUTS = 4, /* along each side */
    TSVM_TILE_INPUTS = 6,
    TSVM_TILE_POINTS = TSVM_TILE_INPUTS * TSVM_TILE_INPUTS,
    /* Weights are transformed for this many channels at a time, so that they stay in the L1 cache.
     */
    TSVM_WINOGRAD_DEPTH = 128,
    /* With a gap, which keeps the points in different sets of that cache. */
    TSVM_POINT_DEPTH = TSVM_WINOGRAD_DEPTH + 6,
};

/* A block of tiles. */
typedef struct {
    int64_t tiles, channels;
    int16_t *inputs; /* by point, tile and channel, with the channels in the kernels' own order */
    int64_t point_stride;
    int32_t *products; /* of one panel: by tile, point and column */
    int16_t *weights;  /* for a row of points, TSVM_POINT_DEPTH channels and a panel's columns */
} tsvm_tile_block;

/* The part of a tile that lies in the output, for one panel. */
typedef struct {
    int64_t pixel, rows, columns;
    int64_t channel, channels;
    const int32_t *start; /* as in tsvm_integer_block */
} tsvm_tile_output;

typedef struct tsvm_integer_winograd_kernels {
    int64_t channel_unit; /* must divide the input's channels */
    /* `pixels` has the tile's, in row-major order. */
    void (*transform_input)(const tsvm_tile_block *block, int64_t tile,
                            const uint8_t *const *pixels, bool is_signed);
    void (*multiply)(const tsvm_tile_block *block, const int8_t *panel);
    void (*finish)(const tsvm_tile_block *block, int64_t tile, const tsvm_finishing *finishing,
                   const tsvm_tile_output *out);
} tsvm_integer_winograd_kernels;
TSVM_SIMD_DECLARE(tsvm_integer_winograd_kernels, tsvm_winograd_words);
