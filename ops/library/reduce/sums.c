/* Sums, means and products, counts and tests of whole tensors. */
#include "ops/tensor/map.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

typedef struct {
    tsvm_tensor *x;
    uint32_t dims;
    bool keep;
    tsvm_dtype dtype;
} sum_args;

/* Reads (self, dtype) or (self, dim, keepdim, dtype). */
static tsvm_status *read_args(const tsvm_op_call *call, bool widen, sum_args *args) {
    *args = (sum_args){tsvm_arg_tensor(call, 0), TSVM_ALL_DIMS};
    if (call->arg_count > 2) {
        TSVM_TRY(tsvm_arg_dims(call, 1, args->x, &args->dims));
        args->keep = tsvm_arg_bool(call, 2);
    }
    tsvm_dtype dtype = widen ? tsvm_sum_dtype(args->x->dtype) : args->x->dtype;
    TSVM_TRY(tsvm_arg_dtype(call, (int)call->arg_count - 1, dtype, &args->dtype));
    if (!widen && tsvm_dtype_category(args->dtype) <= 1)
        return tsvm_error(TSVM_ERR_TYPE,
                          "a mean needs a floating-point or complex dtype, but got %s",
                          tsvm_dtype_name(args->dtype));
    return NULL;
}

static tsvm_status *return_accumulated(tsvm_op_call *call, tsvm_reduction kind, sum_args args,
                                       double divisor) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_accumulate(call, kind, args.x, args.dims, args.keep, args.dtype, divisor, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_accumulate(tsvm_op_call *call) {
    sum_args args;
    TSVM_TRY(read_args(call, true, &args));
    return return_accumulated(call, call->op->variant, args, 1);
}

static tsvm_status *op_mean(tsvm_op_call *call) {
    sum_args args;
    TSVM_TRY(read_args(call, false, &args));
    return return_accumulated(call, TSVM_REDUCE_SUM, args,
                              (double)tsvm_reduced_count(args.x, args.dims));
}

/* The variant says whether it is a mean. */
static tsvm_status *op_sum_skipping_nans(tsvm_op_call *call) {
    sum_args args;
    tsvm_tensor *present, *count, *out;
    TSVM_TRY(read_args(call, !call->op->variant, &args));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_EQ, args.x, args.x, &present));
    tsvm_value operands[] = {tsvm_of_tensor(present), call->args[0], tsvm_of_bool(false)};
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_WHERE, operands, 3, &out));
    TSVM_TRY(
        tsvm_accumulate(call, TSVM_REDUCE_SUM, out, args.dims, args.keep, args.dtype, 1, &out));
    if (call->op->variant) {
        TSVM_TRY(tsvm_sum(call, present, args.dims, args.keep, &count));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, out, count, &out));
    }
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_logsumexp(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *out;
    uint32_t dims;
    TSVM_TRY(tsvm_arg_dims(call, 1, x, &dims));
    TSVM_TRY(tsvm_logsumexp(call, x, dims, tsvm_arg_bool(call, 2), &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_trace(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(x, "the input", 2, 2));
    TSVM_TRY(tsvm_diagonal(call, x, 0, 0, 1, &x));
    TSVM_TRY(tsvm_sum(call, x, TSVM_ALL_DIMS, false, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_sum_to_size(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_ints size;
    TSVM_TRY(tsvm_arg_ints(call, 1, &size));
    int extra = x->rank - size.count;
    bool fits = extra >= 0;
    uint32_t dims = 0;
    for (int d = 0; fits && d < x->rank; d++) {
        fits = d < extra || size.at[d - extra] == 1 || size.at[d - extra] == x->size[d];
        dims |= (uint32_t)(d < extra || size.at[d - extra] != x->size[d]) << d;
    }
    if (!fits)
        return tsvm_error(TSVM_ERR_SHAPE, "the sizes %s don't expand to the input's %s",
                          tsvm_show_ints(size.at, size.count).text, tsvm_show_sizes(x).text);
    if (dims != 0 || size.count == 0) {
        TSVM_TRY(tsvm_sum(call, x, dims, true, &x));
        TSVM_TRY(tsvm_reshape(call, x, size.count, size.at, &x));
    }
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_count_nonzero(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    uint32_t dims;
    TSVM_TRY(tsvm_arg_dims(call, 1, x, &dims));
    TSVM_TRY(tsvm_cast(call, x, TSVM_BOOL8, &x));
    TSVM_TRY(tsvm_sum(call, x, dims, false, &x));
    return tsvm_return_tensor(call, x);
}

enum { ANY, ALL };

static tsvm_status *op_any_or_all(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    uint32_t dims = TSVM_ALL_DIMS;
    bool has_dims = call->arg_count > 1;
    if (has_dims && call->args[1].kind == TSVM_LIST && call->args[1].list->count == 0)
        dims = 0; /* unlike in the other reductions */
    else if (has_dims)
        TSVM_TRY(tsvm_arg_dims(call, 1, x, &dims));
    TSVM_TRY((call->op->variant == ALL ? tsvm_all : tsvm_any)(
        call, x, dims, has_dims && tsvm_arg_bool(call, 2), &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *return_whether_all(tsvm_op_call *call, tsvm_tensor *tests) {
    TSVM_TRY(tsvm_all(call, tests, TSVM_ALL_DIMS, false, &tests));
    return tsvm_item(call, tests, tsvm_next_result(call));
}

static tsvm_status *op_equal(tsvm_op_call *call) {
    tsvm_tensor *a = tsvm_arg_tensor(call, 0), *b = tsvm_arg_tensor(call, 1), *same;
    if (!tsvm_same_sizes(a, b))
        return tsvm_return_bool(call, false);
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_EQ, a, b, &same));
    return return_whether_all(call, same);
}

static tsvm_status *op_allclose(tsvm_op_call *call) {
    tsvm_tensor *close;
    TSVM_TRY(tsvm_isclose(call, call->args, &close));
    return return_whether_all(call, close);
}

const tsvm_op_def tsvm_sum_ops[] = {
    {"aten::sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
     op_accumulate, 0, TSVM_REDUCE_SUM, .autocast = TSVM_AUTOCAST_FLOAT32,
     .gives = TSVM_GIVES_PROMOTED, .sparse = TSVM_SPARSE_SUMS},
    {"aten::sum(Tensor self, *, ScalarType? dtype=None) -> Tensor", op_accumulate, 0,
     TSVM_REDUCE_SUM, .autocast = TSVM_AUTOCAST_FLOAT32, .gives = TSVM_GIVES_PROMOTED,
     .sparse = TSVM_SPARSE_SUMS},
    {"aten::prod(Tensor self, *, ScalarType? dtype=None) -> Tensor", op_accumulate, 0,
     TSVM_REDUCE_PRODUCT, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
     op_accumulate, 0, TSVM_REDUCE_PRODUCT, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::mean(Tensor self, *, ScalarType? dtype=None) -> Tensor", op_mean,
     .gives = TSVM_GIVES_PROMOTED, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
     op_mean, .layout = TSVM_LAYOUT_FOLLOWS, .gives = TSVM_GIVES_PROMOTED, .role = TSVM_IS_MEAN,
     .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
     op_sum_skipping_nans},
    {"aten::nanmean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
     op_sum_skipping_nans, 0, true},
    {"aten::logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor", op_logsumexp,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::special_logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor",
     op_logsumexp},
    {"aten::trace(Tensor self) -> Tensor", op_trace},
    {"aten::sum_to_size(Tensor self, SymInt[] size) -> Tensor", op_sum_to_size,
     TSVM_OP_MAY_ALIAS_SELF},
    {"aten::count_nonzero(Tensor self, int? dim=None) -> Tensor", op_count_nonzero},
    {"aten::count_nonzero.dim_IntList(Tensor self, int[] dim) -> Tensor", op_count_nonzero},
    {"aten::any(Tensor self) -> Tensor", op_any_or_all, 0, ANY},
    {"aten::any.dim(Tensor self, int dim, bool keepdim=False) -> Tensor", op_any_or_all, 0, ANY,
     .role = TSVM_IS_ANY},
    {"aten::any.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor", op_any_or_all, 0,
     ANY},
    {"aten::_is_any_true(Tensor self) -> Tensor", op_any_or_all, 0, ANY},
    {"aten::all(Tensor self) -> Tensor", op_any_or_all, 0, ALL},
    {"aten::all.dim(Tensor self, int dim, bool keepdim=False) -> Tensor", op_any_or_all, 0, ALL},
    {"aten::all.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor", op_any_or_all, 0,
     ALL},
    {"aten::_is_all_true(Tensor self) -> Tensor", op_any_or_all, 0, ALL},
    {"aten::equal(Tensor self, Tensor other) -> bool", op_equal, TSVM_OP_SYNCHRONISES,
     .autocast = TSVM_AUTOCAST_FLOAT32, .quantised = TSVM_READS_VALUES},
    {"aten::allclose(Tensor self, Tensor other, float rtol=1.0000000000000001e-05, float atol=1e-08, bool equal_nan=False) -> bool",
     op_allclose, TSVM_OP_SYNCHRONISES},
    {0},
};
