/* Locate, gather, scatter and compact on the CPU. */
#include "ops/kernels/indexing.h"
#include "ops/primitives/primitives.h"

tsvm_status *tsvm_cpu_locate(tsvm_exec *exec, const tsvm_locate *job) {
    (void)exec;
    const tsvm_locate own = *job; /* which the stores can't be taken to change */
    for (int64_t i = 0; i < own.count; i++)
        if (!tsvm_locate_element(&own, i))
            return tsvm_bad_index(&job->range, i, job->index[i]);
    return NULL;
}

/* Does `dim.size` pairs along the innermost dimension. */
typedef void row_fn(char *table, char *plain, const int64_t *offsets, tsvm_pair_dim dim);

static inline __attribute__((always_inline)) void move_row(char *table, char *plain,
                                                           const int64_t *offsets,
                                                           tsvm_pair_dim dim, int64_t width,
                                                           bool to_table) {
    if (dim.offsets == 0 && dim.table == 1 && dim.plain == 1) {
        table += *offsets * width;
        memcpy(to_table ? table : plain, to_table ? plain : table, dim.size * width);
        return;
    }
    for (int64_t i = 0; i < dim.size; i++) {
        char *there = table + (i * dim.table + offsets[i * dim.offsets]) * width;
        char *here = plain + i * dim.plain * width;
        memcpy(to_table ? there : here, to_table ? here : there, width);
    }
}

#define MOVE_ROWS(width)                                                                           \
    static void read_##width(char *table, char *plain, const int64_t *offsets,                     \
                             tsvm_pair_dim dim) {                                                  \
        move_row(table, plain, offsets, dim, width, false);                                        \
    }                                                                                              \
    static void write_##width(char *table, char *plain, const int64_t *offsets,                    \
                              tsvm_pair_dim dim) {                                                 \
        move_row(table, plain, offsets, dim, width, true);                                         \
    }
MOVE_ROWS(1)
MOVE_ROWS(2)
MOVE_ROWS(4)
MOVE_ROWS(8)
MOVE_ROWS(16)

#define COMBINE_ROW(type, how)                                                                     \
    static void type##_##how(char *table, char *plain, const int64_t *offsets,                     \
                             tsvm_pair_dim dim) {                                                  \
        typedef type number;                                                                       \
        for (int64_t i = 0; i < dim.size; i++) {                                                   \
            number *there = (number *)table + i * dim.table + offsets[i * dim.offsets];            \
            number given = ((number *)plain)[i * dim.plain];                                       \
            *there = TSVM_COMBINED(TSVM_COMBINE_##how, *there, given);                             \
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

typedef struct {
    const tsvm_pairs *pairs;
    row_fn *row;
    int rank;
    int64_t count;
    tsvm_pair_dim dim[TSVM_MAX_RANK];
} walk;

/* Takes the dimensions that are longer than 1; if the order is free, those far apart go first. */
static void start_walk(walk *w, const tsvm_pairs *pairs, row_fn *row, bool any_order) {
    w->pairs = pairs;
    w->row = row;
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
    w->rank = last + 1;
}

static void walk_range(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    static const int64_t no_offset = 0;
    const walk *w = job;
    const int64_t *offsets = w->pairs->offsets ? w->pairs->offsets : &no_offset;
    int64_t width = tsvm_element_size(w->pairs->dtype), at[TSVM_MAX_RANK] = {0};
    int last = w->rank - 1;
    tsvm_pair pair = {0};
    for (int64_t d = last, rest = begin; rest > 0; rest /= w->dim[d--].size) {
        at[d] = rest % w->dim[d].size;
        tsvm_pair_move(&pair, &w->dim[d], at[d]);
    }
    for (;;) {
        tsvm_pair_dim row = w->dim[last];
        row.size = tsvm_min(row.size - at[last], end - begin);
        w->row((char *)w->pairs->table + pair.table * width,
               (char *)w->pairs->plain + pair.plain * width, offsets + pair.offsets, row);
        begin += row.size;
        if (begin == end)
            return;
        int d = last;
        do {
            tsvm_pair_move(&pair, &w->dim[d], -at[d]);
            at[d--] = 0;
        } while (at[d] + 1 == w->dim[d].size);
        at[d]++;
        tsvm_pair_move(&pair, &w->dim[d], 1);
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
    if (w.rank > 1 && inner.size <= SHORT_ROW && w.dim[w.rank - 2].size > SHORT_ROW) {
        w.dim[w.rank - 1] = w.dim[w.rank - 2];
        w.dim[w.rank - 2] = inner;
    }
    tsvm_parallel_for(exec, w.count, GRAIN, walk_range, &w);
    return NULL;
}

/* On one thread, so that the result never depends on timing. Expanded arguments can make it long
 * with little memory, so it polls. */
tsvm_status *tsvm_cpu_scatter(tsvm_exec *exec, const tsvm_scatter *job) {
    static row_fn *const rows[] = {write_1, write_2, write_4, write_8, write_16};
    tsvm_dtype dtype = job->pairs.dtype;
    row_fn *row = job->combine == TSVM_COMBINE_ASSIGN ? rows[width_class(dtype)]
                  : dtype == TSVM_FLOAT32             ? float_rows[job->combine]
                  : dtype == TSVM_FLOAT64             ? double_rows[job->combine]
                                                      : int64_t_rows[job->combine];
    walk w;
    start_walk(&w, &job->pairs, row, false);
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
