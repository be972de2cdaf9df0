/* The layout kernels for elements of type WORD. */

static void NAME(fill_panel)(const tsvm_panel_fill *fill) {
    int64_t channels = fill->depth / fill->taps;
    /* In locals, since a store to the panel might otherwise have changed them. */
    int64_t taps = fill->taps, columns = fill->columns, width = fill->width,
            step = fill->column_stride;
    const WORD *from = fill->source;
    for (int64_t c = 0; c < channels; c++)
        for (int64_t tap = 0; tap < taps; tap++, from += fill->row_stride) {
            WORD *to = (WORD *)fill->panel + (tap * channels + c) * width;
            int64_t j = 0;
            for (; j + 4 <= columns; j += 4)
                memcpy(to + j,
                       (WORD[]){from[j * step], from[(j + 1) * step], from[(j + 2) * step],
                                from[(j + 3) * step]},
                       4 * sizeof *to);
            for (; j < columns; j++)
                to[j] = from[j * step];
            for (; j < width; j++)
                to[j] = 0;
        }
}

static void NAME(copy_block)(const tsvm_block_copy *copy) {
    enum { BAND = 32 }; /* the lines of a transposed source stay in the cache for the next row */
    int64_t band = copy->column_stride == 1 ? copy->columns : BAND;
    for (int64_t first = 0; first < copy->columns; first += band)
        for (int64_t row = 0; row < copy->rows; row++) {
            const WORD *from = (const WORD *)copy->from + row * copy->row_stride;
            WORD *to = (WORD *)copy->to + row * copy->to_stride;
            for (int64_t j = first, end = tsvm_min(first + band, copy->columns); j < end; j++)
                to[j] = from[j * copy->column_stride];
        }
}

const tsvm_layout_kernels NAME(tsvm_layouts) = {NAME(fill_panel), NAME(copy_block)};
