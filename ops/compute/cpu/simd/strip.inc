/* The kernels of ops/compute/cpu/product/strip.h. The includer names them, in KERNELS, and those
 * that make their panels, in WEIGHT_LAYOUT. All operands are float, unless it defines `real` with
 * its vector RVEC() of LANES lanes, or for the weights alone `weight` with LOAD_WEIGHTS. Such
 * narrow weights can't have a scale folded in, so their tiles apply it. */
#ifndef real
#define real float
#define RVEC(suffix) vec##suffix
#define LANES VEC_LANES
#define CLAMPS
#endif
#ifndef LOAD_WEIGHTS
#define weight real
#define LOAD_WEIGHTS RVEC(_load)
#define LOAD_WEIGHTS_UP_TO RVEC(_load_up_to)
#else
#define NARROW
VEC_INLINE vec LOAD_WEIGHTS_UP_TO(const weight *from, int64_t left) {
    weight some[LANES] = {0};
    memcpy(some, from, (size_t)left * sizeof *from);
    return LOAD_WEIGHTS(some);
}
#endif
#define rvec RVEC()
#define PANEL ((int64_t)TILE_VECTORS * LANES)

typedef rvec tile_accumulators[TILE_ROWS][LEAST_ACCUMULATORS];

/* Adds one column of `a` times one row of `b`, which may span several panels. */
VEC_INLINE void add_product(tile_accumulators acc, int rows, int vectors, const real *const *a,
                            int64_t k, const weight *b, int64_t panel_stride) {
    rvec row[LEAST_ACCUMULATORS];
    VEC_FOR (int v = 0; v < vectors; v++)
        row[v] = LOAD_WEIGHTS(b + v / TILE_VECTORS * panel_stride + v % TILE_VECTORS * LANES);
    VEC_FOR (int r = 0; r < rows; r++) {
        rvec x = RVEC(_splat)(a[r][k]);
        VEC_FOR (int v = 0; v < vectors; v++)
            acc[r][v] += x * row[v];
        DONE_WITH(x);
    }
    if (rows > 1)
        VEC_FOR (int v = 0; v < vectors; v++)
            DONE_WITH(row[v]);
}

/* Where a tile lies. */
typedef struct {
    int64_t a_offset, out_offset, column;
    const weight *b;
    const char *ahead;
} cursor;

/* Vector `v` of a tile's biases or scales. `left` is what the last vector holds. */
VEC_INLINE rvec load_columns(const real *values, real otherwise, const cursor *at, int v,
                             int vectors, int64_t left) {
    return values
               ? RVEC(_load_up_to)(values + at->column + v * LANES, v < vectors - 1 ? LANES : left)
               : RVEC(_splat)(otherwise);
}

VEC_INLINE void start_tile(const tsvm_strip *strip, tile_accumulators acc, int rows, int vectors,
                           const cursor *at, int64_t left) {
    const real *biases = strip->bias;
#ifdef NARROW
    biases = NULL;
#endif
    VEC_FOR (int v = 0; v < vectors; v++) {
        rvec bias = load_columns(biases, 0, at, v, vectors, left);
        VEC_FOR (int r = 0; r < rows; r++)
            acc[r][v] = bias;
    }
    if (!strip->addend)
        return;
    const real *addend = (const real *)strip->addend + at->out_offset;
    VEC_FOR (int r = 0; r < rows; r++, addend += strip->out_stride)
        VEC_FOR (int v = 0; v < vectors; v += TSVM_CACHE_LINE / (int)sizeof(rvec))
            __builtin_prefetch(addend + v * LANES);
}

VEC_INLINE void finish_tile(const tsvm_strip *strip, tile_accumulators acc, int rows, int vectors,
                            const cursor *at, int64_t left) {
    KEEP_IN_REGISTER(strip);
    int64_t stride = strip->out_stride, out_offset = at->out_offset;
#ifdef NARROW
    VEC_FOR (int v = 0; v < vectors; v++) {
        vec scale = load_columns(strip->scale, 1, at, v, vectors, left);
        vec bias = load_columns(strip->bias, 0, at, v, vectors, left);
        VEC_FOR (int r = 0; r < rows; r++)
            acc[r][v] = acc[r][v] * scale + bias;
    }
#endif
    if (strip->addend) {
        const real *addend = (const real *)strip->addend + out_offset;
        VEC_FOR (int r = 0; r < rows; r++, addend += stride)
            VEC_FOR (int v = 0; v < vectors; v++)
                acc[r][v] += RVEC(_load_up_to)(addend + v * LANES, v < vectors - 1 ? LANES : left);
    }
#ifdef CLAMPS
    if (strip->clamps_low) {
        vec low = vec_splat(strip->low), high = vec_splat(strip->high);
        VEC_FOR (int i = 0; i < rows * vectors; i++)
            acc[i / vectors][i % vectors] = vec_max(low, acc[i / vectors][i % vectors]);
        if (strip->clamps_high)
            VEC_FOR (int i = 0; i < rows * vectors; i++)
                acc[i / vectors][i % vectors] = vec_min(high, acc[i / vectors][i % vectors]);
    }
#endif
    real *out = (real *)strip->out + out_offset;
    VEC_FOR (int r = 0; r < rows; r++, out += stride)
        VEC_FOR (int v = 0; v < vectors; v++)
            RVEC(_store_up_to)(out + v * LANES, acc[r][v], v < vectors - 1 ? LANES : left);
}

/* Narrow panels end too soon for the processor to foresee their streams. So four rows of each
 * panel fetch four later ones, which near its end are those of its successor in the next tile. */
VEC_INLINE void fetch_later_rows(const weight *b, int panels, int64_t panel_stride,
                                 int64_t rows_left) {
    enum { LEAD = 1024 / sizeof(weight) };
    b += LEAD + (rows_left * PANEL <= LEAD ? (panels - 1) * panel_stride : 0);
    VEC_FOR (int p = 0; p < panels; p++)
        VEC_FOR (int64_t at = 0; at < 4 * PANEL; at += TSVM_CACHE_LINE / (int64_t)sizeof(weight))
            __builtin_prefetch(b + p * panel_stride + at);
}

/* Unrolling more than doubles a tile's code, so the rarer tiles go without. */
VEC_INLINE bool is_unrolled(bool whole) {
    bool is_float32 = _Generic((weight)0, float : true, default : false);
#ifdef TSVM_FOR_PORTABLE
    return whole && is_float32;
#else
    return whole || is_float32;
#endif
}

/* Computes a tile, and moves on to the next in its strip. */
VEC_INLINE void tile(const tsvm_strip *strip, int rows, int vectors, bool whole,
                     const real *const *a, cursor *at) {
    KEEP_IN_REGISTER(strip);
    int64_t left = whole ? LANES : strip->columns - at->column - (vectors - 1) * LANES;
    tile_accumulators acc;
    start_tile(strip, acc, rows, vectors, at, left);
    bool steady = whole && rows > TSVM_LOW_STRIP;
    int64_t panel_stride = strip->panel_stride, b_stride = steady ? PANEL : strip->b_stride;
    const weight *b = at->b;
    const char *ahead = at->ahead;
    const int64_t *tap = strip->tap_offsets;
    do {
        int64_t k = *tap + at->a_offset, singly = is_unrolled(whole) ? 3 : -1;
        for (int64_t end = k + (strip->depth & ~singly); k != end;
             k += 4, ahead += strip->ahead_step) {
            __builtin_prefetch(ahead, 0, 2);
#ifdef NARROW
            if (rows <= TSVM_LOW_STRIP && whole)
                fetch_later_rows(b, vectors / TILE_VECTORS, panel_stride, end - k);
#endif
            VEC_FOR (int i = 0; i < 4; i++, b += b_stride) {
                if (!steady)
                    KEEP_IN_REGISTER(b);
                add_product(acc, rows, vectors, a, k + i, b, panel_stride);
            }
        }
        for (int64_t end = k + (strip->depth & singly); k != end; k++, b += b_stride)
            add_product(acc, rows, vectors, a, k, b, panel_stride);
    } while (++tap != strip->tap_offsets + strip->taps);
    finish_tile(strip, acc, rows, vectors, at, left);
    at->out_offset += vectors * LANES;
    at->column += vectors * LANES;
    at->b += vectors / TILE_VECTORS * strip->panel_stride;
    at->ahead += vectors / TILE_VECTORS * strip->panel_stride * (int64_t)sizeof(weight);
}

VEC_INLINE void strip_of(const tsvm_strip *strip, int rows) {
    const real *a[TILE_ROWS];
    VEC_FOR (int r = 0; r < rows; r++)
        a[r] = strip->a[r];
    /* Few rows take several panels at once, to have enough accumulators. */
    int together = LEAST_ACCUMULATORS / (rows * TILE_VECTORS) + (rows * TILE_VECTORS == 6);
    int64_t fetched = strip->taps * (strip->depth >> 2) * strip->ahead_step;
    for (int64_t i = 0; i < strip->count; i++) {
        cursor at = {i * strip->a_step, i * rows * strip->out_stride, 0, strip->b,
                     strip->ahead + i * fetched};
        while (together > 1 && at.column + together * PANEL <= strip->columns)
            tile(strip, rows, together * TILE_VECTORS, true, a, &at);
        while (at.column + PANEL <= strip->columns)
            tile(strip, rows, TILE_VECTORS, true, a, &at);
        VEC_FOR (int v = TILE_VECTORS; v > 0; v--)
            if (at.column + (v - 1) * LANES < strip->columns)
                tile(strip, rows, v, false, a, &at);
    }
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
    const real *x = job->x;
    const weight *rows = (const weight *)job->rows + first * job->row_stride;
    rvec acc[LEAST_ACCUMULATORS];
    VEC_FOR (int i = 0; i < count; i++)
        acc[i] = (rvec){0};
    int64_t k = 0, depth = job->depth, stride = job->row_stride;
    for (; k + LANES <= depth; k += LANES)
        VEC_FOR (int i = 0; i < count; i++)
            acc[i] += RVEC(_load)(x + k) * LOAD_WEIGHTS(rows + i * stride + k);
    if (k < depth)
        VEC_FOR (int i = 0; i < count; i++)
            acc[i] += RVEC(_load_up_to)(x + k, depth - k) *
                      LOAD_WEIGHTS_UP_TO(rows + i * stride + k, depth - k);
    real totals[LEAST_ACCUMULATORS];
    VEC_FOR (int i = 0; i < count; i++)
        totals[i] = RVEC(_sum)(acc[i]);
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
    for (; i + LEAST_ACCUMULATORS <= job->count; i += LEAST_ACCUMULATORS)
        dot_rows(job, i, LEAST_ACCUMULATORS);
    for (; i < job->count; i++)
        dot_rows(job, i, 1);
}

#ifdef NARROW
static void widen(float *to, const void *panel, int64_t depth, int64_t width, const float *scale,
                  int64_t columns) {
    const weight *from = panel;
    vec factors[TILE_VECTORS];
    for (int64_t j = 0; j < width; j += LANES)
        factors[j / LANES] =
            scale && j < columns ? vec_load_up_to(scale + j, columns - j) : vec_splat(1);
    for (int64_t k = 0; k < depth; k++)
        for (int64_t v = 0; v < width / LANES; v++, from += LANES, to += LANES)
            vec_store(to, LOAD_WEIGHTS(from) * factors[v]);
}
#endif

static void add_row(void *to, const void *from, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        real *sum = (real *)to + i;
        rvec term = RVEC(_load_up_to)((const real *)from + i, count - i);
        RVEC(_store_up_to)(sum, RVEC(_load_up_to)(sum, count - i) + term, count - i);
    }
}

const tsvm_product_kernels TSVM_SIMD(KERNELS) = {
    .tile_rows = TILE_ROWS,
    .lanes = LANES,
    .panel_width = PANEL,
    .weight_layout = &WEIGHT_LAYOUT,
    .strip = {strip_1, strip_2, strip_3, strip_4, strip_5, strip_6},
    .dots = dots,
    .add_row = add_row,
#ifdef NARROW
    .widen = widen,
#endif
};
