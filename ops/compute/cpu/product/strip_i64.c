/* The kernels of ops/compute/cpu/product/strip.h for int64, which gains little from vectors. */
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
    .tile_rows = 4,
    .lanes = 1,
    .panel_width = PANEL,
    .weight_layout = &tsvm_layouts_64,
    .strip = {strip_1, strip_2, strip_3, strip_4},
    .dots = dots,
    .add_row = add_row,
};
