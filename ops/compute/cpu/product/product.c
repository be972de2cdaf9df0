/* Cuts a product into blocks of `b` that stay in the second-level cache while the strips of `a`
 * stream past them. Meanwhile the strips fetch the next block, so that weights arrive from memory
 * at no cost. */
#include "ops/compute/cpu/product/product.h"

#include "ops/compute/cpu/product/fast_product.h"

/* Of the rows of `a` and `out` that all blocks go over in turn. By tests/bench on a Zen 3. */
enum { BAND_BYTES = 4 << 20 };

typedef struct {
    const tsvm_product *product;
    const tsvm_gemm *gemm;
    const tsvm_product_kernels *kernels;
    const tsvm_exec *stoppable; /* NULL where the product is too short to ask */
    tsvm_isa isa;
    int64_t a_size, b_size, out_size; /* of their elements */
    int64_t taps, depth;              /* k is their product */
    int64_t block_taps, block_depth, block_columns, band_rows;
    bool stages_a, packs_b;
    /* Threads share out either rows or columns, in units. */
    bool splits_rows;
    int64_t unit, units;
    char *scratch;
    int64_t staging_bytes, worker_bytes;
} plan;

/* One thread's rectangle of one product of the batch. */
typedef struct {
    const char *a, *b, *bias, *residual;
    const float *scale;
    char *out, *staging, *panels;
    int64_t first_row, end_row, first_column, end_column;
} share;

/* Where a block of `b` starts. */
typedef struct {
    int64_t column, tap, offset;
} corner;

static corner next_corner(const plan *p, corner at) {
    if (at.offset + p->block_depth < p->depth)
        return (corner){at.column, at.tap, at.offset + p->block_depth};
    if (at.tap + p->block_taps < p->taps)
        return (corner){at.column, at.tap + p->block_taps, 0};
    return (corner){at.column + p->block_columns, 0, 0};
}

static const char *packed_block(const plan *p, const share *s, corner at) {
    const tsvm_packed *packed = p->gemm->packed_b;
    int64_t row = at.tap * p->depth + at.offset, panel = at.column ? at.column / packed->width : 0;
    return s->b + (panel * packed->panel_stride + row * packed->width) * p->b_size;
}

static void find_panels(const plan *p, const share *s, corner at, tsvm_strip *strip) {
    const tsvm_matrix *b = &p->gemm->b;
    int64_t width = p->kernels->panel_width;
    if (p->gemm->packed_b) {
        strip->b = packed_block(p, s, at);
        strip->b_stride = p->gemm->packed_b->width;
        strip->panel_stride = p->gemm->packed_b->panel_stride;
        return;
    }
    const char *source = tsvm_offset_by(
        s->b, (at.offset * b->row_stride + at.column * b->column_stride) * p->b_size);
    if (!p->packs_b) {
        strip->b = source;
        strip->b_stride = b->row_stride;
        strip->panel_stride = width;
        return;
    }
    strip->b = s->panels;
    strip->b_stride = width;
    strip->panel_stride = width * strip->depth;
    for (int64_t j = 0; j < strip->columns; j += width)
        if (p->product->make_panel)
            p->product->make_panel(p->product->panel_context, at.column + j, at.offset,
                                   strip->depth, (float *)s->panels + j * strip->depth);
        else
            p->kernels->weight_layout->fill_panel(
                &(tsvm_panel_fill){.panel = s->panels + j * strip->depth * p->b_size,
                                   .source = source + j * b->column_stride * p->b_size,
                                   .row_stride = b->row_stride,
                                   .column_stride = b->column_stride,
                                   .depth = strip->depth,
                                   .taps = 1,
                                   .columns = tsvm_min(width, strip->columns - j),
                                   .width = width,
                                   .scale = s->scale ? s->scale + at.column + j : NULL});
}

/* Points a strip to the next rows, and gives its height. */
static int64_t take_rows(const plan *p, const char *a, int64_t rows_left, bool may_repeat,
                         tsvm_row_walk *walk, tsvm_strip *strip) {
    int64_t tile_rows = p->kernels->tile_rows, rows = tsvm_strip_height(rows_left, tile_rows);
    if (walk->run == 0)
        tsvm_start_run(p->product, a, p->a_size, walk);
    int64_t full = may_repeat ? tsvm_full_strips(rows_left, tile_rows) : 0;
    strip->count =
        full * tile_rows <= walk->run ? tsvm_max(full, 1) : tsvm_max(walk->run / tile_rows, 1);
    strip->a_step = rows * walk->step;
    for (int64_t r = 0; r < rows; r++)
        strip->a[r] = tsvm_next_row(p->product, a, p->a_size, walk);
    walk->run -= (strip->count - 1) * rows;
    walk->row += (strip->count - 1) * strip->a_step * p->a_size;
    return rows;
}

static void stage_rows(const plan *p, const share *s, corner at, int64_t rows, tsvm_strip *strip) {
    const tsvm_matrix *a = &p->gemm->a;
    if (!p->product->prologue)
        tsvm_layouts_for(p->isa, p->gemm->dtypes.input)
            ->copy_block(&(tsvm_block_copy){s->staging, strip->a[0], rows, strip->depth,
                                            strip->depth, a->row_stride, a->column_stride});
    for (int64_t r = 0; r < rows; r++) {
        void *staged = s->staging + r * strip->depth * p->a_size;
        if (p->product->prologue)
            TSVM_SIMD_FOR(p->isa, tsvm_activations)
                ->prepare(p->product->prologue, at.offset, staged, strip->a[r], strip->depth);
        strip->a[r] = staged;
    }
}

static void multiply_block(const plan *p, const share *s, corner at, corner next) {
    static const int64_t no_offset = 0;
    const tsvm_gemm *gemm = p->gemm;
    const tsvm_windows *windows = p->product->windows;
    const tsvm_activation *activation = &gemm->epilogue.activation;
    bool first = at.tap == 0 && at.offset == 0, last = next.column != at.column;
    tsvm_strip strip;
    strip.tap_offsets = windows ? windows->tap_offsets + at.tap : &no_offset;
    strip.taps = tsvm_min(p->block_taps, p->taps - at.tap);
    strip.depth = tsvm_min(p->block_depth, p->depth - at.offset);
    strip.columns = tsvm_min(p->block_columns, s->end_column - at.column);
    strip.out_stride = gemm->out.row_stride;
    strip.bias = first ? tsvm_offset_by(s->bias, at.column * p->out_size) : NULL;
    strip.scale = s->scale ? s->scale + at.column : NULL;
    tsvm_strip_clamp(&strip, activation);
    strip.clamps_low &= last;
    find_panels(p, s, at, &strip);
    int64_t height = s->end_row - s->first_row, tile_rows = p->kernels->tile_rows;
    bool fetches = gemm->packed_b && next.column < s->end_column && height > tile_rows;
    strip.ahead = fetches ? packed_block(p, s, next) : strip.b;
    strip.ahead_step =
        fetches ? tsvm_ceil_div(4 * strip.b_stride * p->b_size, tsvm_ceil_div(height, tile_rows))
                : 0;

    bool activates = last && activation->kind > TSVM_ACT_CLAMP;
    const char *a = s->a + at.offset * (windows ? 1 : gemm->a.column_stride) * p->a_size;
    tsvm_row_walk walk = {.next_run = s->first_row};
    for (int64_t row = s->first_row, rows; row < s->end_row; row += rows * strip.count) {
        rows = take_rows(p, a, s->end_row - row, !activates && !p->stages_a, &walk, &strip);
        if (p->stages_a)
            stage_rows(p, s, at, rows, &strip);
        int64_t offset = (row * strip.out_stride + at.column) * p->out_size;
        strip.out = s->out + offset;
        strip.addend = first ? tsvm_offset_by(s->residual, offset) : strip.out;
        p->kernels->strip[rows - 1](&strip);
        if (activates)
            TSVM_SIMD_FOR(p->isa, tsvm_activations)
                ->apply(activation, strip.out, rows, strip.out_stride, strip.columns);
        if (last)
            tsvm_apply_gate(gemm, strip.out, rows * strip.count, strip.columns);
        strip.ahead += tsvm_strip_fetches(&strip);
    }
}

/* Gives false if it was stopped. */
static bool multiply_share(const plan *p, share *s) {
    int64_t end = s->end_row;
    int64_t band = tsvm_even_part(end - s->first_row, p->band_rows, p->kernels->tile_rows);
    for (; s->first_row < end; s->first_row += band) {
        s->end_row = tsvm_min(s->first_row + band, end);
        for (corner at = {s->first_column}, next; at.column < s->end_column; at = next) {
            if (p->stoppable && tsvm_exec_must_stop(p->stoppable))
                return false;
            next = next_corner(p, at);
            multiply_block(p, s, at, next);
        }
    }
    return true;
}

static void multiply_units(const void *job, int64_t begin, int64_t end, int worker) {
    const plan *p = job;
    const tsvm_gemm *gemm = p->gemm;
    for (int64_t item = begin ? begin / p->units : 0; item * p->units < end; item++) {
        int64_t outer = item ? item / gemm->batch[1] : 0, group = item - outer * gemm->batch[1];
#define START(matrix, size)                                                                        \
    ((outer * (matrix).batch_stride[0] + group * (matrix).batch_stride[1]) * (size))
        int64_t channel = group * p->product->group_channels;
        share s = {
            .a = (const char *)gemm->a.data + START(gemm->a, p->a_size),
            .b = gemm->packed_b ? (const char *)gemm->packed_b->data +
                                      group * gemm->packed_b->group_stride * p->b_size
                                : tsvm_offset_by(gemm->b.data, START(gemm->b, p->b_size)),
            .scale = tsvm_offset_by(gemm->epilogue.scale, channel * (int64_t)sizeof(float)),
            .bias = tsvm_offset_by(gemm->epilogue.bias, channel * p->out_size),
            .residual = tsvm_offset_by(gemm->epilogue.residual, START(gemm->out, p->out_size)),
            .out = (char *)gemm->out.data + START(gemm->out, p->out_size),
            .staging = tsvm_offset_by(p->scratch, worker * p->worker_bytes),
            .panels = tsvm_offset_by(p->scratch, worker * p->worker_bytes + p->staging_bytes),
            .end_row = gemm->m,
            .end_column = gemm->n,
        };
#undef START
        int64_t from = tsvm_max(begin - item * p->units, 0) * p->unit;
        int64_t to = (end - item * p->units) * p->unit;
        if (p->splits_rows)
            s.first_row = from, s.end_row = tsvm_min(to, gemm->m);
        else
            s.first_column = from, s.end_column = tsvm_min(to, gemm->n);
        if (!multiply_share(p, &s))
            return;
    }
}

static void choose_blocks(const tsvm_exec *exec, plan *p) {
    const tsvm_gemm *gemm = p->gemm;
    int64_t width = p->kernels->panel_width, shift = __builtin_ctzll(p->a_size);
    int64_t depth_limit = tsvm_depth_bytes(exec) >> shift;
    bool one_strip = gemm->m <= p->kernels->tile_rows && !p->packs_b && !p->stages_a;
    p->band_rows = gemm->m;
    p->block_taps = p->taps;
    p->block_depth = p->depth;
    p->block_columns = gemm->n;
    if (one_strip && gemm->packed_b)
        return; /* nothing is used twice */
    if (one_strip)
        depth_limit = 16; /* as many streams as the processor follows */
    if (p->stages_a)
        depth_limit /= 2;
    p->block_depth = tsvm_even_part(p->depth, depth_limit, 16);
    if (p->taps > 1)
        p->block_taps = tsvm_even_part(p->taps, tsvm_max(depth_limit / p->depth, 1), 1);
    int64_t column_bytes = p->block_taps * p->block_depth * p->b_size;
    if (column_bytes * gemm->n > tsvm_block_bytes(exec))
        p->block_columns = tsvm_even_part(gemm->n, tsvm_block_bytes(exec) / column_bytes, width);
    if (gemm->m > 512)
        p->band_rows = tsvm_max((BAND_BYTES >> shift) / (p->depth + gemm->n), 512);
}

static tsvm_status *make_scratch(tsvm_exec *exec, plan *p) {
    int64_t strip_bytes = p->kernels->tile_rows * p->block_depth * p->a_size;
    int64_t columns = tsvm_round_up(p->block_columns, p->kernels->panel_width);
    p->staging_bytes = p->stages_a ? tsvm_round_up(strip_bytes, TSVM_CACHE_LINE) : 0;
    p->worker_bytes = p->staging_bytes + (p->packs_b ? columns * p->block_depth * p->b_size : 0);
    return tsvm_scratch(exec, (size_t)exec->thread_count, (size_t)p->worker_bytes, &p->scratch);
}

typedef struct {
    const tsvm_exec *exec;
    tsvm_task_fn *task;
    const void *job;
    int64_t stretch; /* the items between two chances to stop */
} stoppable_work;

static void run_until_stopped(const void *job, int64_t begin, int64_t end, int worker) {
    const stoppable_work *work = job;
    for (; begin < end && !tsvm_exec_must_stop(work->exec); begin += work->stretch)
        work->task(work->job, begin, tsvm_min(begin + work->stretch, end), worker);
}

tsvm_status *tsvm_dense_for(tsvm_exec *exec, int64_t count, double work_per_item, int64_t least,
                            tsvm_task_fn *task, const void *job) {
    stoppable_work work = {exec, task, job,
                           (int64_t)(TSVM_DENSE_STRETCH / (work_per_item + 1)) + 1};
    int64_t grain =
        tsvm_max(tsvm_dense_grain(work_per_item), tsvm_min(least, count / exec->thread_count));
    tsvm_parallel_for(exec, count, grain, run_until_stopped, &work);
    return tsvm_exec_poll(exec);
}

tsvm_status *tsvm_cpu_product(tsvm_exec *exec, const tsvm_product *product) {
    if (tsvm_has_few_columns(product))
        return tsvm_multiply_few_columns(exec, product);
    if (tsvm_takes_fast_product(product))
        return tsvm_fast_product(exec, product);
    const tsvm_gemm *gemm = product->gemm;
    plan p;
    p.product = product;
    p.gemm = gemm;
    p.isa = exec->settings->isa;
    p.kernels = product->kernels;
    p.a_size = (int64_t)tsvm_element_size(gemm->dtypes.input);
    p.b_size = (int64_t)tsvm_element_size(gemm->dtypes.weight);
    p.out_size = (int64_t)tsvm_element_size(gemm->dtypes.out);
    p.taps = product->windows ? product->windows->taps : 1;
    p.depth = product->windows ? gemm->k / p.taps : gemm->k;
    p.stages_a =
        product->prologue || (!product->windows && gemm->a.column_stride != 1 && gemm->k > 1);
    /* Rows of `b` serve as they lie if they are whole vectors, and are read once or are a panel. */
    bool b_serves = (!gemm->epilogue.scale || p.kernels->widen) && gemm->b.column_stride == 1 &&
                    (gemm->n & (p.kernels->lanes - 1)) == 0 &&
                    (gemm->m <= TSVM_LOW_STRIP || gemm->b.row_stride == p.kernels->panel_width);
    p.packs_b = !gemm->packed_b && !b_serves && gemm->k > 0;
    choose_blocks(exec, &p);
    p.scratch = NULL;
    p.staging_bytes = p.worker_bytes = 0;
    size_t mark = tsvm_exec_mark(exec);
    if (p.stages_a || p.packs_b)
        TSVM_TRY(make_scratch(exec, &p));

    /* Reading a weight takes about as long as eight multiplications. */
    int64_t batch = gemm->batch[0] * gemm->batch[1];
    double work = (double)(gemm->m + 8) * (double)gemm->n * (double)gemm->k;
    p.splits_rows = tsvm_splits_rows(exec, gemm);
    p.stoppable = work * (double)batch > TSVM_DENSE_STRETCH ? exec : NULL;
    if (exec->thread_count == 1 || work * (double)batch < 2 * TSVM_DENSE_GRAIN) {
        p.unit = p.splits_rows ? gemm->m : gemm->n;
        p.units = 1;
        multiply_units(&p, 0, batch, 0);
    } else {
        p.unit =
            p.splits_rows ? (p.packs_b ? 8 : 1) * p.kernels->tile_rows : p.kernels->panel_width;
        p.units = tsvm_ceil_div(p.splits_rows ? gemm->m : gemm->n, p.unit);
        /* One piece of a product for each thread: more would each start with a cold cache. */
        int64_t count = batch * p.units, piece = tsvm_min(p.units, count / exec->thread_count);
        tsvm_parallel_for(exec, count, tsvm_max(tsvm_dense_grain(work / (double)p.units), piece),
                          multiply_units, &p);
    }
    tsvm_exec_release_to(exec, mark);
    return p.stoppable ? tsvm_exec_poll(exec) : NULL;
}
