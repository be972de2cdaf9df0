/* Unique elements or slices. Each form sees its input as the rows of a matrix. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

typedef struct {
    bool sorts, wants_inverse, wants_counts;
    tsvm_tensor *firsts;  /* the position of one row of each group */
    tsvm_tensor *inverse; /* each row's group */
    tsvm_tensor *counts;
} grouping;

/* Stable sorts by each column, from the last, give the order of a dictionary. */
static tsvm_status *sort_rows(tsvm_op_call *call, const tsvm_tensor *rows,
                              const tsvm_tensor *order) {
    size_t mark = tsvm_exec_mark(call->exec);
    for (int64_t c = rows->size[1] - 1; c >= 0; c--) {
        tsvm_tensor *column, *moves;
        TSVM_TRY(tsvm_exec_poll(call->exec));
        TSVM_TRY(tsvm_select(call, rows, 1, c, &column));
        TSVM_TRY(tsvm_index_select(call, column, 0, order, &column));
        TSVM_TRY(tsvm_sort_along(call, column, 0, false, NULL, &moves));
        TSVM_TRY(tsvm_take(call, order, moves, &moves));
        TSVM_TRY(tsvm_copy_into(call, order, moves));
        tsvm_exec_release_to(call->exec, mark);
    }
    return NULL;
}

/* Whether each row differs from the one before. */
static tsvm_status *mark_changes(tsvm_op_call *call, const tsvm_tensor *rows, tsvm_tensor **out) {
    tsvm_tensor *earlier, *later, *differs;
    TSVM_TRY(tsvm_slice(call, rows, 0, 0, -1, 1, &earlier));
    TSVM_TRY(tsvm_slice(call, rows, 0, 1, INT64_MAX, 1, &later));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_NE, earlier, later, &differs));
    TSVM_TRY(rows->size[1] == 1 ? tsvm_squeeze(call, differs, 1, &differs)
                                : tsvm_any(call, differs, 1U << 1, false, &differs));
    TSVM_TRY(tsvm_full(call, TSVM_BOOL8, 1, rows->size, tsvm_of_bool(true), out));
    TSVM_TRY(tsvm_slice(call, *out, 0, 1, INT64_MAX, 1, &later));
    return tsvm_copy_into(call, later, differs);
}

/* Each group ends where the next starts. */
static tsvm_status *count_groups(tsvm_op_call *call, const tsvm_tensor *starts, int64_t rows,
                                 tsvm_tensor **out) {
    tsvm_tensor *later, *earlier;
    TSVM_TRY(tsvm_full(call, TSVM_INT64, 1, starts->size, tsvm_of_int(rows), out));
    TSVM_TRY(tsvm_slice(call, starts, 0, 1, INT64_MAX, 1, &later));
    TSVM_TRY(tsvm_slice(call, *out, 0, 0, -1, 1, &earlier));
    TSVM_TRY(tsvm_copy_into(call, earlier, later));
    return tsvm_binary(call, TSVM_MAP_SUB, *out, starts, out);
}

static tsvm_status *group_rows(tsvm_op_call *call, tsvm_tensor *rows, grouping *g) {
    tsvm_tensor *order = NULL, *changes, *groups;
    if (g->sorts) {
        TSVM_TRY(tsvm_arange(call, 0, 1, rows->size[0], &order));
        TSVM_TRY(sort_rows(call, rows, order));
        TSVM_TRY(tsvm_index_select(call, rows, 0, order, &rows));
    }
    TSVM_TRY(mark_changes(call, rows, &changes));
    TSVM_TRY(tsvm_nonzero_positions(call, changes, &g->firsts));
    TSVM_TRY(tsvm_empty(call, TSVM_INT64, 1, (int64_t[]){0}, &g->inverse));
    TSVM_TRY(g->wants_counts ? count_groups(call, g->firsts, rows->size[0], &g->counts)
                             : tsvm_empty(call, TSVM_INT64, 1, (int64_t[]){0}, &g->counts));
    if (order)
        TSVM_TRY(tsvm_take(call, order, g->firsts, &g->firsts));
    if (!g->wants_inverse)
        return NULL;
    TSVM_TRY(tsvm_cumsum(call, changes, 0, &groups));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_SUB, groups, tsvm_of_int(1), &g->inverse));
    if (!order)
        return NULL;
    TSVM_TRY(tsvm_scatter_along(call, groups, 0, order, g->inverse, false));
    g->inverse = groups;
    return NULL;
}

static tsvm_status *return_groups(tsvm_op_call *call, const tsvm_tensor *values,
                                  const grouping *g) {
    TSVM_TRY(tsvm_return_tensor(call, values));
    TSVM_TRY(tsvm_return_tensor(call, g->inverse));
    return call->op->schema.result_count > 2 ? tsvm_return_tensor(call, g->counts) : NULL;
}

/* Integers within a narrow range, such as labels, are counted instead of sorted. For any other
 * input `*values` is NULL. */
static tsvm_status *count_labels(tsvm_op_call *call, const tsvm_tensor *x, grouping *g,
                                 tsvm_tensor **values) {
    enum { FEWEST = 256 }; /* elements that repay the extra steps */
    *values = NULL;
    if (!tsvm_dtype_is_integer(x->dtype) || x->dtype == TSVM_UINT64 || tsvm_numel(x) < FEWEST)
        return NULL;
    tsvm_tensor *extreme, *bin_of, *counts, *present, *ranks;
    tsvm_value least, most;
    TSVM_TRY(tsvm_cast(call, x, TSVM_INT64, &bin_of));
    TSVM_TRY(tsvm_amin(call, bin_of, TSVM_ALL_DIMS, false, &extreme));
    TSVM_TRY(tsvm_item(call, extreme, &least));
    TSVM_TRY(tsvm_amax(call, bin_of, TSVM_ALL_DIMS, false, &extreme));
    TSVM_TRY(tsvm_item(call, extreme, &most));
    if (((uint64_t)most.i - (uint64_t)least.i) / 2 > (uint64_t)tsvm_numel(x))
        return NULL;
    if (least.i != 0)
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_SUB, bin_of, least, &bin_of));
    TSVM_TRY(tsvm_zeros(call, TSVM_INT64, 1, (int64_t[]){most.i - least.i + 1}, &counts));
    TSVM_TRY(tsvm_tally(call, counts, bin_of, NULL));
    TSVM_TRY(tsvm_cast(call, counts, TSVM_BOOL8, &present));
    TSVM_TRY(tsvm_nonzero_positions(call, present, values));
    TSVM_TRY(tsvm_empty(call, TSVM_INT64, 1, (int64_t[]){0}, &g->inverse));
    TSVM_TRY(g->wants_counts ? tsvm_take(call, counts, *values, &g->counts)
                             : tsvm_empty(call, TSVM_INT64, 1, (int64_t[]){0}, &g->counts));
    if (g->wants_inverse) {
        TSVM_TRY(tsvm_cumsum(call, present, 0, &ranks));
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_SUB, ranks, tsvm_of_int(1), &ranks));
        TSVM_TRY(tsvm_take(call, ranks, bin_of, &g->inverse));
    }
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_ADD, *values, least, values));
    return tsvm_cast(call, *values, x->dtype, values);
}

static tsvm_status *unique_elements(tsvm_op_call *call, grouping g) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *rows, *values = NULL;
    if (g.sorts)
        TSVM_TRY(count_labels(call, x, &g, &values));
    if (values)
        return return_groups(call, values, &g);
    TSVM_TRY(tsvm_reshape(call, x, 2, (int64_t[]){tsvm_numel(x), 1}, &rows));
    TSVM_TRY(group_rows(call, rows, &g));
    TSVM_TRY(tsvm_take(call, rows, g.firsts, &values));
    if (g.wants_inverse)
        TSVM_TRY(tsvm_reshape(call, g.inverse, x->rank, x->size, &g.inverse));
    return return_groups(call, values, &g);
}

/* PyTorch gives the inverse and the counts of slices whether or not they are asked for. */
static tsvm_status *unique_slices(tsvm_op_call *call, int64_t dim, bool sorts) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *slices, *rows;
    TSVM_TRY(tsvm_expect_rank(x, "input", 1, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_movedim(call, x, dim, 0, &slices));
    int64_t count = slices->size[0];
    for (int d = 1; d < x->rank; d++)
        if (slices->size[d] == 0)
            return tsvm_error(TSVM_ERR_SHAPE, "expected slices that are not empty, but got %s",
                              tsvm_show_sizes(x).text);
    grouping g = {.sorts = sorts, .wants_inverse = true, .wants_counts = true};
    TSVM_TRY(tsvm_reshape(call, slices, 2, (int64_t[]){count, count ? -1 : 0}, &rows));
    TSVM_TRY(group_rows(call, rows, &g));
    TSVM_TRY(tsvm_index_select(call, slices, 0, g.firsts, &slices));
    TSVM_TRY(tsvm_movedim(call, slices, 0, dim, &slices));
    return return_groups(call, slices, &g);
}

static tsvm_status *op_unique(tsvm_op_call *call) {
    return unique_elements(call,
                           (grouping){.sorts = true,
                                      .wants_inverse = tsvm_arg_bool(call, 2),
                                      .wants_counts = call->arg_count > 3 && call->args[3].i});
}

static tsvm_status *op_unique_consecutive(tsvm_op_call *call) {
    if (!tsvm_arg_is_none(call, 3) &&
        (tsvm_arg_int(call, 3) != 0 || tsvm_arg_tensor(call, 0)->rank != 1))
        return unique_slices(call, tsvm_arg_int(call, 3), false);
    return unique_elements(call, (grouping){.wants_inverse = tsvm_arg_bool(call, 1),
                                            .wants_counts = tsvm_arg_bool(call, 2)});
}

/* The variant says whether slices are sorted first. */
static tsvm_status *op_unique_dim(tsvm_op_call *call) {
    return unique_slices(call, tsvm_arg_int(call, 1), call->op->variant);
}

const tsvm_op_def tsvm_unique_ops[] = {
    {"aten::_unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)",
     op_unique, TSVM_OP_SYNCHRONISES},
    {"aten::_unique2(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False) -> (Tensor, Tensor, Tensor)",
     op_unique, TSVM_OP_SYNCHRONISES},
    {"aten::unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, int? dim=None) -> (Tensor, Tensor, Tensor)",
     op_unique_consecutive, TSVM_OP_SYNCHRONISES},
    {"aten::unique_dim(Tensor self, int dim, bool sorted=True, bool return_inverse=False, bool return_counts=False) -> (Tensor, Tensor, Tensor)",
     op_unique_dim, TSVM_OP_SYNCHRONISES, true},
    {"aten::unique_dim_consecutive(Tensor self, int dim, bool return_inverse=False, bool return_counts=False) -> (Tensor, Tensor, Tensor)",
     op_unique_dim, TSVM_OP_SYNCHRONISES, false},
    {0},
};
