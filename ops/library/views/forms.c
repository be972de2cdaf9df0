/* Turns a view into the result of each form of a view operator. */
#include "ops/library/views/forms.h"

#include "ops/library/elementwise/copy.h"

tsvm_status *tsvm_contiguous_copy(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty(call, x->dtype, x->rank, x->size, out));
    return tsvm_copy_into(call, *out, x);
}

void tsvm_become(tsvm_tensor *tensor, const tsvm_tensor *view) {
    tsvm_storage *old = tensor->storage;
    tsvm_ref_retain(&view->storage->ref);
    tensor->storage = view->storage;
    tensor->offset = view->offset;
    tensor->dtype = view->dtype;
    tensor->rank = view->rank;
    tensor->undefined = view->undefined;
    for (int d = 0; d < view->rank; d++) {
        tensor->size[d] = view->size[d];
        tensor->stride[d] = view->stride[d];
    }
    tsvm_ref_release(&old->ref);
}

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

tsvm_status *tsvm_insert_dim(tsvm_tensor *view, int dim, int64_t size, int64_t stride) {
    if (view->rank == TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "a tensor may have at most %d dimensions", TSVM_MAX_RANK);
    for (int d = view->rank++; d > dim; d--) {
        view->size[d] = view->size[d - 1];
        view->stride[d] = view->stride[d - 1];
    }
    view->size[dim] = size;
    view->stride[dim] = stride;
    return NULL;
}

tsvm_status *tsvm_existing_dim(const tsvm_tensor *x, int64_t dim, int *out) {
    if (x->rank == 0)
        return tsvm_error(TSVM_ERR_INDEX,
                          "expected a tensor with dimension %" PRId64 ", but it has no dimensions",
                          dim);
    return tsvm_wrap_dim(dim, x->rank, out);
}

tsvm_status *tsvm_arg_shape(const tsvm_op_call *call, int at, tsvm_ints *out) {
    if (call->args[at].kind != TSVM_TENSOR)
        return tsvm_arg_ints(call, at, out);
    const tsvm_tensor *like = tsvm_arg_tensor(call, at);
    out->count = like->rank;
    memcpy(out->at, like->size, sizeof like->size);
    return NULL;
}

tsvm_status *tsvm_read_on_host(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_tensor *copy;
    TSVM_TRY(tsvm_to_device(call, x, (tsvm_device){0}, &copy));
    tsvm_device device = call->device;
    call->device = (tsvm_device){0};
    tsvm_status *status = tsvm_contiguous(call, copy, out);
    call->device = device;
    return status;
}
