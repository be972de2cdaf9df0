/* Flips, rolls and triangles. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/record.h"

typedef struct {
    tsvm_op_call *call;
    const tsvm_tensor *target, *x;
    const tsvm_runs *runs;
    tsvm_gather job;
} copier;

static tsvm_status *record_block(const copier *c, int64_t to) {
    tsvm_tensor *block;
    TSVM_TRY(tsvm_alias(c->call, c->target, &block));
    block->offset += to;
    if (tsvm_numel(block) > 0)
        tsvm_selection_sizes(&c->job.pairs, block->size);
    return tsvm_gather_into(c->call, &c->job.pairs, block);
}

/* The runs of the dimensions before `dim` are chosen, and lead to the offsets `from` and `to`. */
static tsvm_status *copy_blocks(copier *c, int dim, int64_t from, int64_t to) {
    tsvm_pairs *pairs = &c->job.pairs;
    if (dim == pairs->rank) {
        int64_t width = tsvm_element_size(pairs->dtype);
        pairs->table = (char *)tsvm_data(c->x) + from * width;
        if (tsvm_is_recording(c->call))
            return record_block(c, to);
        pairs->plain = (char *)tsvm_data(c->target) + to * width;
        return tsvm_run_gather(c->call, &c->job);
    }
    int64_t table = c->x->stride[dim], plain = c->target->stride[dim];
    const tsvm_run *runs = c->runs[dim].at;
    const int64_t before[] = {0, runs[0].length, runs[0].length + runs[1].length};
    /* The middle goes first: it streams through memory, and leaves the margins' lines in the cache.
     */
    static const int order[] = {1, 0, 2};
    for (size_t i = 0; i < TSVM_COUNT_OF(order); i++) {
        tsvm_run run = runs[order[i]];
        if (run.length == 0)
            continue;
        pairs->dim[dim] =
            (tsvm_pair_dim){.size = run.length, .table = run.step * table, .plain = plain};
        TSVM_TRY(copy_blocks(c, dim + 1, from + run.start * table, to + before[order[i]] * plain));
    }
    return NULL;
}

enum { PART_ELEMENTS = 1 << 16 }; /* for each thread; with their source, they fit its cache */

/* With a length of 0 where there are several. */
static tsvm_run only_run(const tsvm_runs *runs) {
    tsvm_run found = {0};
    int count = 0;
    for (size_t i = 0; i < TSVM_COUNT_OF(runs->at); i++)
        if (runs->at[i].length > 0)
            found = count++ ? (tsvm_run){0} : runs->at[i];
    return found;
}

/* Blocks that share rows are copied a part at a time on the CPU, so that each row is fetched once.
 * This gives the target's outermost dimension, or -1 where the copy is better left whole. */
static int dim_to_cut(const copier *c) {
    const tsvm_tensor *target = c->target;
    if (c->call->device.kind != TSVM_CPU || tsvm_is_recording(c->call) ||
        tsvm_numel(target) < 4 * PART_ELEMENTS)
        return -1;
    int outermost = -1;
    bool shares_rows = false;
    for (int d = 0; d < target->rank; d++) {
        shares_rows |= target->stride[d] == 1 && only_run(&c->runs[d]).length == 0;
        if (target->size[d] > 1 && (outermost < 0 || target->stride[d] > target->stride[outermost]))
            outermost = d;
    }
    return shares_rows && only_run(&c->runs[outermost]).length > 0 ? outermost : -1;
}

tsvm_status *tsvm_copy_runs(tsvm_op_call *call, const tsvm_tensor *target, const tsvm_tensor *x,
                            const tsvm_runs *runs) {
    copier c = {.call = call, .target = target, .x = x, .runs = runs};
    tsvm_select_all(&c.job.pairs, x);
    if (tsvm_numel(target) == 0)
        return tsvm_is_recording(call) ? record_block(&c, 0) : NULL;
    int dim = dim_to_cut(&c);
    if (dim < 0)
        return copy_blocks(&c, 0, 0, 0);
    tsvm_runs part[TSVM_MAX_RANK];
    c.runs = memcpy(part, runs, x->rank * sizeof *runs);
    tsvm_run whole = only_run(&runs[dim]);
    int64_t step = 1 + PART_ELEMENTS * call->exec->thread_count / target->stride[dim];
    for (int64_t first = 0; first < whole.length; first += step) {
        part[dim] = (tsvm_runs){
            {{whole.start + first * whole.step, whole.step, tsvm_min(step, whole.length - first)}}};
        TSVM_TRY(copy_blocks(&c, 0, 0, first * target->stride[dim]));
    }
    return NULL;
}

tsvm_status *tsvm_flip(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, tsvm_tensor **out) {
    tsvm_runs runs[TSVM_MAX_RANK];
    for (int d = 0; d < x->rank; d++) {
        bool flips = dims >> d & 1;
        runs[d] = (tsvm_runs){{{flips ? x->size[d] - 1 : 0, flips ? -1 : 1, x->size[d]}}};
    }
    TSVM_TRY(tsvm_empty_like(call, x, x->dtype, out));
    return tsvm_copy_runs(call, *out, x, runs);
}

tsvm_status *tsvm_roll(tsvm_op_call *call, const tsvm_tensor *x, const int64_t *shifts,
                       tsvm_tensor **out) {
    tsvm_runs runs[TSVM_MAX_RANK];
    for (int d = 0; d < x->rank; d++) {
        int64_t size = x->size[d], moved = size ? shifts[d] % size : 0;
        moved += moved < 0 ? size : 0;
        runs[d] = (tsvm_runs){{{size - moved, 1, moved}, {0, 1, size - moved}}};
    }
    TSVM_TRY(tsvm_empty_in_format(call, x->dtype, x->rank, x->size, tsvm_suggests_channels_last(x),
                                  out));
    return tsvm_copy_runs(call, *out, x, runs);
}

tsvm_status *tsvm_triangle_mask(tsvm_op_call *call, tsvm_dtype dtype, const int64_t size[2],
                                int64_t diagonal, bool upper, tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty(call, dtype, 2, size, out));
    if (tsvm_numel(*out) == 0)
        return NULL;
    int64_t length = size[0] + size[1] + 1;
    int64_t edge = size[0] + tsvm_max(tsvm_min(diagonal, size[1]), -size[0]);
    tsvm_tensor *line, *ones;
    TSVM_TRY(tsvm_zeros(call, dtype, 1, &length, &line));
    TSVM_TRY(tsvm_slice(call, line, 0, upper ? edge : 0, upper ? length : edge + 1, 1, &ones));
    TSVM_TRY(tsvm_fill_with(call, ones, tsvm_of_int(1)));
    TSVM_TRY(tsvm_narrow(call, line, 0, size[0], size[1], &line));
    tsvm_pairs selection;
    tsvm_start_selection(&selection, line, NULL);
    TSVM_TRY(tsvm_add_selection_dim(&selection, size[0], -1, 0));
    TSVM_TRY(tsvm_add_selection_dim(&selection, size[1], 1, 0));
    return tsvm_gather_into(call, &selection, *out);
}

tsvm_status *tsvm_triangle(tsvm_op_call *call, const tsvm_tensor *x, int64_t diagonal, bool upper,
                           tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_rank(x, "input", 2, TSVM_MAX_RANK));
    tsvm_tensor *mask;
    /* A float32 mask beside float32 numbers needs no conversion. */
    tsvm_dtype dtype = x->dtype == TSVM_FLOAT32 ? TSVM_FLOAT32 : TSVM_BOOL8;
    TSVM_TRY(tsvm_triangle_mask(call, dtype, x->size + x->rank - 2, diagonal, upper, &mask));
    TSVM_TRY(tsvm_where(call, mask, tsvm_of_tensor(x), tsvm_of_bool(false), out));
    return tsvm_contiguous(call, *out, out);
}
