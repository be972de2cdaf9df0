/* Drives the kernels of ops/compute/cpu/product/fast_product.h. A band of rows is scaled once, and
 * then the blocks of `b` go over it in turn. */
#include "ops/compute/cpu/product/fast_product.h"

#include "vm/value/half.h"

/* Below these sizes, scaling the rows costs what the identity saves. By tests/bench on a Zen 3. */
enum { LEAST_DEPTH = 48, LEAST_COLUMNS = 64, LEAST_ROWS = 8 };
/* Deeper rows would take much scratch memory. */
enum { MOST_DEPTH = 1 << 14 };

/* A balanced panel's square lengths lie within this factor of the typical one. */
#define LENGTH_RANGE 32.0f
/* These are shares of the square root of the depth. Normal weights fall short by about 0.13. */
#define MOST_SHORTFALL 0.35f
#define SPREAD_MARGIN 0.0625f

bool tsvm_wants_balance(const tsvm_exec *exec, int64_t depth, int64_t columns) {
    return exec->settings->processor.has_spare_adders && exec->settings->winograd &&
           TSVM_SIMD_PICK(exec, tsvm_fast_products)->multiply && depth >= LEAST_DEPTH &&
           depth <= MOST_DEPTH && depth % 8 == 0 && columns >= LEAST_COLUMNS;
}

/* To within a factor of 1.5. It is 0 if scaled rows could overflow or underflow. */
static float median_square_length(const float *squares, int64_t columns) {
    enum { MANTISSA_BITS = 23 };
    int32_t counts[256] = {0};
    for (int64_t j = 0; j < columns; j++) {
        if (!(squares[j] < 0x1p60f))
            return 0;
        counts[tsvm_float_bits(squares[j]) >> MANTISSA_BITS]++;
    }
    uint32_t exponent = 0;
    for (int64_t seen = counts[0]; 2 * seen < columns;)
        seen += counts[++exponent];
    float median = 1.5f * tsvm_bits_float(exponent << MANTISSA_BITS);
    return median > 0x1p-60f ? median : 0;
}

tsvm_status *tsvm_find_balance(tsvm_packed *packed, int64_t columns, tsvm_column_sums sums,
                               bool is_needed) {
    int64_t width = packed->width, panels = columns / width, balanced = 0;
    int64_t rows = packed->panel_stride / width;
    float depth = (float)rows, worst = 0;
    float typical = columns <= INT32_MAX ? median_square_length(sums.square_length, columns) : 0;
    tsvm_balance *balance;
    size_t excess_bytes = (size_t)(panels * width) * sizeof(float);
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *balance + excess_bytes + (size_t)panels + 1, &balance));
    balance->is_balanced = (bool *)(balance->excess + panels * width);
    memcpy(balance->excess, sums.excess, excess_bytes);
    for (int64_t panel = 0; panel < panels; panel++) {
        bool fits = true;
        float shortfall = worst;
        for (int64_t j = panel * width; j < (panel + 1) * width; j++) {
            float length = sums.square_length[j], own = sums.square_shortfall[j];
            fits &= length > typical / LENGTH_RANGE && length < typical * LENGTH_RANGE &&
                    own < MOST_SHORTFALL * MOST_SHORTFALL * depth;
            shortfall = own > shortfall ? own : shortfall;
        }
        balance->is_balanced[panel] = fits;
        balanced += fits;
        worst = fits ? shortfall : worst;
    }
    float spread = sqrtf(worst) + SPREAD_MARGIN * sqrtf(depth);
    balance->square_length = typical;
    balance->least_spread = spread * spread;
    if (is_needed || (balanced * width >= LEAST_COLUMNS && 3 * balanced >= panels))
        packed->balance = balance;
    else
        tsvm_free(balance);
    return NULL;
}

/* Besides full ones, there are a few low strips at the end. */
static int64_t most_strips(const tsvm_band_scratch *scratch) {
    return scratch->most_rows / TSVM_FAST_TILE_ROWS + 6;
}

static int64_t band_bytes(const tsvm_band_scratch *scratch) {
    int64_t each =
        tsvm_scaled_strip_size(scratch->depth) * sizeof(float) + sizeof(tsvm_scaled_strip);
    return tsvm_round_up((most_strips(scratch) + 1) * each, TSVM_CACHE_LINE);
}

tsvm_status *tsvm_allocate_bands(tsvm_exec *exec, tsvm_band_scratch *scratch) {
    return tsvm_scratch(exec, exec->thread_count, band_bytes(scratch), &scratch->memory);
}

/* Makes one run of a row that does not lie in one, or that has a prologue to go through. */
static const float *gather_row(tsvm_isa isa, const tsvm_product *product, const float *row,
                               float *to) {
    const tsvm_windows *windows = product->windows;
    int64_t depth = product->gemm->k;
    if (product->prologue)
        TSVM_SIMD_FOR(isa, tsvm_activations)->prepare(product->prologue, 0, to, row, depth);
    else if (!windows)
        for (int64_t k = 0; k < depth; k++)
            to[k] = row[k * product->gemm->a.column_stride];
    else
        for (int64_t tap = 0, run = depth / windows->taps; tap < windows->taps; tap++)
            memcpy(to + tap * run, row + windows->tap_offsets[tap], run * sizeof(float));
    return to;
}

tsvm_scaled_rows tsvm_scale_band(tsvm_isa isa, const tsvm_product *product, int64_t first,
                                 int64_t end, const tsvm_band_scratch *scratch, int worker) {
    const tsvm_gemm *gemm = product->gemm;
    int64_t size = tsvm_scaled_strip_size(gemm->k);
    float *spare_rows = (float *)(scratch->memory + worker * band_bytes(scratch));
    tsvm_scaled_strip *strips = (void *)(spare_rows + (most_strips(scratch) + 1) * size);
    tsvm_scaled_rows rows = {gemm->k, first, end - 1, strips, strips, .unused = spare_rows + size};
    bool is_gathered = product->prologue ||
                       (product->windows ? product->windows->taps > 1 : gemm->a.column_stride != 1);
    tsvm_row_walk walk = {.next_run = first};
    while (rows.next < end) {
        const float *from[TSVM_FAST_TILE_ROWS];
        int64_t count = tsvm_min(end - rows.next, TSVM_FAST_TILE_ROWS);
        for (int64_t r = 0; r < count; r++) {
            from[r] = tsvm_next_row(product, gemm->a.data, sizeof(float), &walk);
            if (is_gathered)
                from[r] = gather_row(isa, product, from[r], spare_rows + r * gemm->k);
        }
        TSVM_SIMD_FOR(isa, tsvm_fast_products)
            ->add_rows(&rows, gemm->packed_b->balance, from, count,
                       is_gathered ? 0 : count * walk.step);
    }
    return rows;
}

bool tsvm_takes_fast_product(const tsvm_product *product) {
    const tsvm_gemm *gemm = product->gemm;
    return gemm->packed_b && gemm->packed_b->balance &&
           (gemm->epilogue.scale ||
            (gemm->m >= LEAST_ROWS && (product->windows || gemm->a.column_stride == 1)));
}

typedef struct {
    const tsvm_exec *exec;
    const tsvm_product *product;
    const tsvm_gemm *gemm;
    const tsvm_fast_kernels *kernels;
    int64_t band_rows, block_depth, block_columns;
    bool splits_rows;
    int64_t unit;
    tsvm_band_scratch scratch;
} plan;

/* Points to the block of `b` at that corner, which may lie just past the end of the depth. */
static void fetch_block(const plan *p, int64_t column, int64_t k, tsvm_fast_block *block) {
    const tsvm_packed *b = block->b;
    block->ahead =
        (const char *)((const float *)b->data + column / b->width * b->panel_stride + k * b->width);
    block->ahead_bytes =
        tsvm_min(p->block_depth, p->gemm->k - k) * b->width * (int64_t)sizeof(float);
    block->ahead_stride = b->panel_stride * (int64_t)sizeof(float);
}

/* Where `b` is one block, it stays in the cache, and the next band of `a` is fetched instead. */
static void fetch_band(const plan *p, int64_t first, tsvm_fast_block *block) {
    const tsvm_matrix *a = &p->gemm->a;
    if (p->product->windows || first >= p->gemm->m)
        return;
    int64_t bytes = tsvm_min(p->band_rows, p->gemm->m - first) * a->row_stride * sizeof(float);
    block->ahead = (const char *)((const float *)a->data + first * a->row_stride);
    block->ahead_bytes = block->ahead_stride =
        tsvm_ceil_div(bytes, tsvm_ceil_div(block->columns, block->b->width));
}

/* Gives false if it was stopped. */
static bool multiply_band(const plan *p, const tsvm_scaled_rows *rows, int64_t end_row,
                          int64_t first_column, int64_t end_column) {
    const tsvm_gemm *gemm = p->gemm;
    const tsvm_epilogue *epilogue = &gemm->epilogue;
    for (int64_t column = first_column; column < end_column; column += p->block_columns)
        for (int64_t k = 0; k < gemm->k; k += p->block_depth) {
            bool is_last = k + p->block_depth >= gemm->k;
            int64_t offset = column * (int64_t)sizeof(float), next = column + p->block_columns;
            float *out = (float *)gemm->out.data + column;
            tsvm_fast_block block = {
                .a = rows,
                .b = gemm->packed_b,
                .first_k = k,
                .depth = tsvm_min(p->block_depth, gemm->k - k),
                .first_column = column,
                .columns = tsvm_min(p->block_columns, end_column - column),
                .out = out,
                .scale = tsvm_offset_by(epilogue->scale, offset),
                .bias = k == 0 ? tsvm_offset_by(epilogue->bias, offset) : NULL,
                .addend = k == 0 ? tsvm_offset_by(epilogue->residual, offset) : out,
                .out_stride = gemm->out.row_stride,
                .activation = is_last ? epilogue->activation : (tsvm_activation){TSVM_ACT_NONE},
                .ahead = (const char *)out,
            };
            if (!is_last)
                fetch_block(p, column, k + p->block_depth, &block);
            else if (next < end_column)
                fetch_block(p, next, 0, &block);
            else
                fetch_band(p, end_row, &block);
            if (tsvm_exec_must_stop(p->exec))
                return false;
            p->kernels->multiply(&block);
        }
    return true;
}

static void multiply_units(const void *job, int64_t begin, int64_t end, int worker) {
    const plan *p = job;
    const tsvm_gemm *gemm = p->gemm;
    int64_t from = begin * p->unit, to = end * p->unit;
    int64_t row = p->splits_rows ? from : 0;
    int64_t end_row = p->splits_rows ? tsvm_min(to, gemm->m) : gemm->m;
    int64_t column = p->splits_rows ? 0 : from;
    int64_t end_column = p->splits_rows ? gemm->n : tsvm_min(to, gemm->n);
    int64_t band = tsvm_even_part(end_row - row, p->band_rows, TSVM_FAST_TILE_ROWS);
    for (; row < end_row; row += band) {
        tsvm_scaled_rows rows = tsvm_scale_band(p->exec->settings->isa, p->product, row,
                                                tsvm_min(row + band, end_row), &p->scratch, worker);
        if (!multiply_band(p, &rows, row + band, column, end_column))
            return;
        tsvm_apply_gate(gemm, (float *)gemm->out.data + row * gemm->out.row_stride + column,
                        tsvm_min(band, end_row - row), end_column - column);
    }
}

/* A tile is as deep as lets a panel's part of it fill a block, since starting one is costly. A high
 * band spreads the cost of fetching `b`, and a low one stays in the cache. */
static void choose_blocks(plan *p) {
    enum { LOW_BAND = 8 * TSVM_FAST_TILE_ROWS, HIGH_BAND = 40 * TSVM_FAST_TILE_ROWS };
    const tsvm_gemm *gemm = p->gemm;
    int64_t floats = tsvm_block_bytes(p->exec) / (int64_t)sizeof(float);
    int64_t width = gemm->packed_b->width;
    bool is_one_block = gemm->n * gemm->k <= floats;
    p->block_depth = tsvm_even_part(gemm->k, floats / width, 16);
    p->block_columns =
        is_one_block ? gemm->n
                     : tsvm_even_part(gemm->n, tsvm_max(floats / 2 / p->block_depth, 1), width);
    p->band_rows =
        tsvm_min(is_one_block ? LOW_BAND : HIGH_BAND, tsvm_round_up(gemm->m, TSVM_FAST_TILE_ROWS));
}

static void *batch_item(const tsvm_matrix *matrix, const void *data, int64_t outer, int64_t inner) {
    int64_t offset = outer * matrix->batch_stride[0] + inner * matrix->batch_stride[1];
    return tsvm_offset_by(data, offset * (int64_t)sizeof(float));
}

tsvm_status *tsvm_fast_product(tsvm_exec *exec, const tsvm_product *whole) {
    const tsvm_gemm *all = whole->gemm;
    tsvm_gemm gemm = *all;
    tsvm_product product = *whole;
    product.gemm = &gemm;
    plan p = {exec, &product, &gemm, TSVM_SIMD_PICK(exec, tsvm_fast_products)};
    choose_blocks(&p);
    size_t mark = tsvm_exec_mark(exec);
    p.scratch = (tsvm_band_scratch){NULL, p.band_rows, gemm.k};
    TSVM_TRY(tsvm_allocate_bands(exec, &p.scratch));
    p.splits_rows = tsvm_splits_rows(exec, &gemm);
    p.unit = p.splits_rows ? TSVM_FAST_TILE_ROWS : gemm.packed_b->width;
    int64_t units = tsvm_ceil_div(p.splits_rows ? gemm.m : gemm.n, p.unit);
    double work = (double)(gemm.m + 8) * (double)gemm.n * (double)gemm.k / (double)units;
    int64_t grain = tsvm_max(tsvm_dense_grain(work), units / exec->thread_count);
    for (int64_t i = 0; i < all->batch[0] * all->batch[1] && !tsvm_exec_must_stop(exec); i++) {
        int64_t outer = i / all->batch[1], inner = i % all->batch[1];
        gemm.a.data = batch_item(&all->a, all->a.data, outer, inner);
        gemm.out.data = batch_item(&all->out, all->out.data, outer, inner);
        gemm.epilogue.residual = batch_item(&all->out, all->epilogue.residual, outer, inner);
        gemm.gate = batch_item(&all->out, all->gate, outer, inner);
        tsvm_parallel_for(exec, units, grain, multiply_units, &p);
    }
    tsvm_exec_release_to(exec, mark);
    return tsvm_exec_poll(exec);
}
