/* Locate, gather, scatter and compact on the CPU. */
#include "ops/compute/portable/indexing.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

tsvm_status *tsvm_cpu_locate(tsvm_exec *exec, const tsvm_locate *job) {
    (void)exec;
    const tsvm_locate own = *job; /* which the stores can't be taken to change */
#pragma GCC unroll 4
    for (int64_t i = 0; i < own.count; i++)
        if (__builtin_expect(!tsvm_locate_element(&own, i), 0))
            return tsvm_bad_index(&job->range, i, job->index[i]);
    return NULL;
}

/* Some pairs along the innermost dimension. */
typedef struct {
    char *table, *plain;
    const int64_t *offsets;
    int64_t count;
    tsvm_pair step;
} row;

typedef void row_fn(const row *r);

static inline __attribute__((always_inline)) void move_row(row r, int64_t width, bool to_table) {
    if (r.step.offsets == 0 && r.step.table == 1 && r.step.plain == 1) {
        char *there = r.table + *r.offsets * width;
        memcpy(to_table ? there : r.plain, to_table ? r.plain : there, r.count * width);
        return;
    }
#pragma GCC unroll 2
    for (int64_t i = 0; i < r.count; i++) {
        char *there = r.table + (i * r.step.table + r.offsets[i * r.step.offsets]) * width;
        char *here = r.plain + i * r.step.plain * width;
        memcpy(to_table ? there : here, to_table ? here : there, width);
    }
}

#define MOVE_ROWS(width)                                                                           \
    static void read_##width(const row *r) {                                                       \
        move_row(*r, width, false);                                                                \
    }                                                                                              \
    static void write_##width(const row *r) {                                                      \
        move_row(*r, width, true);                                                                 \
    }
MOVE_ROWS(1)
MOVE_ROWS(2)
MOVE_ROWS(4)
MOVE_ROWS(8)
MOVE_ROWS(16)

#define COMBINE_ROW(type, how)                                                                     \
    static void type##_##how(const row *given) {                                                   \
        typedef type number;                                                                       \
        const row r = *given;                                                                      \
        for (int64_t i = 0; i < r.count; i++) {                                                    \
            number *there = (number *)r.table + i * r.step.table + r.offsets[i * r.step.offsets];  \
            *there =                                                                               \
                TSVM_COMBINED(TSVM_COMBINE_##how, *there, ((number *)r.plain)[i * r.step.plain]);  \
        }                                                                                          \
    }
#define COMBINE_ROWS(type)                                                                         \
    COMBINE_ROW(type, ADD)                                                                         \
    COMBINE_ROW(type, MULTIPLY)                                                                    \
    COMBINE_ROW(type, MAX)                                                                         \
    COMBINE_ROW(type, MIN)                                                                         \
    static row_fn *const type##_rows[] = {NULL, type##_ADD, type##_MULTIPLY, type##_MAX,           \
                                          type##_MIN};
COMBINE_ROWS(float)
COMBINE_ROWS(double)
COMBINE_ROWS(int64_t)

/* For whole rows of float32, as message passing and embedding bags add them. */
static void add_float_row(const row *r) {
    typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
    float *sums = (float *)r->table + *r->offsets;
    const float *terms = (const float *)r->plain;
    int64_t i = 0, count = r->count;
    for (; i + 4 <= count; i += 4)
        *(four *)(sums + i) += *(const four *)(terms + i);
    for (; i < count; i++)
        sums[i] += terms[i];
}

typedef struct {
    const tsvm_pairs *pairs;
    row_fn *do_row;
    int rank;
    int64_t count;
    tsvm_pair_dim dim[TSVM_MAX_RANK];
} walk;

/* Merges the dimensions into as few as it can, but at least two. If the order is free, those whose
 * elements are far apart go first. */
static void start_walk(walk *w, const tsvm_pairs *pairs, row_fn *do_row, bool any_order) {
    w->pairs = pairs;
    w->do_row = do_row;
    w->rank = 0;
    w->count = 1;
    w->dim[0] = (tsvm_pair_dim){.size = 1};
    for (int d = 0; d < pairs->rank; d++) {
        if (pairs->dim[d].size == 1)
            continue;
        int at = w->rank++;
        for (; any_order && at > 0 && w->dim[at - 1].plain < pairs->dim[d].plain; at--)
            w->dim[at] = w->dim[at - 1];
        w->dim[at] = pairs->dim[d];
        w->count *= pairs->dim[d].size;
    }
    int last = 0;
    for (int d = 1; d < w->rank; d++) {
        tsvm_pair_dim outer = w->dim[last], inner = w->dim[d];
        if (outer.table == inner.size * inner.table && outer.plain == inner.size * inner.plain &&
            outer.offsets == inner.size * inner.offsets)
            inner.size *= outer.size;
        else
            last++;
        w->dim[last] = inner;
    }
    w->rank = tsvm_max(last + 1, 2);
    if (last == 0) {
        w->dim[1] = w->dim[0];
        w->dim[0] = (tsvm_pair_dim){.size = 1};
    }
}

/* Each round does part of a row, or whole rows along the dimension outside the innermost. */
static void walk_range(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    static const int64_t no_offset = 0;
    const walk *w = job;
    const int64_t *offsets = w->pairs->offsets ? w->pairs->offsets : &no_offset;
    const tsvm_pair_dim inner = w->dim[w->rank - 1], outer = w->dim[w->rank - 2];
    int64_t width = tsvm_element_size(w->pairs->dtype);
    while (begin < end) {
        int64_t at[TSVM_MAX_RANK];
        tsvm_pair pair = {0};
        at[w->rank - 1] = at[w->rank - 2] = 0;
        for (int64_t d = w->rank - 1, rest = begin; rest > 0; rest /= w->dim[d--].size) {
            at[d] = rest % w->dim[d].size;
            tsvm_pair_move(&pair, &w->dim[d], at[d]);
        }
        row r = {.count = tsvm_min(inner.size - at[w->rank - 1], end - begin),
                 .step = {inner.table, inner.plain, inner.offsets}};
        int64_t rows = r.count < inner.size ? 1 : outer.size - at[w->rank - 2];
        for (; rows > 0 && r.count <= end - begin; rows--, begin += r.count) {
            r.table = (char *)w->pairs->table + pair.table * width;
            r.plain = (char *)w->pairs->plain + pair.plain * width;
            r.offsets = offsets + pair.offsets;
            w->do_row(&r);
            tsvm_pair_move(&pair, &outer, 1);
        }
    }
}

enum { GRAIN = 1 << 15, SHORT_ROW = 4, POLL_EVERY = 1 << 24 };

static int width_class(tsvm_dtype dtype) {
    return __builtin_ctz(tsvm_element_size(dtype));
}

tsvm_status *tsvm_cpu_gather(tsvm_exec *exec, const tsvm_gather *job) {
    static row_fn *const rows[] = {read_1, read_2, read_4, read_8, read_16};
    walk w;
    start_walk(&w, &job->pairs, rows[width_class(job->pairs.dtype)], true);
    tsvm_pair_dim inner = w.dim[w.rank - 1];
    if (inner.size <= SHORT_ROW && w.dim[w.rank - 2].size > SHORT_ROW) {
        w.dim[w.rank - 1] = w.dim[w.rank - 2];
        w.dim[w.rank - 2] = inner;
    }
    tsvm_stoppable_for(exec, w.count, GRAIN, walk_range, &w);
    return NULL;
}

/* On one thread, so that the result never depends on timing. Expanded arguments can make it long
 * with little memory, so it polls. */
tsvm_status *tsvm_cpu_scatter(tsvm_exec *exec, const tsvm_scatter *job) {
    static row_fn *const rows[] = {write_1, write_2, write_4, write_8, write_16};
    tsvm_dtype dtype = job->pairs.dtype;
    row_fn *do_row = job->combine == TSVM_COMBINE_ASSIGN ? rows[width_class(dtype)]
                     : dtype == TSVM_FLOAT32             ? float_rows[job->combine]
                     : dtype == TSVM_FLOAT64             ? double_rows[job->combine]
                                                         : int64_t_rows[job->combine];
    walk w;
    start_walk(&w, &job->pairs, do_row, false);
    tsvm_pair_dim inner = w.dim[w.rank - 1];
    if (do_row == float_ADD && inner.offsets == 0 && inner.table == 1 && inner.plain == 1)
        w.do_row = add_float_row;
    for (int64_t begin = 0, end; begin < w.count; begin = end) {
        if (begin > 0)
            TSVM_TRY(tsvm_exec_poll(exec));
        end = begin + tsvm_min(POLL_EVERY, w.count - begin);
        walk_range(&w, begin, end, 0);
    }
    return NULL;
}

tsvm_status *tsvm_cpu_compact(tsvm_exec *exec, const tsvm_compact *job) {
    (void)exec;
    enum { BLOCK = 256 };
    int64_t found = 0;
    for (int64_t first = 0; first < job->count && found < job->capacity; first += BLOCK) {
        /* Listing a block's hits first takes no branch on the mask. */
        int hits[BLOCK], count = 0, length = tsvm_min(BLOCK, job->count - first);
        for (int i = 0; i < length; i++) {
            hits[count] = i;
            count += job->mask[first + i] != 0;
        }
        for (int i = 0; i < count && found < job->capacity; i++)
            tsvm_compact_store(job, first + hits[i], found++);
    }
    return NULL;
}
