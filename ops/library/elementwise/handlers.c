/* Handlers that this family's tables share. */
#include "ops/library/elementwise/handlers.h"

tsvm_status *tsvm_op_formula(tsvm_op_call *call) {
    return tsvm_return_formula(call, call->op->variant, call->args);
}

tsvm_status *tsvm_op_formula_in_place(tsvm_op_call *call) {
    tsvm_tensor *result;
    call->destination = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_apply_formula(call, call->op->variant, call->args, TSVM_NO_DTYPE, true, &result));
    return tsvm_return_in_self(call, result);
}
