/* Attention for small heads, with one query in each lane. The softmax then goes down the keys with
 * no sums across lanes, which cost most where rows are short, and a depth need not fill vectors. */
#include "ops/compute/cpu/nn/attention.h"

#include "ops/compute/cpu/simd/tile.h"
#include "ops/compute/cpu/simd/vector_rows.h"

/* The queries, their scores and their results lie transposed, in rows of WIDTH floats. */
enum { VECTORS = TSVM_SMALL_HEAD_VECTORS, WIDTH = VECTORS * VEC_LANES };
enum { LEAST_ROWS = TSVM_SMALL_HEAD_LEAST };

typedef struct {
    const float *a, *b;
    int64_t row_stride, column_stride, rows, depth; /* of `a` */
    float *out;
} product;

VEC_INLINE void multiply_tile(const product *p, int64_t first, int rows, int vectors) {
    vec sums[TILE_ROWS][VECTORS];
    const float *a[TILE_ROWS], *b = p->b;
    VEC_FOR (int r = 0; r < rows; r++) {
        a[r] = p->a + (first + r) * p->row_stride;
        KEEP_IN_REGISTER(a[r]);
        VEC_FOR (int v = 0; v < vectors; v++)
            sums[r][v] = vec_zero();
    }
    int64_t k = 0, step = p->column_stride, end = p->depth * step;
    do {
        vec row[VECTORS];
        VEC_FOR (int v = 0; v < vectors; v++)
            row[v] = vec_load(b + v * VEC_LANES);
        VEC_FOR (int r = 0; r < rows; r++) {
            vec x = vec_splat(a[r][k]);
            VEC_FOR (int v = 0; v < vectors; v++)
                sums[r][v] += x * row[v];
            DONE_WITH(x);
        }
        VEC_FOR (int v = 0; v < vectors; v++)
            DONE_WITH(row[v]);
        b += WIDTH, k += step;
    } while (k != end);
    float *out = p->out + first * WIDTH;
    VEC_FOR (int r = 0; r < rows; r++)
        VEC_FOR (int v = 0; v < vectors; v++)
            vec_store(out + r * WIDTH + v * VEC_LANES, sums[r][v]);
}

/* A last tile that would be too low repeats some rows. */
static void multiply(const product *p, int vectors) {
    for (int64_t first = 0, rows; first < p->rows; first += rows) {
        rows = tsvm_max(tsvm_strip_height(p->rows - first, TILE_ROWS), LEAST_ROWS);
        first = tsvm_min(first, p->rows - rows);
        VEC_FOR (int v = VECTORS; v > 0; v--)
            VEC_FOR (int r = TILE_ROWS; r >= LEAST_ROWS; r--)
                if (v == vectors && r == rows)
                    multiply_tile(p, first, r, v);
    }
}

/* Adds the mask to one vector of queries' scores. */
static void add_mask(const tsvm_small_head *head, const float *mask, int64_t queries, int64_t keys,
                     float *scores) {
    int64_t stride = head->job->mask.row_stride;
    bool fills = head->job->mask_fills;
    for (int64_t key = 0; key < keys; key += VEC_LANES) {
        vec terms[VEC_LANES];
        if (stride != 0)
            vec_load_transposed(terms, mask + key, stride, queries, keys - key);
        else
            VEC_FOR (int i = 0; i < VEC_LANES; i++)
                terms[i] = vec_splat(mask[tsvm_min(key + i, keys - 1)]);
        VEC_FOR (int i = 0; i < VEC_LANES; i++) {
            if (key + i == keys)
                break;
            float *at = scores + (key + i) * WIDTH;
            vec_store(at, masked_score(vec_load(at), terms[i], fills));
        }
    }
}

static void hide_later_keys(int64_t first_query, int64_t keys, float *scores) {
    for (int64_t key = first_query + 1; key < keys; key++) {
        float *at = scores + key * WIDTH;
        vec_store(
            at, vec_select(vec_first_lanes(key - first_query), vec_splat(-INFINITY), vec_load(at)));
    }
}

/* Replaces one vector of queries' scores by the numerators of their softmax, and gives the sums. */
static vec weigh(float *scores, int64_t keys) {
    float *end = scores + keys * WIDTH;
    vec even = vec_splat(-INFINITY), odd = vec_max(vec_load(end - WIDTH), even), sum = vec_zero();
    for (const float *at = scores; at + WIDTH < end; at += 2 * WIDTH) {
        even = vec_max(vec_load(at), even);
        odd = vec_max(vec_load(at + WIDTH), odd);
    }
    vec largest = vec_max(even, odd);
    largest = vec_select(largest == -INFINITY, vec_zero(), largest);
    for (float *at = scores; at < end; at += WIDTH) {
        vec term = softmax_term(vec_load(at) - largest);
        vec_store(at, term);
        sum += term;
    }
    return sum;
}

static void load_queries(const tsvm_attention *job, const float *from, int64_t count, float *to) {
    for (int64_t k = 0; k < job->depth; k += VEC_LANES) {
        vec square[VEC_LANES];
        vec_load_transposed(square, from + k, job->query.row_stride, count, job->depth - k);
        VEC_FOR (int i = 0; i < VEC_LANES; i++)
            vec_store(to + (k + i) * WIDTH, square[i] * (float)job->scale);
    }
}

static void store_results(const tsvm_attention *job, const float *from, vec sums, int64_t count,
                          float *to) {
    vec factor = 1 / sums;
    if (!job->empty_rows_are_nan)
        factor = vec_select(sums == 0, vec_zero(), factor);
    int64_t depth = job->value_depth, stride = job->out.row_stride;
    for (int64_t k = 0; k < depth; k += VEC_LANES) {
        vec square[VEC_LANES];
        VEC_FOR (int i = 0; i < VEC_LANES; i++)
            square[i] = k + i < depth ? vec_load(from + (k + i) * WIDTH) * factor : factor;
        vec_transpose(square);
        VEC_FOR (int i = 0; i < VEC_LANES; i++)
            if (i < count)
                vec_store_up_to(to + i * stride + k, square[i], depth - k);
    }
}

static void attend(const tsvm_small_head *head, int64_t first) {
    const tsvm_attention *job = head->job;
    int64_t count = tsvm_min(WIDTH, job->queries - first);
    int64_t keys = job->causal ? tsvm_min(job->keys, first + count) : job->keys;
    int vectors = (int)tsvm_ceil_div(count, VEC_LANES);
    vec sums[VECTORS];
    for (int64_t i = 0; i < count; i += VEC_LANES)
        load_queries(job, head->queries + (first + i) * job->query.row_stride, count - i,
                     head->columns + i);
    multiply(&(product){head->keys, head->columns, job->depth, 1, keys, job->depth, head->scores},
             vectors);
    for (int64_t i = 0; i < count; i += VEC_LANES) {
        if (head->mask)
            add_mask(head, head->mask + (first + i) * job->mask.row_stride, count - i, keys,
                     head->scores + i);
        if (job->causal)
            hide_later_keys(first + i, keys, head->scores + i);
        sums[i / VEC_LANES] = weigh(head->scores + i, keys);
    }
    multiply(&(product){head->values, head->scores, 1, job->value_depth, job->value_depth, keys,
                        head->columns},
             vectors);
    for (int64_t i = 0; i < count; i += VEC_LANES)
        store_results(job, head->columns + i, sums[i / VEC_LANES], count - i,
                      head->out + (first + i) * job->out.row_stride);
}

/* Whole vectors are written, so `to` has one to spare. */
static void gather(float *to, const float *from, int64_t stride, int64_t rows, int64_t depth) {
    for (int64_t row = 0; row < rows; row++, to += depth, from += stride)
        for (int64_t k = 0; k < depth; k += VEC_LANES)
            vec_store(to + k, vec_load_up_to(from + k, depth - k));
}

const tsvm_small_head_kernels TSVM_SIMD(tsvm_small_heads) = {gather, attend};
