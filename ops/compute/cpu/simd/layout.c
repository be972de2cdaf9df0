/* Moves float32 matrices into the layouts that the register tiles read. */
#include "ops/compute/cpu/product/strip.h"
#include "ops/compute/cpu/simd/vector_rows.h"

VEC_INLINE vec load_strided(const float *from, int64_t stride, int64_t count) {
    if (stride == 1)
        return vec_load_up_to(from, count);
    float gathered[VEC_LANES] = {0};
    for (int64_t i = 0; i < tsvm_min(count, VEC_LANES); i++)
        gathered[i] = from[i * stride];
    return vec_load(gathered);
}

/* Fills one vector's worth of a panel's columns, from source row `first` up to `end`. */
static void fill_lanes(const tsvm_panel_fill *fill, int64_t column, int64_t first, int64_t end) {
    const float *from = (const float *)fill->source + column * fill->column_stride;
    float *panel = (float *)fill->panel + column;
    int64_t left = fill->columns - column, taps = fill->taps, width = fill->width;
    vec scale = fill->scale ? vec_load_up_to(fill->scale + column, left) : vec_splat(1);
    int64_t tap_stride = fill->depth / taps * width, tap = first % taps;
    float *channel = panel + first / taps * width;
    vec largest = fill->largest && first > 0 ? vec_load(fill->largest + column) : vec_zero();
    for (int64_t k = first; k < end; k += VEC_LANES) {
        vec rows[VEC_LANES];
        /* Runs are too short for the processor to foresee, so this fetches the next panel's. */
        VEC_FOR (int i = 0; i < VEC_LANES; i += 2)
            __builtin_prefetch(from + (width + i + k / VEC_LANES % 2) * fill->column_stride + k, 0,
                               2);
        if (fill->row_stride == 1)
            vec_load_transposed(rows, from + k, fill->column_stride, left, end - k);
        else
            VEC_FOR (int i = 0; i < VEC_LANES; i++)
                rows[i] = k + i < end ? load_strided(from + (k + i) * fill->row_stride,
                                                     fill->column_stride, left)
                                      : vec_zero();
        VEC_FOR (int i = 0; i < VEC_LANES; i++) {
            if (k + i >= end)
                break;
            /* Even a scale of 1 could flush a subnormal number, which unpacking must find. */
            vec row = fill->scale ? rows[i] * scale : rows[i];
            vec_store(channel + tap * tap_stride, row);
            if (fill->largest)
                largest = vec_max(vec_abs(row), largest);
            if (++tap == taps)
                tap = 0, channel += width;
        }
    }
    if (fill->largest)
        vec_store(fill->largest + column, largest);
}

static void fill_panel(const tsvm_panel_fill *fill) {
    enum { BAND = 256 }; /* rows that stay in the cache while their other lanes are filled */
    for (int64_t first = 0; first < fill->depth; first += BAND)
        for (int64_t column = 0; column < fill->columns; column += VEC_LANES)
            fill_lanes(fill, column, first, tsvm_min(first + BAND, fill->depth));
}

static void transpose_block(const tsvm_block_copy *copy) {
    enum { BAND = 64 };
    for (int64_t first = 0; first < copy->columns; first += BAND)
        for (int64_t row = 0; row < copy->rows; row += VEC_LANES)
            for (int64_t j = first; j < tsvm_min(first + BAND, copy->columns); j += VEC_LANES) {
                vec square[VEC_LANES];
                int64_t rows = copy->rows - row, columns = copy->columns - j;
                const float *from = (const float *)copy->from + j * copy->column_stride + row;
                vec_load_transposed(square, from, copy->column_stride, columns, rows);
                int64_t stride = copy->to_stride;
                float *to = (float *)copy->to + row * stride + j;
                VEC_FOR (int i = 0; i < VEC_LANES; i++)
                    if (i < rows)
                        vec_store_up_to(to + i * stride, square[i], columns);
            }
}

static void copy_block(const tsvm_block_copy *copy) {
    if (copy->row_stride == 1 && copy->column_stride != 1 && copy->columns > 1) {
        transpose_block(copy);
        return;
    }
    for (int64_t row = 0; row < copy->rows; row++) {
        const float *from = (const float *)copy->from + row * copy->row_stride;
        float *to = (float *)copy->to + row * copy->to_stride;
        if (copy->column_stride == 1 && copy->columns >= VEC_LANES)
            memcpy(to, from, (size_t)copy->columns * sizeof(float));
        else
            for (int64_t j = 0; j < copy->columns; j++)
                to[j] = from[j * copy->column_stride];
    }
}

const tsvm_layout_kernels TSVM_SIMD(tsvm_layouts_f32) = {fill_panel, copy_block};
