/* The kernels under every matrix product and convolution. Strides count elements.
 *
 * The right operand lies in panels: a panel is a few vectors' worth of columns, row after row. A
 * register tile is a few rows of one panel, as BLIS's micro-kernel computes it, and a strip is such
 * tiles side by side. */
#pragma once

#include <assert.h>

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/dense.h"
#include "vm/value/dtype.h"

enum { TSVM_MOST_TILE_ROWS = 8, TSVM_LOW_STRIP = 3, TSVM_CACHE_LINE = 64 };

/* out = clamp(a b scale + bias + addend). A row of `a` is `taps` runs of `depth` elements, and run
 * t starts tap_offsets[t] after the row's pointer. */
typedef struct {
    const void *a[TSVM_MOST_TILE_ROWS];
    const int64_t *tap_offsets;
    int64_t taps, depth;

    /* Further strips follow in `out`, and each has its rows `a_step` after the last one's. */
    int64_t count, a_step;

    /* Whole vectors are read, even where `columns` ends inside one. `b_stride` must be the width of
     * a panel if there is a whole one, and there are more than TSVM_LOW_STRIP rows. */
    const void *b;
    int64_t b_stride, panel_stride, columns;

    void *out;
    int64_t out_stride;
    const void *bias, *addend;    /* either may be NULL; the addend is laid out as `out` is */
    bool clamps_low, clamps_high; /* the second only with the first */
    float low, high;

    /* Weights to fetch meanwhile. The first panel's tiles start here, and go on by `ahead_step`
     * bytes for every four elements of a row; the next panel's start `panel_stride` later. */
    const char *ahead;
    int64_t ahead_step;

    const float *scale; /* for each column, or NULL; only kernels for narrow weights read it */
} tsvm_strip;

/* out[i] = dot(x, row i) + bias[i] + addend[i], where the last two may be NULL. The rows have the
 * weight's dtype. */
typedef struct {
    const void *x, *rows, *bias, *addend;
    void *out;
    int64_t count, depth, row_stride, bias_stride, out_stride;
} tsvm_dots;

/* Fills a panel with `depth` rows of `width` elements, of which those past `columns` are 0. Row
 * c * taps + t of the source becomes row t * depth / taps + c. */
typedef struct {
    void *panel;
    const void *source;
    int64_t row_stride, column_stride;
    int64_t depth, taps, columns, width;
    const float *scale; /* for each column, or NULL */
    float *largest;     /* NULL, or receives each column's largest magnitude, in whole vectors */
} tsvm_panel_fill;

/* Copies a matrix with any strides to one whose rows are contiguous. */
typedef struct {
    void *to;
    const void *from;
    int64_t rows, columns, to_stride, row_stride, column_stride;
} tsvm_block_copy;

/* The height of the next strip. The last ones share the rows evenly, since a low one is slow. */
static inline int64_t tsvm_strip_height(int64_t rows_left, int64_t tile_rows) {
    if (rows_left <= tile_rows)
        return rows_left;
    if (rows_left <= 2 * tile_rows)
        return (rows_left + 1) / 2;
    return rows_left == 2 * tile_rows + 1 ? (rows_left + 2) / 3 : tile_rows;
}

/* How many strips of full height come before those. */
static inline int64_t tsvm_full_strips(int64_t rows_left, int64_t tile_rows) {
    return rows_left < 2 * tile_rows + 2 ? 0 : (rows_left - 2) / tile_rows - 1;
}

/* How far the fetching of weights gets in each panel. */
static inline int64_t tsvm_strip_fetches(const tsvm_strip *strip) {
    return strip->count * strip->taps * (strip->depth >> 2) * strip->ahead_step;
}

/* Leaves out any activation but a clamp. */
static inline void tsvm_strip_clamp(tsvm_strip *strip, const tsvm_activation *activation) {
    strip->clamps_low = activation->kind == TSVM_ACT_CLAMP;
    strip->clamps_high = activation->b < INFINITY;
    strip->low = activation->a;
    strip->high = activation->b;
}

typedef void tsvm_strip_fn(const tsvm_strip *strip);

typedef struct {
    void (*fill_panel)(const tsvm_panel_fill *fill);
    void (*copy_block)(const tsvm_block_copy *copy);
} tsvm_layout_kernels;

/* These move elements of any dtype of their size, but only the first can scale. */
TSVM_SIMD_DECLARE(tsvm_layout_kernels, tsvm_layouts_f32);
/* These two have no copy_block. */
TSVM_SIMD_DECLARE(tsvm_layout_kernels, tsvm_narrow_layouts_8);
TSVM_SIMD_DECLARE(tsvm_layout_kernels, tsvm_narrow_layouts_16);
extern const tsvm_layout_kernels tsvm_layouts_8, tsvm_layouts_16, tsvm_layouts_64;

static inline const tsvm_layout_kernels *tsvm_layouts_for(tsvm_isa isa, tsvm_dtype dtype) {
    size_t size = tsvm_element_size(dtype);
    assert(size == 1 || size == 2 || size == 4 || size == 8);
    return size == 4   ? TSVM_SIMD_FOR(isa, tsvm_layouts_f32)
           : size == 1 ? &tsvm_layouts_8
           : size == 2 ? &tsvm_layouts_16
                       : &tsvm_layouts_64;
}

/* What one row of kernels.def provides. */
typedef struct tsvm_product_kernels {
    int64_t tile_rows, panel_width, lanes;
    const tsvm_layout_kernels *weight_layout;  /* makes its panels */
    tsvm_strip_fn *strip[TSVM_MOST_TILE_ROWS]; /* for 1 row, 2 rows and so on */
    void (*dots)(const tsvm_dots *dots);       /* may be NULL */
    /* to[i] += from[i], in the output's dtype */
    void (*add_row)(void *to, const void *from, int64_t count);
    /* Only for weights that the tiles widen to float32: gives `depth` rows of a panel as float32,
     * with each of the first `columns` times its scale, if there are scales. */
    void (*widen)(float *to, const void *panel, int64_t depth, int64_t width, const float *scale,
                  int64_t columns);
} tsvm_product_kernels;

/* Where there is no row, the first gives NULL and the second an error. */
const tsvm_product_kernels *tsvm_product_kernels_for(tsvm_isa isa, tsvm_product_dtypes dtypes);
tsvm_status *tsvm_find_product_kernels(const tsvm_exec *exec, tsvm_product_dtypes dtypes,
                                       const tsvm_product_kernels **out);

/* Winograd, depthwise convolution and attention are written for these dtypes alone. */
#define TSVM_ALL_FLOAT32                                                                           \
    ((tsvm_product_dtypes){TSVM_FLOAT32, TSVM_FLOAT32, TSVM_FLOAT32, TSVM_FLOAT32})
static inline const tsvm_product_kernels *tsvm_float32_products(tsvm_isa isa) {
    return tsvm_product_kernels_for(isa, TSVM_ALL_FLOAT32);
}
