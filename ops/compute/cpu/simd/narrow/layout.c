/* Moves narrow weights into panels. They pass through the lanes of a vector, to be transposed. */
#include "ops/compute/cpu/product/strip.h"
#include "ops/compute/cpu/simd/vector.h"

typedef uint8_t bytes __attribute__((vector_size(VEC_LANES), aligned(1), may_alias));
typedef uint16_t halves __attribute__((vector_size(2 * VEC_LANES), aligned(1), may_alias));

VEC_INLINE vec load_lanes(const char *from, int64_t size) {
    if (size == 1)
        return (vec) __builtin_convertvector(__builtin_convertvector(*(const bytes *)from, halves),
                                             uvec);
    return (vec)vec_load_uint16((const uint16_t *)from);
}

VEC_INLINE void store_lanes(char *to, vec lanes, int64_t size) {
    halves narrow = __builtin_convertvector((uvec)lanes, halves);
    if (size == 1)
        *(bytes *)to = __builtin_convertvector(narrow, bytes);
    else
        *(halves *)to = narrow;
}

/* Fills one vector's worth of the columns of `count` rows, from `from` on. */
VEC_INLINE void fill_square(const tsvm_panel_fill *fill, const char *from, int64_t columns,
                            char *const *rows, int64_t count, int64_t size) {
    int64_t across = fill->column_stride * size, down = fill->row_stride * size;
    if (down == size && columns == VEC_LANES && count == VEC_LANES) {
        vec square[VEC_LANES];
        VEC_FOR (int j = 0; j < VEC_LANES; j++)
            square[j] = load_lanes(from + j * across, size);
        vec_transpose(square);
        VEC_FOR (int k = 0; k < VEC_LANES; k++)
            store_lanes(rows[k], square[k], size);
        return;
    }
    for (int64_t k = 0; k < count; k++, from += down) {
        if (across == size && columns == VEC_LANES) {
            memcpy(rows[k], from, VEC_LANES * size);
            continue;
        }
        memset(rows[k], 0, VEC_LANES * size);
        for (int64_t j = 0; j < columns; j++)
            memcpy(rows[k] + j * size, from + j * across, size);
    }
}

VEC_INLINE void fill_panel(const tsvm_panel_fill *fill, int64_t size) {
    int64_t row_bytes = fill->width * size, tap_bytes = fill->depth / fill->taps * row_bytes;
    int64_t tap = 0;
    char *channel = fill->panel, *rows[VEC_LANES];
    for (int64_t first = 0; first < fill->depth; first += VEC_LANES) {
        int64_t count = tsvm_min(VEC_LANES, fill->depth - first);
        for (int64_t k = 0; k < count; k++) {
            rows[k] = channel + tap * tap_bytes;
            if (++tap == fill->taps)
                tap = 0, channel += row_bytes;
        }
        for (int64_t j = 0; j < fill->width; j += VEC_LANES) {
            int64_t columns = tsvm_min(VEC_LANES, fill->columns - j);
            int64_t at = first * fill->row_stride + (columns > 0 ? j : 0) * fill->column_stride;
            fill_square(fill, (const char *)fill->source + at * size, columns, rows, count, size);
            for (int64_t k = 0; k < count; k++)
                rows[k] += VEC_LANES * size;
        }
    }
}

static void fill_panel_8(const tsvm_panel_fill *fill) {
    fill_panel(fill, sizeof(uint8_t));
}

static void fill_panel_16(const tsvm_panel_fill *fill) {
    fill_panel(fill, sizeof(uint16_t));
}

const tsvm_layout_kernels TSVM_SIMD(tsvm_narrow_layouts_8) = {fill_panel_8};
const tsvm_layout_kernels TSVM_SIMD(tsvm_narrow_layouts_16) = {fill_panel_16};
