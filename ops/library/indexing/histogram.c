/* Operators that count elements into bins. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

/* The smallest or largest element of a real tensor. */
static tsvm_status *read_extreme(tsvm_op_call *call, const tsvm_tensor *x, bool largest,
                                 tsvm_value *out) {
    tsvm_tensor *extreme;
    TSVM_TRY((largest ? tsvm_amax : tsvm_amin)(call, x, TSVM_ALL_DIMS, false, &extreme));
    return tsvm_item(call, extreme, out);
}

static tsvm_status *op_bincount(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *weights = tsvm_arg_optional_tensor(call, 1), *bins;
    int64_t count = tsvm_arg_int(call, 2);
    if (x->rank != 1 || !tsvm_dtype_is_integer(x->dtype))
        return tsvm_error(TSVM_ERR_TYPE, "expected a vector of integers, but got %s",
                          tsvm_show_tensor(x).text);
    if (count < 0)
        return tsvm_error(TSVM_ERR_VALUE, "expected minlength to be at least 0, but got %" PRId64,
                          count);
    tsvm_dtype dtype = TSVM_INT64;
    if (x->size[0] > 0) {
        tsvm_value largest;
        TSVM_TRY(read_extreme(call, x, true, &largest));
        count = tsvm_max(count, largest.i + 1);
        if (weights) {
            TSVM_TRY(tsvm_expect_sizes(weights, "weights", 1, x->size));
            dtype = weights->dtype == TSVM_FLOAT32 ? TSVM_FLOAT32 : TSVM_FLOAT64;
        }
    }
    TSVM_TRY(tsvm_zeros(call, dtype, 1, &count, &bins));
    TSVM_TRY(tsvm_cast(call, x, TSVM_INT64, &x));
    TSVM_TRY(tsvm_tally(call, bins, x, x->size[0] ? weights : NULL));
    return tsvm_return_tensor(call, bins);
}

typedef struct {
    double low, high;
} span;

static tsvm_status *span_of(tsvm_op_call *call, const tsvm_tensor *x, span *out) {
    tsvm_value low, high;
    TSVM_TRY(read_extreme(call, x, false, &low));
    TSVM_TRY(read_extreme(call, x, true, &high));
    *out = (span){tsvm_number_to_float(low), tsvm_number_to_float(high)};
    return NULL;
}

/* A span of no width is widened by `margin` on each side. */
static tsvm_status *check_bins(int64_t count, span *range, double margin) {
    if (count <= 0 || count == INT64_MAX)
        return tsvm_error(TSVM_ERR_VALUE, "expected at least one bin, but got %" PRId64, count);
    if (!isfinite(range->low) || !isfinite(range->high) || range->low > range->high)
        return tsvm_error(TSVM_ERR_VALUE, "expected a finite rising range, but got %g to %g",
                          range->low, range->high);
    if (range->low == range->high)
        *range = (span){range->low - margin, range->high + margin};
    return NULL;
}

/* Counts the elements of `x` from `low` to `high`, each into its bin of `count`. The last bin also
 * takes those one past it. */
static tsvm_status *count_within(tsvm_op_call *call, const tsvm_tensor *x, tsvm_value low,
                                 tsvm_value high, tsvm_tensor *bin, const tsvm_tensor *weights,
                                 int64_t count, tsvm_tensor **out) {
    tsvm_tensor *above, *inside;
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_GE, x, low, &above));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_LE, x, high, &inside));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_LOGICAL_AND, above, inside, &inside));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MINIMUM, bin, tsvm_of_int(count - 1), &bin));
    TSVM_TRY(tsvm_where(call, inside, tsvm_of_tensor(bin), tsvm_of_int(count), &bin));
    TSVM_TRY(tsvm_zeros(call, TSVM_FLOAT64, 1, (int64_t[]){count + 1}, out));
    TSVM_TRY(tsvm_tally(call, *out, bin, weights));
    TSVM_TRY(tsvm_narrow(call, *out, 0, 0, count, out));
    return tsvm_cast(call, *out, x->dtype, out);
}

static tsvm_status *op_histc(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *bin, *counts;
    int64_t count = tsvm_arg_int(call, 1);
    span range = {tsvm_arg_float(call, 2), tsvm_arg_float(call, 3)};
    TSVM_TRY(tsvm_expect_floating(x, "input"));
    if (range.low == range.high && tsvm_numel(x) > 0)
        TSVM_TRY(span_of(call, x, &range));
    TSVM_TRY(check_bins(count, &range, 1));
    /* The edges and each step are rounded to the dtype, so that the bins are PyTorch's. */
    tsvm_tensor *low, *high, *width;
    TSVM_TRY(tsvm_one_number(call, x->dtype, tsvm_of_float(range.low), &low));
    TSVM_TRY(tsvm_one_number(call, x->dtype, tsvm_of_float(range.high), &high));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, high, low, &width));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, x, low, &bin));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, bin, tsvm_of_int(count), &bin));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, bin, width, &bin));
    TSVM_TRY(tsvm_cast(call, bin, TSVM_INT64, &bin));
    TSVM_TRY(count_within(call, x, tsvm_of_tensor(low), tsvm_of_tensor(high), bin, NULL, count,
                          &counts));
    return tsvm_return_tensor(call, counts);
}

/* For the arguments (self, bins, range). */
static tsvm_status *even_edges(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **edges) {
    int64_t count = tsvm_arg_int(call, 1);
    const tsvm_list *given = tsvm_arg_list(call, 2);
    span range = {0, 1};
    if (given && given->count != 2)
        return tsvm_error(TSVM_ERR_VALUE, "expected a range of 2 numbers, but got %zu",
                          given->count);
    if (given)
        range = (span){given->items[0].f, given->items[1].f};
    else if (tsvm_numel(x) > 0)
        TSVM_TRY(span_of(call, x, &range));
    TSVM_TRY(check_bins(count, &range, 0.5));
    TSVM_TRY(tsvm_arange(call, 0, 1, count + 1, edges));
    TSVM_TRY(tsvm_cast(call, *edges, TSVM_FLOAT64, edges));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_DIV, *edges, tsvm_of_int(count), edges));
    tsvm_value operands[] = {tsvm_of_float(range.low), tsvm_of_float(range.high),
                             tsvm_of_tensor(*edges)};
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_LERP, operands, 3, edges));
    return tsvm_cast(call, *edges, x->dtype, edges);
}

/* The last two arguments are (weight, density). */
static tsvm_status *op_histogram(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *edges, *lower, *upper, *low, *high, *bin, *counts;
    const tsvm_tensor *weights = tsvm_arg_optional_tensor(call, call->arg_count - 2);
    TSVM_TRY(tsvm_expect_floating(x, "input"));
    if (weights)
        TSVM_TRY(tsvm_expect_sizes(weights, "weight", x->rank, x->size));
    TSVM_TRY(call->args[1].kind == TSVM_TENSOR ? tsvm_clone(call, call->args[1].tensor, &edges)
                                               : even_edges(call, x, &edges));
    TSVM_TRY(tsvm_expect_rank(edges, "bins", 1, 1));
    TSVM_TRY(tsvm_expect_dtype(edges, "bins", x->dtype));
    TSVM_TRY(tsvm_slice(call, edges, 0, 0, -1, 1, &lower));
    TSVM_TRY(tsvm_slice(call, edges, 0, 1, INT64_MAX, 1, &upper));
    TSVM_TRY(tsvm_select(call, lower, 0, 0, &low));
    TSVM_TRY(tsvm_select(call, upper, 0, -1, &high));
    TSVM_TRY(tsvm_search_sorted(call, upper, x, true, &bin));
    TSVM_TRY(count_within(call, x, tsvm_of_tensor(low), tsvm_of_tensor(high), bin, weights,
                          upper->size[0], &counts));
    if (tsvm_arg_bool(call, call->arg_count - 1)) {
        tsvm_tensor *total, *widths;
        TSVM_TRY(tsvm_sum(call, counts, TSVM_ALL_DIMS, false, &total));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, upper, lower, &widths));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, counts, total, &counts));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, counts, widths, &counts));
    }
    TSVM_TRY(tsvm_return_tensor(call, counts));
    return tsvm_return_tensor(call, edges);
}

const tsvm_op_def tsvm_histogram_ops[] = {
    {"aten::bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor", op_bincount,
     TSVM_OP_SYNCHRONISES},
    {"aten::histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor", op_histc,
     TSVM_OP_SYNCHRONISES},
    {"aten::histogram.bins_tensor(Tensor self, Tensor bins, *, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor bin_edges)",
     op_histogram, TSVM_OP_SYNCHRONISES},
    {"aten::histogram.bin_ct(Tensor self, int bins=100, *, float[]? range=None, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor bin_edges)",
     op_histogram, TSVM_OP_SYNCHRONISES},
    {0},
};
