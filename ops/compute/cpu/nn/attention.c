/* Attention on the CPU. A worker packs one head's keys and values, and takes its queries in blocks
 * whose scores stay in cache between the two products. */
#include "ops/compute/cpu/nn/attention.h"

#include "ops/compute/cpu/product/product.h"
#include "ops/compute/portable/attention.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

enum {
    KEY_RUN = 256,   /* keys or values that all of a block's strips use before the next are read */
    FEW_QUERIES = 3, /* up to this many, packing would cost more than the products */
};

typedef struct {
    const tsvm_attention *job;
    const tsvm_product_kernels *products;
    const tsvm_attention_kernels *kernels;
    int64_t cache_size; /* of a key's or a value's element */
    bool packs_keys, packs_values;
    int64_t blocks; /* in each head */
    const tsvm_exec *exec;
    int64_t block_work; /* for the pace */
    /* Each worker's scratch has scores, then keys and then values. Sizes count floats. */
    float *scratch;
    int64_t score_stride, keys_at, values_at, worker_size;
} plan;

/* The right-hand side of a product, in panels. */
typedef struct {
    const char *data;
    int64_t row_stride, panel_stride;
} panels;

static panels pack(const plan *p, tsvm_panel_fill fill, int64_t columns) {
    const char *source = fill.source;
    char *first = fill.panel;
    fill.taps = 1;
    fill.width = p->products->panel_width;
    for (int64_t column = 0; column < columns; column += fill.width) {
        fill.panel = first + column * fill.depth * p->cache_size;
        fill.source = source + column * fill.column_stride * p->cache_size;
        fill.columns = tsvm_min(fill.width, columns - column);
        p->products->weight_layout->fill_panel(&fill);
    }
    return (panels){first, fill.width, fill.width * fill.depth};
}

/* `strip` describes the whole product, of `rows` rows that start at `a`. */
static void multiply(const plan *p, tsvm_strip strip, const float *a, int64_t a_stride,
                     int64_t rows) {
    static const int64_t no_offset = 0;
    float *out = strip.out;
    strip.tap_offsets = &no_offset;
    strip.taps = 1;
    strip.ahead = strip.b;
    int64_t tile_rows = p->packs_values ? p->products->tile_rows : TSVM_LOW_STRIP;
    for (int64_t row = 0, height; row < rows; row += height * strip.count) {
        int64_t left = rows - row;
        /* Seven to nine rows go as two halves, since a low strip is slow. */
        bool halves = left > tile_rows && left <= tile_rows + TSVM_LOW_STRIP;
        height = halves ? left / 2 : tsvm_min(tile_rows, left);
        strip.count = left % height == 0 ? left / height : 1;
        strip.a_step = height * a_stride;
        for (int64_t r = 0; r < height; r++)
            strip.a[r] = a + (row + r) * a_stride;
        strip.out = out + row * strip.out_stride;
        strip.addend = strip.addend ? strip.out : NULL;
        p->products->strip[height - 1](&strip);
    }
}

static void score(const plan *p, const float *queries, panels keys, const tsvm_score_block *block) {
    const tsvm_attention *job = p->job;
    for (int64_t r = 0; !p->packs_keys && r < block->rows; r++)
        p->products->dots(&(tsvm_dots){.x = queries + r * job->query.row_stride,
                                       .rows = keys.data,
                                       .out = block->scores + r * block->stride,
                                       .count = block->keys,
                                       .depth = job->depth,
                                       .row_stride = job->key.row_stride,
                                       .out_stride = 1});
    for (int64_t key = 0; p->packs_keys && key < block->keys; key += KEY_RUN) {
        tsvm_strip strip = {.depth = job->depth,
                            .b = keys.data + key * job->depth * p->cache_size,
                            .b_stride = keys.row_stride,
                            .panel_stride = keys.panel_stride,
                            .columns = tsvm_min(KEY_RUN, block->keys - key),
                            .out = block->scores + key,
                            .out_stride = block->stride};
        multiply(p, strip, queries, job->query.row_stride, block->rows);
    }
}

static void mix(const plan *p, const tsvm_score_block *block, panels values, float *out) {
    for (int64_t key = 0; key < block->keys; key += KEY_RUN) {
        tsvm_strip strip = {.depth = tsvm_min(KEY_RUN, block->keys - key),
                            .b = values.data + key * values.row_stride * p->cache_size,
                            .b_stride = values.row_stride,
                            .panel_stride = values.panel_stride,
                            .columns = p->job->value_depth,
                            .out = out,
                            .out_stride = p->job->out.row_stride,
                            .addend = key > 0 ? out : NULL};
        multiply(p, strip, block->scores + key, block->stride, block->rows);
    }
}

static float *row_of(const tsvm_attention *job, const tsvm_matrix *matrix, int64_t head,
                     int64_t row) {
    return (float *)matrix->data + tsvm_head_offset(job, matrix, head, 1) +
           row * matrix->row_stride;
}

static panels cached_head(const plan *p, const tsvm_matrix *matrix, int64_t head, int64_t sharing) {
    return (panels){(const char *)matrix->data +
                        tsvm_head_offset(p->job, matrix, head, sharing) * p->cache_size,
                    matrix->row_stride, p->products->panel_width};
}

/* Blocks [begin, end) of one head. */
static void attend_in_head(const plan *p, int64_t head, int64_t begin, int64_t end, float *scratch,
                           tsvm_pace *pace) {
    const tsvm_attention *job = p->job;
    panels keys = cached_head(p, &job->key, head, job->sharing[0]);
    panels values = cached_head(p, &job->value, head, job->sharing[1]);
    if (p->packs_keys)
        keys = pack(
            p,
            (tsvm_panel_fill){scratch + p->keys_at, keys.data, 1, job->key.row_stride, job->depth},
            job->keys);
    if (p->packs_values)
        values = pack(
            p,
            (tsvm_panel_fill){scratch + p->values_at, values.data, values.row_stride, 1, job->keys},
            job->value_depth);
    for (int64_t at = begin; at < end && !tsvm_pace_stops(pace, p->block_work); at++) {
        int64_t first = at * TSVM_QUERY_BLOCK;
        int64_t rows = tsvm_min(TSVM_QUERY_BLOCK, job->queries - first);
        tsvm_score_block block = {
            .job = job,
            .first_query = first,
            .rows = rows,
            .keys = job->causal ? tsvm_min(job->keys, first + rows) : job->keys,
            .scores = scratch,
            .stride = p->score_stride,
            .mask = job->mask.data ? row_of(job, &job->mask, head, first) : NULL,
        };
        float *out = row_of(job, &job->out, head, first);
        score(p, row_of(job, &job->query, head, first), keys, &block);
        p->kernels->weigh(&block);
        mix(p, &block, values, out);
        p->kernels->divide(&block, out);
    }
}

static void attend_floats(const void *context, int64_t begin, int64_t end, int worker) {
    const plan *p = context;
    tsvm_pace pace = {p->exec};
    for (int64_t count; begin < end && !tsvm_pace_stops(&pace, 0); begin += count) {
        int64_t first = begin % p->blocks;
        count = tsvm_min(p->blocks - first, end - begin);
        attend_in_head(p, begin / p->blocks, first, first + count,
                       p->scratch + worker * p->worker_size, &pace);
    }
}

static void attend_doubles(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_attention *job = context;
    (void)worker;
    for (int64_t row = begin; row < end; row++)
        tsvm_attention_row_f64(job, row / job->queries, row % job->queries);
}

/* A cache of fixed size is mostly empty, and its mask hides all that is behind the last token. */
static int64_t count_visible_keys(const tsvm_attention *job) {
    const tsvm_matrix *mask = &job->mask;
    int64_t visible = 1;
    for (int64_t head = 0; head < job->batch * job->heads && visible < job->keys; head++) {
        if ((mask->batch_stride[1] == 0 && head % job->heads > 0) ||
            (mask->batch_stride[0] == 0 && head >= job->heads))
            continue;
        for (int64_t row = mask->row_stride ? job->queries - 1 : 0; row >= 0; row--) {
            const float *terms = row_of(job, mask, head, row);
            int64_t end = job->keys;
            while (end > visible && terms[end - 1] == -INFINITY)
                end--;
            visible = end;
        }
    }
    return visible;
}

/* With one query in each, the heads that share keys and values become the rows of one. */
static void merge_sharing_heads(tsvm_attention *job) {
    int64_t sharing = job->sharing[0];
    if (job->queries > 1 || job->causal || job->sharing[1] != sharing)
        return;
    tsvm_matrix *by_query[] = {&job->query, &job->mask, &job->out};
    for (size_t i = 0; i < TSVM_COUNT_OF(by_query); i++) {
        by_query[i]->row_stride = by_query[i]->batch_stride[1];
        by_query[i]->batch_stride[1] *= sharing;
    }
    job->queries = sharing;
    job->heads /= sharing;
    job->sharing[0] = job->sharing[1] = 1;
}

tsvm_status *tsvm_cpu_attention(tsvm_exec *exec, const tsvm_attention *given) {
    tsvm_attention trimmed = *given;
    const tsvm_attention *job = &trimmed;
    if (job->mask.data && job->dtype == TSVM_FLOAT32)
        trimmed.keys = count_visible_keys(job);
    merge_sharing_heads(&trimmed);
    if (given->queries > FEW_QUERIES && tsvm_has_small_heads(exec, job))
        return tsvm_attend_small_heads(exec, job);
    int64_t heads = job->batch * job->heads;
    double row_work = (double)job->keys * (double)(job->depth + job->value_depth + 32);
    if (job->dtype == TSVM_FLOAT64) {
        tsvm_stoppable_for(exec, heads * job->queries, tsvm_dense_grain(16 * row_work),
                           attend_doubles, job);
        return NULL;
    }
    tsvm_isa isa = exec->settings->isa;
    tsvm_product_dtypes dtypes = TSVM_ALL_FLOAT32;
    if (tsvm_dtype_is_half(job->cache_dtype))
        dtypes.weight = job->cache_dtype;
    plan p = {job, tsvm_product_kernels_for(isa, dtypes), TSVM_SIMD_FOR(isa, tsvm_attentions),
              (int64_t)tsvm_element_size(dtypes.weight)};
    int64_t width = p.products->panel_width, rows = tsvm_min(job->queries, TSVM_QUERY_BLOCK);
    if (row_work > 0x1p40)
        return tsvm_out_of_memory();
    p.exec = exec;
    p.block_work = (int64_t)row_work * rows / 16;
    p.packs_keys = given->queries > FEW_QUERIES;
    p.packs_values = given->queries > TSVM_LOW_STRIP || job->value_depth % p.products->lanes != 0;
    p.blocks = tsvm_ceil_div(job->queries, TSVM_QUERY_BLOCK);
    /* One panel more, so that rows whose length is a power of two don't share cache sets. */
    p.score_stride = tsvm_round_up(job->keys, width) + width;
    p.keys_at = rows * p.score_stride;
    p.values_at = p.keys_at + (p.packs_keys ? p.score_stride * job->depth : 0);
    p.worker_size =
        p.values_at + (p.packs_values ? job->keys * tsvm_round_up(job->value_depth, width) : 0);
    TSVM_TRY(tsvm_scratch(exec, p.worker_size, exec->thread_count * sizeof(float), &p.scratch));
    /* Whole heads where there are enough, so that none is packed twice. */
    int64_t grain = tsvm_max(tsvm_dense_grain(row_work * (double)rows),
                             heads >= 2 * exec->thread_count ? p.blocks : 1);
    tsvm_parallel_for(exec, heads * p.blocks, grain, attend_floats, &p);
    return NULL;
}
