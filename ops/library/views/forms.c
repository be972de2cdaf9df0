/* Turns a view into the result of each form of a view operator. */
#include "ops/library/views/forms.h"

#include "ops/tensor/copy.h"

tsvm_status *tsvm_return_view(tsvm_op_call *call, const tsvm_tensor *view) {
    if (call->op->variant == TSVM_FORM_VIEW)
        return tsvm_return_tensor(call, view);
    tsvm_tensor *result = tsvm_arg_tensor(call, 0);
    if (call->op->variant == TSVM_FORM_COPY)
        TSVM_TRY(tsvm_contiguous_copy(call, view, &result));
    else
        tsvm_become(result, view);
    return tsvm_return_tensor(call, result);
}

tsvm_status *tsvm_arg_shape(const tsvm_op_call *call, int at, tsvm_ints *out) {
    if (call->args[at].kind != TSVM_TENSOR)
        return tsvm_arg_ints(call, at, out);
    const tsvm_tensor *like = tsvm_arg_tensor(call, at);
    out->count = like->rank;
    memcpy(out->at, like->size, sizeof like->size);
    return NULL;
}
