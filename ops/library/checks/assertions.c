/* The assertions on sizes and metadata that torch.export leaves in a graph. */
#include "vm/operator/tensors.h"

/* The stride of a dimension that is never stepped along means nothing. */
static tsvm_status *expect_ints(const tsvm_op_call *call, int at, bool are_strides) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    const int64_t *actual = are_strides ? x->stride : x->size;
    tsvm_ints wanted;
    TSVM_TRY(tsvm_arg_ints(call, at, &wanted));
    bool agree = wanted.count == x->rank;
    for (int d = 0; agree && d < x->rank; d++)
        agree = wanted.at[d] == actual[d] || (are_strides && x->size[d] <= 1);
    if (agree || tsvm_arg_is_none(call, at))
        return NULL;
    return tsvm_error(TSVM_ERR_SHAPE, "expected the %s %s, but got %s",
                      are_strides ? "strides" : "sizes",
                      tsvm_show_ints(wanted.at, (size_t)wanted.count).text,
                      tsvm_show_ints(actual, (size_t)x->rank).text);
}

/* The device is the host's choice, and not the model's. */
static tsvm_status *op_assert_metadata(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_dtype dtype;
    TSVM_TRY(expect_ints(call, 1, false));
    TSVM_TRY(expect_ints(call, 2, true));
    TSVM_TRY(tsvm_arg_dtype(call, 3, x->dtype, &dtype));
    return tsvm_expect_dtype(x, "the tensor", dtype);
}

/* The variant says whether the number may be negative, which a size may not. */
static tsvm_status *op_constrain_range(tsvm_op_call *call) {
    tsvm_value number = call->args[0];
    if (number.kind != TSVM_INT)
        return tsvm_error(TSVM_ERR_TYPE, "expected an int, but got %s",
                          tsvm_kind_name(number.kind));
    int64_t least = tsvm_arg_int_or(call, 1, call->op->variant ? INT64_MIN : 0);
    int64_t most = tsvm_arg_int_or(call, 2, INT64_MAX);
    if (number.i >= least && number.i <= most)
        return NULL;
    return tsvm_error(TSVM_ERR_VALUE, "expected %s %" PRId64 ", but got %" PRId64,
                      number.i < least ? "at least" : "at most", number.i < least ? least : most,
                      number.i);
}

const tsvm_op_def tsvm_assertion_ops[] = {
    {"aten::_assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, ScalarType? dtype=None, *, Device? device=None, Layout? layout=None) -> ()",
     op_assert_metadata, TSVM_OP_EFFECT | TSVM_OP_ANY_DEVICE},
    {"aten::sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()",
     op_constrain_range, TSVM_OP_EFFECT, true},
    {"aten::sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()",
     op_constrain_range, TSVM_OP_EFFECT, false},
    {0},
};
