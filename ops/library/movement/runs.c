/* Makes one strided copy for each combination of runs. */
#include "ops/library/movement/runs.h"

#include "ops/library/indexing/places.h"

typedef struct {
    tsvm_op_call *call;
    const tsvm_tensor *target, *x;
    const tsvm_runs *runs;
    tsvm_gather job;
} copier;

/* The runs of the dimensions before `dim` are chosen, and lead to the offsets `from` and `to`. */
static tsvm_status *copy_blocks(copier *c, int dim, int64_t from, int64_t to) {
    tsvm_pairs *pairs = &c->job.pairs;
    if (dim == pairs->rank) {
        int64_t width = tsvm_element_size(pairs->dtype);
        pairs->table = (char *)tsvm_data(c->x) + from * width;
        pairs->plain = (char *)tsvm_data(c->target) + to * width;
        return tsvm_run_gather(c->call, &c->job);
    }
    int64_t table = c->x->stride[dim], plain = c->target->stride[dim];
    for (size_t i = 0; i < TSVM_COUNT_OF(c->runs->at); i++) {
        tsvm_run run = c->runs[dim].at[i];
        if (run.length == 0)
            continue;
        pairs->dim[dim] =
            (tsvm_pair_dim){.size = run.length, .table = run.step * table, .plain = plain};
        TSVM_TRY(copy_blocks(c, dim + 1, from + run.start * table, to));
        to += run.length * plain;
    }
    return NULL;
}

tsvm_status *tsvm_copy_runs(tsvm_op_call *call, const tsvm_tensor *target, const tsvm_tensor *x,
                            const tsvm_runs *runs) {
    copier c = {.call = call, .target = target, .x = x, .runs = runs};
    tsvm_all_places(&c.job.pairs, x);
    return tsvm_numel(target) ? copy_blocks(&c, 0, 0, 0) : NULL;
}
