/* The kernels under quantised products and maps.
 *
 * Weights lie in panels of a few vectors' worth of columns. A panel is a run of quads: four bytes
 * along the depth for each of its columns, which is what a dot-product instruction reads. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/quantised.h"

enum {
    TSVM_QUAD = 4,
    TSVM_LONGEST_CHAIN = 2,
    /* Depths are padded to a multiple of this, with weights of 0. */
    TSVM_DEPTH_UNIT = TSVM_QUAD * TSVM_LONGEST_CHAIN,
    /* Every set's panel, and every pair of vectors, divides this many columns. */
    TSVM_COLUMN_UNIT = 32,
};

/* sums = start + a b, for adjacent panels. Sums wrap around. */
typedef struct {
    const void *a;
    int64_t rows, a_stride; /* in bytes */
    const int8_t *b;
    int64_t panels, depth;
    const int32_t *start; /* for each column */
    int32_t *sums;
    int64_t sums_stride;
} tsvm_integer_block;
typedef void tsvm_integer_block_fn(const tsvm_integer_block *block);

typedef enum {
    TSVM_UNSIGNED_BYTES,
    TSVM_SIGNED_BYTES,
    TSVM_WORDS, /* unsigned bytes as int16, with each quad in the order 0, 2, 1, 3 */
} tsvm_row_form;

/* What one row of kernels.def provides. */
typedef struct {
    int64_t panel_width;
    /* Exact for any operands. */
    tsvm_integer_block_fn *multiply;
    tsvm_row_form form;
    /* All NULL, or faster ones over unsigned bytes. Number i adds the products of i + 1 quads in
     * pairs of int16, so it may only get levels up to each panel's limit. */
    tsvm_integer_block_fn *chained[TSVM_LONGEST_CHAIN];
    const struct tsvm_integer_winograd_kernels *winograd; /* NULL where it never pays */
} tsvm_integer_kernels;

const tsvm_integer_kernels *tsvm_integer_kernels_for(tsvm_isa isa);

typedef struct {
    /* The highest level that each chained kernel can multiply the panel by with no overflow. */
    uint8_t level[TSVM_LONGEST_CHAIN];
    /* No unsigned levels can give a sum whose magnitude reaches 2^25. */
    bool has_short_sums;
} tsvm_panel_limits;

/* How sums become a product's output. A pair of vectors may be read from any channel on. */
typedef struct {
    const tsvm_quantised_conv *job; /* whose input is levels */
    /* To levels: (sum + addend) * factor. To float32: sum * factor + addend. The factors go by the
     * job's scale_step. */
    const float *factor, *addend;
} tsvm_finishing;

/* Rows of sums, which may be read up to a multiple of TSVM_COLUMN_UNIT. */
typedef struct {
    const int32_t *sums;
    int64_t rows, columns, stride;
    int64_t pixel, channel; /* where the first belongs in the output */
} tsvm_sums;

/* `count` contiguous elements of each operand. Levels are bytes. */
typedef struct {
    const tsvm_level_program *program;
    bool is_signed;
    void *out;
    const void *input[2];
    int64_t count;
} tsvm_level_row;

/* The pixels of one window, by depth, height and width. */
typedef struct {
    uint8_t *out;
    const uint8_t *first;
    int64_t count[3], stride[3], channels;
    bool is_signed;
} tsvm_byte_window;

typedef struct {
    /* Gives each column's sum, and the limits. */
    void (*survey_panel)(const int8_t *panel, int64_t depth, int64_t width, int32_t *sums,
                         tsvm_panel_limits *limits);
    uint8_t (*highest_level)(const uint8_t *levels, int64_t count);
    /* Widens range[0] and range[1], which hold 0, to the least and the greatest, passing over NaN.
     */
    void (*find_range)(const float *values, int64_t count, float *range);
    /* Between signed and unsigned bytes. `to` may be `from`. */
    void (*flip_signs)(uint8_t *to, const uint8_t *from, int64_t count);
    void (*widen_quads)(int16_t *to, const uint8_t *from, int64_t count);
    /* to[i] = factor * from[i] */
    void (*start_sums)(int32_t *to, const int32_t *from, int32_t factor, int64_t count);
    void (*add_sums)(int32_t *to, const int32_t *from, int64_t count);
    bool (*has_nonzero)(const int32_t *numbers, int64_t count);

    /* Each array has room for the channels, and TSVM_COLUMN_UNIT more. */
    tsvm_finishing (*prepare_finishing)(const tsvm_quantised_conv *job, float *factors,
                                        float *addends);
    /* All of the epilogue but its activation. */
    void (*finish)(const tsvm_finishing *finishing, const tsvm_sums *sums);
    void (*map_row)(const tsvm_level_row *row);
    void (*take_maxima)(const tsvm_byte_window *window);
} tsvm_level_kernels;
TSVM_SIMD_DECLARE(tsvm_level_kernels, tsvm_level_rows);

/* A rectangle of pixels, of which up to a block of channels become floats, less the zero point. */
typedef struct {
    float *to;
    const uint8_t *from;
    int64_t rows, columns, channels;
    int64_t to_row_stride, row_stride, column_stride;
    int32_t zero;
    bool is_signed;
} tsvm_patch_fill;

enum { TSVM_DEPTHWISE_PIXELS = 4 };

/* Output pixels of one block of channels. Both lists go on to a multiple of TSVM_DEPTHWISE_PIXELS,
 * with anything that is valid. */
typedef struct {
    const float *patch, *weights; /* a block of channels for each pixel, and for each tap */
    const int32_t *tap_offsets, *window_offsets;
    const int64_t *out_offsets; /* of channel 0 */
    int64_t taps, pixels, channel, channels;
} tsvm_patch_sums;

typedef struct {
    int64_t block; /* of channels */
    void (*fill)(const tsvm_patch_fill *fill);
    void (*convolve)(const tsvm_finishing *finishing, const tsvm_patch_sums *sums);
} tsvm_patch_kernels;
TSVM_SIMD_DECLARE(tsvm_patch_kernels, tsvm_patches);
