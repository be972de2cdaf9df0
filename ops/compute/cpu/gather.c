/* Locate, gather, scatter, bags and compact on the CPU. */
#include "ops/compute/cpu/gather.h"

#include <endian.h>

#include "ops/compute/cpu/blocks.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

tsvm_status *tsvm_cpu_locate(tsvm_exec *exec, const tsvm_locate *job) {
    const tsvm_locate own = *job; /* which the stores can't be taken to change */
    for (int64_t i = TSVM_SIMD_PICK(exec, tsvm_gather_kernels_for)->locate(job); i < own.count; i++)
        if (!tsvm_locate_element(&own, i))
            return tsvm_bad_index(&job->range, i, job->index[i]);
    return NULL;
}

/* The loops that take one element at a time, for any strides. `there` is in the table. */
#define DEFINE_ELEMENT_LOOP(name, type, statement)                                                 \
    static void name(const tsvm_pair_block *given) {                                               \
        typedef type number __attribute__((may_alias));                                            \
        const tsvm_pair_block b = *given;                                                          \
        for (int64_t row = 0; row < b.rows; row++) {                                               \
            number *table = (number *)b.table + row * b.row_step.table;                            \
            number *plain = (number *)b.plain + row * b.row_step.plain;                            \
            const int64_t *offsets = b.offsets + row * b.row_step.offsets;                         \
            if (b.step.table == 0 && b.step.plain == 1 && b.step.offsets == 1) {                   \
                _Pragma("GCC unroll 2") for (int64_t i = 0; i < b.columns; i++) {                  \
                    number *there = table + offsets[i], *here = plain + i;                         \
                    statement;                                                                     \
                }                                                                                  \
                continue;                                                                          \
            }                                                                                      \
            for (int64_t i = 0; i < b.columns; i++) {                                              \
                number *there = table + (i * b.step.table + offsets[i * b.step.offsets]);          \
                number *here = plain + i * b.step.plain;                                           \
                statement;                                                                         \
            }                                                                                      \
        }                                                                                          \
    }

#define DEFINE_MOVES(width)                                                                        \
    typedef char bytes_##width[width];                                                             \
    DEFINE_ELEMENT_LOOP(read_##width, bytes_##width, memcpy(here, there, width))                   \
    DEFINE_ELEMENT_LOOP(write_##width, bytes_##width, memcpy(there, here, width))
DEFINE_MOVES(1)
DEFINE_MOVES(2)
DEFINE_MOVES(4)
DEFINE_MOVES(8)
DEFINE_MOVES(16)

#define DEFINE_COMBINE(type, how)                                                                  \
    DEFINE_ELEMENT_LOOP(type##_##how, type,                                                        \
                        *there = TSVM_COMBINED(TSVM_COMBINE_##how, *there, *here))
#define DEFINE_COMBINES(type)                                                                      \
    DEFINE_COMBINE(type, ADD)                                                                      \
    DEFINE_COMBINE(type, MULTIPLY)                                                                 \
    DEFINE_COMBINE(type, MAX)                                                                      \
    DEFINE_COMBINE(type, MIN)                                                                      \
    static tsvm_pair_fn *const type##_loops[] = {NULL, type##_ADD, type##_MULTIPLY, type##_MAX,    \
                                                 type##_MIN};
DEFINE_COMBINES(float)
DEFINE_COMBINES(double)
DEFINE_COMBINES(int64_t)

/* Where nothing is looked up, as in a flip, a gather is a copy with strides of any sign. */
static void copy_block(const tsvm_pair_block *b) {
    tsvm_loop_block from = {b->table, b->dtype, b->row_step.table, b->step.table};
    from.data = (char *)b->table + *b->offsets * (int64_t)tsvm_element_size(b->dtype);
    tsvm_convert_block(b->isa,
                       &(tsvm_loop_block){b->plain, b->dtype, b->row_step.plain, b->step.plain},
                       &from, b->rows, b->columns);
}

typedef struct {
    const tsvm_pairs *pairs;
    tsvm_isa isa;
    tsvm_pair_fn *do_block;
    int rank;
    int64_t count;
    tsvm_pair_dim dim[TSVM_MAX_RANK];
} walk;

/* Merges the dimensions into as few as it can, but at least two. If the order is free, those whose
 * elements are far apart go first. */
static void start_walk(walk *w, const tsvm_exec *exec, const tsvm_pairs *pairs, bool any_order) {
    w->pairs = pairs;
    w->isa = exec->settings->isa;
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
    int64_t width = (int64_t)tsvm_element_size(w->pairs->dtype), at[TSVM_MAX_RANK] = {0};
    tsvm_pair pair = {0};
    for (int64_t d = w->rank - 1, rest = begin; rest > 0; rest /= w->dim[d--].size) {
        at[d] = rest % w->dim[d].size;
        tsvm_pair_move(&pair, &w->dim[d], at[d]);
    }
    tsvm_pair_block block = {.dtype = w->pairs->dtype,
                             .isa = w->isa,
                             .row_step = {outer.table, outer.plain, outer.offsets},
                             .step = {inner.table, inner.plain, inner.offsets}};
    while (begin < end) {
        block.table = (char *)w->pairs->table + pair.table * width;
        block.plain = (char *)w->pairs->plain + pair.plain * width;
        block.offsets = offsets + pair.offsets;
        block.columns = tsvm_min(inner.size - at[w->rank - 1], end - begin);
        block.rows = block.columns < inner.size ? 1 : outer.size - at[w->rank - 2];
        if (block.rows * block.columns > end - begin)
            block.rows = (end - begin) / block.columns;
        w->do_block(&block);
        begin += block.rows * block.columns;
        int d = w->rank - (block.columns < inner.size ? 1 : 2);
        for (int64_t steps = d == w->rank - 1 ? block.columns : block.rows; d >= 0;
             d--, steps = 1) {
            bool wraps = at[d] + steps == w->dim[d].size;
            tsvm_pair_move(&pair, &w->dim[d], wraps ? -at[d] : steps);
            at[d] = wraps ? 0 : at[d] + steps;
            if (!wraps)
                break;
        }
    }
}

enum { GRAIN = 1 << 15, SHORT_ROW = 4, POLL_EVERY = 1 << 24 };

static int width_class(tsvm_dtype dtype) {
    return __builtin_ctz(tsvm_element_size(dtype));
}

/* Whether each row is a contiguous slice of the table. */
static bool has_slices(const walk *w) {
    return w->dim[w->rank - 1].offsets == 0 && w->dim[w->rank - 1].table == 1;
}

tsvm_status *tsvm_cpu_gather(tsvm_exec *exec, const tsvm_gather *job) {
    static tsvm_pair_fn *const loops[] = {read_1, read_2, read_4, read_8, read_16};
    walk w;
    start_walk(&w, exec, &job->pairs, true);
    tsvm_pair_dim inner = w.dim[w.rank - 1], outer = w.dim[w.rank - 2];
    w.do_block = loops[width_class(job->pairs.dtype)];
    if (inner.offsets == 0 && outer.offsets == 0) {
        w.do_block = copy_block;
    } else if (has_slices(&w) && inner.plain == 1) {
        w.do_block = TSVM_SIMD_PICK(exec, tsvm_gather_kernels_for)->read_slices;
    } else if (inner.size <= SHORT_ROW && outer.size > SHORT_ROW) {
        w.dim[w.rank - 1] = outer;
        w.dim[w.rank - 2] = inner;
    }
    tsvm_stoppable_for(exec, w.count, GRAIN, walk_range, &w);
    return NULL;
}

/* On one thread, so that the result never depends on timing. Expanded arguments can make it long
 * with little memory, so it polls. */
tsvm_status *tsvm_cpu_scatter(tsvm_exec *exec, const tsvm_scatter *job) {
    static tsvm_pair_fn *const loops[] = {write_1, write_2, write_4, write_8, write_16};
    tsvm_dtype dtype = job->pairs.dtype;
    walk w;
    start_walk(&w, exec, &job->pairs, false);
    int64_t plain_step = w.dim[w.rank - 1].plain;
    w.do_block = NULL;
    if (has_slices(&w) && plain_step <= 1)
        w.do_block = TSVM_SIMD_PICK(exec, tsvm_gather_kernels_for)
                         ->slice_writer(dtype, job->combine, plain_step == 0);
    if (!w.do_block)
        w.do_block = job->combine == TSVM_COMBINE_ASSIGN ? loops[width_class(dtype)]
                     : dtype == TSVM_FLOAT32             ? float_loops[job->combine]
                     : dtype == TSVM_FLOAT64             ? double_loops[job->combine]
                                                         : int64_t_loops[job->combine];
    for (int64_t begin = 0, end; begin < w.count; begin = end) {
        if (begin > 0)
            TSVM_TRY(tsvm_exec_poll(exec));
        end = begin + tsvm_min(POLL_EVERY, w.count - begin);
        walk_range(&w, begin, end, 0);
    }
    return NULL;
}

tsvm_status *tsvm_cpu_bags(tsvm_exec *exec, const tsvm_bags *job) {
    int64_t grain = 1 + GRAIN / tsvm_ceil_div(job->indices, job->bags) / job->columns;
    tsvm_stoppable_for(exec, job->bags, grain,
                       TSVM_SIMD_PICK(exec, tsvm_gather_kernels_for)->fill_bags, job);
    return tsvm_exec_poll(exec);
}

/* Lists the true elements of a short mask, with no branch on any one of them. */
static int list_hits(const uint8_t *mask, int length, int *hits) {
    int count = 0, i = 0;
    for (; i + 8 <= length; i += 8) {
        uint64_t eight;
        memcpy(&eight, mask + i, sizeof eight);
        if (eight == 0 && count < i / 16)
            continue; /* a branch that only a sparse mask makes predictable */
        eight = le64toh(eight);
#pragma GCC unroll 8
        for (int j = 0; j < 8; j++) {
            hits[count] = i + j;
            count += (eight >> 8 * j & 255) != 0;
        }
    }
    for (; i < length; i++) {
        hits[count] = i;
        count += mask[i] != 0;
    }
    return count;
}

tsvm_status *tsvm_cpu_compact(tsvm_exec *exec, const tsvm_compact *given) {
    (void)exec;
    enum { BLOCK = 256, LONG_ROW = 32 };
    const tsvm_compact job = *given;
    int last = job.rank - 1;
    /* Within a long row, the other coordinates are those of its first hit. */
    int64_t row_length = job.size[last] >= LONG_ROW ? job.size[last] : job.count, found = 0;
    for (int64_t first = 0, length; first < job.count && found < job.capacity; first += length) {
        int64_t column = first % row_length;
        int hits[BLOCK];
        length = tsvm_min(BLOCK, row_length - column);
        int64_t count =
            tsvm_min(list_hits(job.mask + first, (int)length, hits), job.capacity - found);
        for (int i = 0; i < (job.size[last] >= LONG_ROW ? count > 0 : count); i++)
            tsvm_compact_store(&job, first + hits[i], found + i);
        for (int d = 0; d <= last && count > 0 && job.size[last] >= LONG_ROW; d++) {
            int64_t *out = job.out + d * job.capacity + found, start = d == last ? column : out[0];
            for (int i = 1; i < count; i++)
                out[i] = start + (d == last ? hits[i] : 0);
        }
        found += count;
    }
    return NULL;
}
