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
           depth >= LEAST_DEPTH && depth <= MOST_DEPTH && depth % 8 == 0 &&
           columns >= LEAST_COLUMNS;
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

tsvm_status *tsvm_find_balance(tsvm_packed *packed, int64_t columns, tsvm_column_sums sums) {
    int64_t width = packed->width, panels = columns / width, balanced = 0;
    float depth = (float)(packed->panel_stride / width), worst = 0;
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
    if (balanced * width >= LEAST_COLUMNS && 3 * balanced >= panels)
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

tsvm_scaled_rows tsvm_start_band(const tsvm_band_scratch *scratch, int worker, int64_t count) {
    int64_t size = tsvm_scaled_strip_size(scratch->depth);
    float *spare_row = (float *)(scratch->memory + worker * band_bytes(scratch));
    tsvm_scaled_strip *strips = (void *)(spare_row + (most_strips(scratch) + 1) * size);
    return (tsvm_scaled_rows){
        scratch->depth, count, strips, strips, .unused = spare_row + size, .spare_row = spare_row};
}

bool tsvm_fast_product_pays(const tsvm_product *product) {
    const tsvm_gemm *gemm = product->gemm;
    return gemm->packed_b && gemm->packed_b->balance && gemm->m >= LEAST_ROWS &&
           gemm->batch[0] * gemm->batch[1] == 1 && (product->windows || gemm->a.column_stride == 1);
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

static void scale_band(const plan *p, int64_t first, int64_t end, tsvm_scaled_rows *rows) {
    const tsvm_product *product = p->product;
    const tsvm_windows *windows = product->windows;
    const tsvm_activation_kernels *activations = TSVM_SIMD_PICK(p->exec, tsvm_activations);
    int64_t taps = windows ? windows->taps : 1, run = rows->depth / taps;
    tsvm_row_walk walk = {.next_run = first};
    for (int64_t index = first; index < end; index++) {
        const float *row = tsvm_next_row(product, p->gemm->a.data, sizeof(float), &walk);
        float *gathered = rows->spare_row;
        if (product->prologue)
            activations->prepare(product->prologue, 0, gathered, row, run);
        for (int64_t tap = 0; taps > 1 && tap < taps; tap++)
            memcpy(gathered + tap * run, row + windows->tap_offsets[tap], run * sizeof(float));
        p->kernels->add_row(rows, p->gemm->packed_b->balance,
                            product->prologue || taps > 1 ? gathered : row, index);
    }
}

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
    int64_t band = tsvm_even_part(end_row - row, p->band_rows, TSVM_FAST_TILE_ROWS);
    for (; row < end_row; row += band) {
        tsvm_scaled_rows rows = tsvm_start_band(&p->scratch, worker, tsvm_min(band, end_row - row));
        scale_band(p, row, row + rows.rows_to_come, &rows);
        if (!multiply_band(p, &rows, row + band, p->splits_rows ? 0 : from,
                           p->splits_rows ? gemm->n : tsvm_min(to, gemm->n)))
            return;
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

tsvm_status *tsvm_fast_product(tsvm_exec *exec, const tsvm_product *product) {
    const tsvm_gemm *gemm = product->gemm;
    plan p = {exec, product, gemm, TSVM_SIMD_PICK(exec, tsvm_fast_products)};
    choose_blocks(&p);
    size_t mark = tsvm_exec_mark(exec);
    p.scratch = (tsvm_band_scratch){NULL, p.band_rows, gemm->k};
    TSVM_TRY(tsvm_allocate_bands(exec, &p.scratch));
    p.splits_rows = tsvm_splits_rows(exec, gemm);
    p.unit = p.splits_rows ? TSVM_FAST_TILE_ROWS : gemm->packed_b->width;
    int64_t units = tsvm_ceil_div(p.splits_rows ? gemm->m : gemm->n, p.unit);
    double work = (double)gemm->m * (double)gemm->n * (double)gemm->k / (double)units;
    tsvm_parallel_for(exec, units, tsvm_max(tsvm_dense_grain(work), units / exec->thread_count),
                      multiply_units, &p);
    tsvm_exec_release_to(exec, mark);
    return tsvm_exec_poll(exec);
}
