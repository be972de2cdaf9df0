/* The handler of the in-place forms, which have no rows. */
#include "ops/in_place.h"

#include "ops/tensor/copy.h"

tsvm_status *tsvm_op_in_place(tsvm_op_call *call) {
    const tsvm_operator *op = call->op;
    tsvm_tensor *self = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_no_self_overlap(self));
    bool elementwise =
        op->row->gives == TSVM_GIVES_BROADCAST || op->row->gives == TSVM_GIVES_PREDICATE;
    for (uint32_t at = 1; elementwise && at < call->arg_count; at++)
        if (call->args[at].kind == TSVM_TENSOR)
            TSVM_TRY(tsvm_expect_no_partial_overlap(self, call->args[at].tensor));
    /* A second reference keeps the handler from taking `self` for a dying buffer to reshape. */
    tsvm_ref_retain(&self->ref);
    call->op = op->functional;
    call->destination = self;
    tsvm_status *status = op->functional->handler(call);
    call->op = op;
    call->destination = NULL;
    tsvm_ref_release(&self->ref);
    if (status || call->results[0].tensor == self)
        return status;

    tsvm_value result = call->results[--call->result_count];
    status = tsvm_return_in_self(call, result.tensor);
    tsvm_release(result);
    return status;
}
