/* Makes and converts the operands of indexing composites. */
#include "ops/library/indexing/operands.h"

#include "ops/library/elementwise/elementwise.h"

tsvm_status *tsvm_one_number(tsvm_op_call *call, tsvm_dtype dtype, tsvm_value number,
                             tsvm_tensor **out) {
    return tsvm_full(call, dtype, 0, (int64_t[]){1}, number, out);
}

tsvm_status *tsvm_arg_as_tensor(tsvm_op_call *call, int at, const tsvm_tensor *other,
                                tsvm_tensor **out) {
    tsvm_value value = call->args[at];
    if (value.kind == TSVM_TENSOR) {
        *out = value.tensor;
        return NULL;
    }
    tsvm_dtype dtype = tsvm_result_dtype((tsvm_value[]){tsvm_of_tensor(other), value}, 2);
    return tsvm_one_number(call, tsvm_dtype_is_integer(dtype) ? TSVM_INT64 : dtype, value, out);
}

tsvm_status *tsvm_laid_out_like(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *like,
                                tsvm_tensor **out) {
    if (!memcmp(x->stride, like->stride, x->rank * sizeof *x->stride)) {
        *out = (tsvm_tensor *)x;
        return NULL;
    }
    TSVM_TRY(tsvm_empty_like(call, like, x->dtype, out));
    return tsvm_copy_into(call, *out, x);
}

tsvm_status *tsvm_where(tsvm_op_call *call, const tsvm_tensor *condition, tsvm_value yes,
                        tsvm_value no, tsvm_tensor **out) {
    tsvm_value operands[] = {tsvm_of_tensor(condition), yes, no};
    return tsvm_elementwise(call, TSVM_MAP_WHERE, operands, 3, out);
}

tsvm_status *tsvm_comparable(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    if (tsvm_dtype_is_complex(x->dtype))
        return tsvm_error(TSVM_ERR_TYPE, "expected numbers that have an order, but got %s",
                          tsvm_show_tensor(x).text);
    return tsvm_contiguous_as(call, x, tsvm_compute_dtype(x->dtype), out);
}
