/* Handlers that this family's tables share. */
#include "ops/library/elementwise/handlers.h"

tsvm_status *tsvm_op_formula(tsvm_op_call *call) {
    return tsvm_return_formula(call, call->op->variant, call->args);
}

tsvm_status *tsvm_return_in_self(tsvm_op_call *call, const tsvm_tensor *result) {
    const tsvm_tensor *self = tsvm_arg_tensor(call, 0);
    if (result != self) {
        if (!tsvm_can_cast(result->dtype, self->dtype))
            return tsvm_error(TSVM_ERR_TYPE, "a %s result can't be written to a %s tensor",
                              tsvm_dtype_name(result->dtype), tsvm_dtype_name(self->dtype));
        TSVM_TRY(tsvm_expect_sizes(result, "the result", self->rank, self->size));
        TSVM_TRY(tsvm_expect_no_self_overlap(self));
        TSVM_TRY(tsvm_copy_into(call, self, result));
    }
    return tsvm_return_tensor(call, self);
}

tsvm_status *tsvm_op_formula_in_place(tsvm_op_call *call) {
    tsvm_tensor *result;
    call->destination = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_apply_formula(call, call->op->variant, call->args, TSVM_NO_DTYPE, true, &result));
    return tsvm_return_in_self(call, result);
}
