/* Binary search in sorted rows. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

/* The third argument is out_int32. */
static tsvm_status *return_search(tsvm_op_call *call, const tsvm_tensor *sorted, int values_at,
                                  bool right) {
    tsvm_tensor *values, *found;
    TSVM_TRY(tsvm_arg_as_tensor(call, values_at, sorted, &values));
    TSVM_TRY(tsvm_search_sorted(call, sorted, values, right, &found));
    TSVM_TRY(tsvm_cast(call, found, tsvm_arg_bool(call, 2) ? TSVM_INT32 : TSVM_INT64, &found));
    return tsvm_return_tensor(call, found);
}

static tsvm_status *op_searchsorted(tsvm_op_call *call) {
    tsvm_tensor *sorted = tsvm_arg_tensor(call, 0), *sorter = tsvm_arg_optional_tensor(call, 5);
    int on_right;
    TSVM_TRY(tsvm_arg_choice(call, 4, (const char *const[]){"left", "right", NULL}, &on_right));
    if (tsvm_arg_bool(call, 3) && !on_right && !tsvm_arg_is_none(call, 4))
        return tsvm_error(TSVM_ERR_VALUE, "side is \"left\", but right is true");
    if (sorter) {
        TSVM_TRY(tsvm_expect_dtype(sorter, "sorter", TSVM_INT64));
        TSVM_TRY(tsvm_expect_sizes(sorter, "sorter", sorted->rank, sorted->size));
        TSVM_TRY(tsvm_gather_along(call, sorted, -1, sorter, &sorted));
    }
    return return_search(call, sorted, 1, on_right || tsvm_arg_bool(call, 3));
}

static tsvm_status *op_bucketize(tsvm_op_call *call) {
    TSVM_TRY(tsvm_expect_rank(tsvm_arg_tensor(call, 1), "boundaries", 1, 1));
    return return_search(call, tsvm_arg_tensor(call, 1), 0, tsvm_arg_bool(call, 3));
}

static tsvm_status *op_isin(tsvm_op_call *call) {
    const tsvm_tensor *given = tsvm_arg_tensor(call, call->args[0].kind != TSVM_TENSOR);
    tsvm_tensor *elements, *tests, *nearest, *found;
    TSVM_TRY(tsvm_arg_as_tensor(call, 0, given, &elements));
    TSVM_TRY(tsvm_arg_as_tensor(call, 1, given, &tests));
    if (elements->dtype == TSVM_BOOL8 || tests->dtype == TSVM_BOOL8)
        return tsvm_error(TSVM_ERR_TYPE, "expected numbers, but got bools");
    if (tsvm_numel(tests) == 0) {
        TSVM_TRY(
            tsvm_full(call, TSVM_BOOL8, elements->rank, elements->size, call->args[3], &found));
        return tsvm_return_tensor(call, found);
    }
    tsvm_dtype dtype = tsvm_promote(elements->dtype, tests->dtype);
    TSVM_TRY(tsvm_contiguous_as(call, elements, dtype, &elements));
    TSVM_TRY(tsvm_flatten(call, tests, 0, -1, &tests));
    TSVM_TRY(tsvm_cast(call, tests, dtype, &tests));
    TSVM_TRY(tsvm_sort_along(call, tests, 0, false, &tests, &nearest));
    /* Searching all but the last test keeps every answer a valid position. */
    TSVM_TRY(tsvm_slice(call, tests, 0, 0, -1, 1, &nearest));
    TSVM_TRY(tsvm_search_sorted(call, nearest, elements, false, &nearest));
    TSVM_TRY(tsvm_take(call, tests, nearest, &nearest));
    TSVM_TRY(tsvm_binary(call, tsvm_arg_bool(call, 3) ? TSVM_MAP_NE : TSVM_MAP_EQ, elements,
                         nearest, &found));
    return tsvm_return_tensor(call, found);
}

const tsvm_op_def tsvm_search_ops[] = {
    {"aten::searchsorted.Tensor(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None) -> Tensor",
     op_searchsorted},
    {"aten::searchsorted.Scalar(Tensor sorted_sequence, Scalar self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None) -> Tensor",
     op_searchsorted},
    {"aten::bucketize.Tensor(Tensor self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor",
     op_bucketize},
    {"aten::bucketize.Scalar(Scalar self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor",
     op_bucketize},
    {"aten::isin.Tensor_Tensor(Tensor elements, Tensor test_elements, *, bool assume_unique=False, bool invert=False) -> Tensor",
     op_isin},
    {"aten::isin.Tensor_Scalar(Tensor elements, Scalar test_element, *, bool assume_unique=False, bool invert=False) -> Tensor",
     op_isin},
    {"aten::isin.Scalar_Tensor(Scalar element, Tensor test_elements, *, bool assume_unique=False, bool invert=False) -> Tensor",
     op_isin},
    {0},
};
