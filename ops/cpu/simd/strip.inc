/* The kernels of ops/cpu/strip.h for `real`, whose vector is RVEC() and has LANES lanes. */
#define rvec RVEC()
#define PANEL ((int64_t)TILE_VECTORS * LANES)

typedef rvec tile_sums[TSVM_STRIP_ROWS][SUMS_IN_FLIGHT];

/* Adds one column of `a` times one row of `b`, which may span several panels. */
VEC_INLINE void add_product(tile_sums sums, int rows, int vectors, const real *const *a, int64_t k,
                            const real *b, int64_t panel_stride) {
    rvec row[SUMS_IN_FLIGHT];
    VEC_UNROLL for (int v = 0; v < vectors; v++) row[v] =
        RVEC(_load)(b + v / TILE_VECTORS * panel_stride + v % TILE_VECTORS * LANES);
    VEC_UNROLL for (int r = 0; r < rows; r++) {
        rvec x = RVEC(_splat)(a[r][k]);
        VEC_UNROLL for (int v = 0; v < vectors; v++) ADD_PRODUCT(sums[r][v], x, row[v]);
    }
}

/* `left` is what the last vector holds. */
VEC_INLINE void finish_tile(const tsvm_strip *strip, tile_sums sums, int rows, int vectors,
                            int64_t column, int64_t left) {
    int64_t stride = strip->out_stride;
    if (strip->addend) {
        const real *addend = (const real *)strip->addend + column;
        VEC_UNROLL for (int r = 0; r < rows; r++, addend += stride)
            VEC_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] +=
            RVEC(_load_up_to)(addend + v * LANES, v < vectors - 1 ? LANES : left);
    }
#ifdef CLAMP
    if (strip->clamps) {
        float low = strip->low, high = strip->high;
        VEC_UNROLL for (int r = 0; r < rows; r++) VEC_UNROLL for (int v = 0; v < vectors; v++)
            sums[r][v] = CLAMP(sums[r][v], low, high);
    }
#endif
    real *out = (real *)strip->out + column;
    VEC_UNROLL for (int r = 0; r < rows; r++, out += stride)
        VEC_UNROLL for (int v = 0; v < vectors; v++)
            RVEC(_store_up_to)(out + v * LANES, sums[r][v], v < vectors - 1 ? LANES : left);
}

VEC_INLINE void tile(const tsvm_strip *strip, int rows, int vectors, int64_t panel, bool whole) {
    int64_t column = panel * PANEL;
    int64_t left = whole ? LANES : strip->columns - column - (vectors - 1) * LANES;
    tile_sums sums;
    VEC_UNROLL for (int v = 0; v < vectors; v++) {
        rvec bias = {0};
        if (strip->bias)
            bias = RVEC(_load_up_to)((const real *)strip->bias + column + v * LANES,
                                     v < vectors - 1 ? LANES : left);
        VEC_UNROLL for (int r = 0; r < rows; r++) sums[r][v] = bias;
    }
    const real *touched = (const real *)(strip->addend ? strip->addend : strip->out) + column;
    VEC_UNROLL for (int r = 0; r < rows; r++)
        VEC_UNROLL for (int v = 0; v < vectors; v += TSVM_CACHE_LINE / (int)sizeof(rvec))
            __builtin_prefetch(touched + r * strip->out_stride + v * LANES);

    int64_t panel_stride = strip->panel_stride, b_stride = strip->b_stride;
    const real *b = (const real *)strip->b + panel * panel_stride;
    const char *ahead = strip->ahead + panel * panel_stride * (int64_t)sizeof(real);
    int64_t ahead_step = 4 * strip->ahead_step, depth = strip->depth;
    for (int64_t tap = 0; tap < strip->taps; tap++) {
        const real *a[TSVM_STRIP_ROWS];
        VEC_UNROLL for (int r = 0; r < rows; r++) a[r] = strip->a[r];
        int64_t k = strip->tap_offsets[tap];
        for (int64_t end = k + (depth & ~3); k != end; k += 4, ahead += ahead_step) {
            __builtin_prefetch(ahead, 0, 2);
            VEC_UNROLL for (int i = 0; i < 4; i++) {
                add_product(sums, rows, vectors, a, k + i, b, panel_stride);
                b += b_stride;
                KEEP_IN_REGISTER(b);
            }
        }
        for (int64_t end = k + (depth & 3); k != end; k++, b += b_stride)
            add_product(sums, rows, vectors, a, k, b, panel_stride);
    }
    finish_tile(strip, sums, rows, vectors, column, left);
}

VEC_INLINE void strip_of(const tsvm_strip *strip, int rows) {
    int64_t panel = 0, panels = strip->columns / PANEL;
    /* Few rows take several panels at once, to have enough sums. */
    int together = SUMS_IN_FLIGHT / (rows * TILE_VECTORS) + (rows * TILE_VECTORS == 6);
    if (together > 1)
        for (; panel + together <= panels; panel += together)
            tile(strip, rows, together * TILE_VECTORS, panel, true);
    for (; panel < panels; panel++)
        tile(strip, rows, TILE_VECTORS, panel, true);
    int64_t vectors = (strip->columns - panels * PANEL + LANES - 1) / LANES;
    VEC_UNROLL for (int v = 1; v <= TILE_VECTORS; v++) if (vectors == v)
        tile(strip, rows, v, panel, false);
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

VEC_INLINE void dot_rows(const tsvm_dots *job, int64_t first, int count) {
    const real *x = job->x, *rows = (const real *)job->rows + first * job->row_stride;
    rvec sums[SUMS_IN_FLIGHT];
    VEC_UNROLL for (int i = 0; i < count; i++) sums[i] = (rvec){0};
    int64_t k = 0, depth = job->depth, stride = job->row_stride;
    for (; k + LANES <= depth; k += LANES)
        VEC_UNROLL for (int i = 0; i < count; i++) sums[i] +=
            RVEC(_load)(x + k) * RVEC(_load)(rows + i * stride + k);
    if (k < depth)
        VEC_UNROLL for (int i = 0; i < count; i++) sums[i] +=
            RVEC(_load_up_to)(x + k, depth - k) *
            RVEC(_load_up_to)(rows + i * stride + k, depth - k);
    real totals[SUMS_IN_FLIGHT];
    VEC_UNROLL for (int i = 0; i < count; i++) totals[i] = RVEC(_sum)(sums[i]);
    for (int64_t i = first; i < first + count; i++) {
        real total = totals[i - first];
        if (job->bias)
            total += ((const real *)job->bias)[i * job->bias_stride];
        if (job->addend)
            total += ((const real *)job->addend)[i * job->out_stride];
        ((real *)job->out)[i * job->out_stride] = total;
    }
}

static void dots(const tsvm_dots *job) {
    int64_t i = 0;
    for (; i + SUMS_IN_FLIGHT <= job->count; i += SUMS_IN_FLIGHT)
        dot_rows(job, i, SUMS_IN_FLIGHT);
    for (; i < job->count; i++)
        dot_rows(job, i, 1);
}

static void add_row(void *to, const void *from, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        real *sum = (real *)to + i;
        rvec term = RVEC(_load_up_to)((const real *)from + i, count - i);
        RVEC(_store_up_to)(sum, RVEC(_load_up_to)(sum, count - i) + term, count - i);
    }
}

const tsvm_product_kernels TSVM_SIMD(KERNELS) = {
    .element_size = sizeof(real),
    .lanes = LANES,
    .panel_width = PANEL,
    .strip = {strip_1, strip_2, strip_3, strip_4, strip_5, strip_6},
    .dots = dots,
    .add_row = add_row,
};
