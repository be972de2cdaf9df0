/* The kernels of ops/compute/cpu/product/strip.h that gain little from vectors: products of int64,
 * and moves of 8-byte elements. */
#include "ops/compute/cpu/product/strip.h"

enum { PANEL = 8 };

static uint64_t element_or_zero(const void *array, int64_t at) {
    return array ? ((const uint64_t *)array)[at] : 0;
}

static void tile_row(const tsvm_strip *strip, int rows, int64_t row, int64_t first) {
    uint64_t sums[PANEL] = {0};
    int64_t columns = tsvm_min(PANEL, strip->columns - first);
    const uint64_t *b = (const uint64_t *)strip->b + first / PANEL * strip->panel_stride;
    for (int64_t tap = 0; tap < strip->taps; tap++) {
        const uint64_t *a = (const uint64_t *)strip->a[row % rows] + row / rows * strip->a_step +
                            strip->tap_offsets[tap];
        for (int64_t k = 0; k < strip->depth; k++, b += strip->b_stride)
            for (int64_t j = 0; j < columns; j++)
                sums[j] += a[k] * b[j];
    }
    for (int64_t j = 0, at = row * strip->out_stride + first; j < columns; j++, at++)
        ((uint64_t *)strip->out)[at] =
            sums[j] + element_or_zero(strip->bias, first + j) + element_or_zero(strip->addend, at);
}

static void strip_of(const tsvm_strip *strip, int rows) {
    for (int64_t first = 0; first < strip->columns; first += PANEL)
        for (int64_t row = 0; row < rows * strip->count; row++)
            tile_row(strip, rows, row, first);
}

#define DEFINE_STRIP(rows)                                                                         \
    static void strip_##rows(const tsvm_strip *strip) {                                            \
        strip_of(strip, rows);                                                                     \
    }
DEFINE_STRIP(1)
DEFINE_STRIP(2)
DEFINE_STRIP(3)
DEFINE_STRIP(4)
DEFINE_STRIP(5)
DEFINE_STRIP(6)

static void dots(const tsvm_dots *job) {
    const uint64_t *x = job->x, *row = job->rows;
    for (int64_t i = 0; i < job->count; i++, row += job->row_stride) {
        uint64_t sum = element_or_zero(job->bias, i * job->bias_stride) +
                       element_or_zero(job->addend, i * job->out_stride);
        for (int64_t k = 0; k < job->depth; k++)
            sum += x[k] * row[k];
        ((uint64_t *)job->out)[i * job->out_stride] = sum;
    }
}

static void add_row(void *to, const void *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        ((uint64_t *)to)[i] += ((const uint64_t *)from)[i];
}

const tsvm_product_kernels tsvm_products_i64 = {
    .element_size = sizeof(uint64_t),
    .lanes = 1,
    .panel_width = PANEL,
    .strip = {strip_1, strip_2, strip_3, strip_4, strip_5, strip_6},
    .dots = dots,
    .add_row = add_row,
};

typedef uint64_t __attribute__((may_alias)) word;

static void fill_panel(const tsvm_panel_fill *fill) {
    int64_t channels = fill->depth / fill->taps;
    const word *from = fill->source;
    for (int64_t c = 0; c < channels; c++)
        for (int64_t tap = 0; tap < fill->taps; tap++, from += fill->row_stride) {
            word *to = (word *)fill->panel + (tap * channels + c) * fill->width;
            for (int64_t j = 0; j < fill->columns; j++)
                to[j] = from[j * fill->column_stride];
            for (int64_t j = fill->columns; j < fill->width; j++)
                to[j] = 0;
        }
}

static void copy_block(const tsvm_block_copy *copy) {
    enum { BAND = 32 }; /* the lines of a transposed source stay in the cache for the next row */
    int64_t band = copy->column_stride == 1 ? copy->columns : BAND;
    for (int64_t first = 0; first < copy->columns; first += band)
        for (int64_t row = 0; row < copy->rows; row++) {
            const word *from = (const word *)copy->from + row * copy->row_stride;
            word *to = (word *)copy->to + row * copy->to_stride;
            for (int64_t j = first, end = tsvm_min(first + band, copy->columns); j < end; j++)
                to[j] = from[j * copy->column_stride];
        }
}

const tsvm_layout_kernels tsvm_layouts_64 = {fill_panel, copy_block};
