/* Sorting, and the operators that pick an element by its rank. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

enum { VALUES = 1, INDICES = 2 };

/* The last two arguments, where there are any, are (dim, descending). */
static tsvm_status *op_sort(tsvm_op_call *call) {
    int count = call->arg_count, wanted = call->op->variant;
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *results[2];
    TSVM_TRY(tsvm_sort_along(call, x, count > 1 ? tsvm_arg_int(call, count - 2) : 0,
                             count > 1 && tsvm_arg_bool(call, count - 1),
                             wanted & VALUES ? &results[0] : NULL, &results[1]));
    for (int i = 0; i < 2; i++) {
        if (!(wanted >> i & 1))
            continue;
        TSVM_TRY(tsvm_laid_out_like(call, results[i], x, &results[i]));
        TSVM_TRY(tsvm_return_tensor(call, results[i]));
    }
    return NULL;
}

/* Returns the values at `indices` along a dimension of the first argument, and then the indices. */
static tsvm_status *return_picked(tsvm_op_call *call, int64_t dim, tsvm_tensor *indices,
                                  bool keep) {
    tsvm_tensor *values;
    /* A lone position may be a view of a whole row's order. */
    TSVM_TRY(indices->offset ? tsvm_contiguous_copy(call, indices, &indices)
                             : tsvm_contiguous(call, indices, &indices));
    TSVM_TRY(tsvm_gather_along(call, tsvm_arg_tensor(call, 0), dim, indices, &values));
    if (!keep) {
        TSVM_TRY(tsvm_squeeze(call, values, dim, &values));
        TSVM_TRY(tsvm_squeeze(call, indices, dim, &indices));
    }
    TSVM_TRY(tsvm_return_tensor(call, values));
    return tsvm_return_tensor(call, indices);
}

/* For the arguments (self, k, dim, ...). */
static tsvm_status *check_k(const tsvm_op_call *call, int64_t least) {
    int64_t k = tsvm_arg_int(call, 1), length;
    TSVM_TRY(tsvm_length_along(tsvm_arg_tensor(call, 0), tsvm_arg_int(call, 2), &length));
    if (k < least || k > length)
        return tsvm_error(TSVM_ERR_INDEX,
                          "expected k from %" PRId64 " to %" PRId64 ", but got %" PRId64, least,
                          length, k);
    return NULL;
}

static tsvm_status *op_topk(tsvm_op_call *call) {
    tsvm_tensor *order;
    TSVM_TRY(check_k(call, 0));
    TSVM_TRY(tsvm_order_along(call, tsvm_arg_tensor(call, 0), tsvm_arg_int(call, 2),
                              tsvm_arg_int(call, 1), tsvm_arg_bool(call, 3), &order));
    return return_picked(call, tsvm_arg_int(call, 2), order, true);
}

static tsvm_status *op_kthvalue(tsvm_op_call *call) {
    tsvm_tensor *position;
    TSVM_TRY(check_k(call, 1));
    TSVM_TRY(tsvm_position_of_rank(call, tsvm_arg_tensor(call, 0), tsvm_arg_int(call, 2),
                                   tsvm_arg_int(call, 1) - 1, &position));
    return return_picked(call, tsvm_arg_int(call, 2), position, tsvm_arg_bool(call, 3));
}

/* The dimension of a reduction that has no answer for an empty row. */
static tsvm_status *reduced_dim(const tsvm_tensor *x, int64_t dim, int *out) {
    TSVM_TRY(tsvm_wrap_dim(dim, x->rank, out));
    if (tsvm_size_along(x, *out) == 0)
        return tsvm_error(TSVM_ERR_SHAPE, "expected dimension %d of %s not to be empty", *out,
                          tsvm_show_sizes(x).text);
    return NULL;
}

/* Each row has a rank of its own, so this takes a whole sort. */
static tsvm_status *find_median_of_numbers(tsvm_op_call *call, const tsvm_tensor *x, int dim,
                                           tsvm_tensor **index) {
    tsvm_tensor *order, *rank;
    TSVM_TRY(tsvm_sort_along(call, x, dim, false, NULL, &order));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_EQ, x, x, &rank));
    TSVM_TRY(tsvm_sum(call, rank, 1U << dim, true, &rank));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_SUB, rank, tsvm_of_int(1), &rank));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_TRUNC_DIVIDE, rank, tsvm_of_int(2), &rank));
    return tsvm_gather_along(call, order, dim, rank, index);
}

/* The lower median's index. Where NaN counts, that of the first NaN if there is one. */
static tsvm_status *find_median(tsvm_op_call *call, const tsvm_tensor *x, int dim, bool skip_nan,
                                tsvm_tensor **index) {
    bool is_floating = tsvm_dtype_is_floating(x->dtype);
    if (skip_nan && is_floating)
        return find_median_of_numbers(call, x, dim, index);
    TSVM_TRY(tsvm_position_of_rank(call, x, dim, (tsvm_size_along(x, dim) - 1) / 2, index));
    if (!is_floating)
        return NULL;
    tsvm_tensor *largest, *place, *has_nan;
    TSVM_TRY(tsvm_detached(call, x, &largest));
    TSVM_TRY(tsvm_extremes(call, TSVM_REDUCE_MAX, largest, dim, true, &largest, &place));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_ISNAN, largest, &has_nan));
    return tsvm_where(call, has_nan, tsvm_of_tensor(place), tsvm_of_tensor(*index), index);
}

static tsvm_status *op_median_along(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *index;
    int dim;
    TSVM_TRY(reduced_dim(x, tsvm_arg_int(call, 1), &dim));
    TSVM_TRY(find_median(call, x, dim, call->op->variant, &index));
    return return_picked(call, dim, index, tsvm_arg_bool(call, 2));
}

static tsvm_status *op_median(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *index, *median;
    if (tsvm_numel(x) == 0) {
        TSVM_TRY(tsvm_one_number(call, TSVM_FLOAT32, tsvm_of_float(NAN), &median));
        TSVM_TRY(tsvm_cast(call, median, x->dtype, &median));
        return tsvm_return_tensor(call, median);
    }
    TSVM_TRY(tsvm_flatten(call, x, 0, -1, &x));
    TSVM_TRY(find_median(call, x, 0, call->op->variant, &index));
    TSVM_TRY(tsvm_squeeze(call, index, 0, &index));
    TSVM_TRY(tsvm_take(call, x, index, &median));
    return tsvm_return_tensor(call, median);
}

/* The smallest of the commonest values, at its last index in the row. */
static tsvm_status *op_mode(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *sorted, *order, *first, *past, *counts, *index;
    int dim;
    TSVM_TRY(reduced_dim(x, tsvm_arg_int(call, 1), &dim));
    if (x->rank == 0) {
        TSVM_TRY(tsvm_order_along(call, x, 0, 1, false, &index));
        return return_picked(call, dim, index, true);
    }
    TSVM_TRY(tsvm_transpose(call, x, dim, -1, &x));
    TSVM_TRY(tsvm_sort_along(call, x, -1, false, &sorted, &order));
    TSVM_TRY(tsvm_search_sorted(call, sorted, sorted, false, &first));
    TSVM_TRY(tsvm_search_sorted(call, sorted, sorted, true, &past));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, past, first, &counts));
    TSVM_TRY(tsvm_order_along(call, counts, -1, 1, true, &index));
    TSVM_TRY(tsvm_gather_along(call, past, -1, index, &index));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_SUB, index, tsvm_of_int(1), &index));
    TSVM_TRY(tsvm_gather_along(call, order, -1, index, &index));
    TSVM_TRY(tsvm_transpose(call, index, dim, -1, &index));
    return return_picked(call, dim, index, tsvm_arg_bool(call, 2));
}

const tsvm_op_def tsvm_sort_ops[] = {
    {"aten::sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)",
     op_sort, 0, VALUES | INDICES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)",
     op_sort, 0, VALUES | INDICES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor", op_sort, 0, INDICES,
     .quantised = TSVM_READS_VALUES},
    {"aten::argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False) -> Tensor",
     op_sort, 0, INDICES},
    {"aten::msort(Tensor self) -> Tensor", op_sort, 0, VALUES},
    {"aten::topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor indices)",
     op_topk, .quantised = TSVM_MOVES_LEVELS},
    {"aten::kthvalue(Tensor self, SymInt k, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)",
     op_kthvalue},
    /* The variant says whether NaN is left out. */
    {"aten::median(Tensor self) -> Tensor", op_median, 0, false},
    {"aten::median.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
     op_median_along, 0, false},
    {"aten::nanmedian(Tensor self) -> Tensor", op_median, 0, true},
    {"aten::nanmedian.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
     op_median_along, 0, true},
    {"aten::mode(Tensor self, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)",
     op_mode},
    {0},
};
