/* Temporaries, and the checks that most handlers share. */
#include "vm/operator/tensors.h"

static tsvm_status *hold(tsvm_op_call *call, tsvm_tensor *tensor, tsvm_tensor **out) {
    TSVM_TRY(tsvm_exec_hold(call->exec, &tensor->ref));
    *out = tensor;
    return NULL;
}

static tsvm_status *empty_on(tsvm_op_call *call, tsvm_device device, tsvm_dtype dtype, int64_t rank,
                             const int64_t *size, const int64_t *stride, tsvm_tensor **out) {
    size_t bytes;
    tsvm_storage *storage;
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_layout_bytes(dtype, rank, size, stride, &bytes));
    TSVM_TRY(tsvm_exec_allocate(call->exec, device, bytes, &storage));
    TSVM_TRY(tsvm_tensor_adopt(storage, dtype, (int)rank, size, stride, &tensor));
    return hold(call, tensor, out);
}

tsvm_status *tsvm_empty_strided(tsvm_op_call *call, tsvm_dtype dtype, int64_t rank,
                                const int64_t *size, const int64_t *stride, tsvm_tensor **out) {
    return empty_on(call, call->device, dtype, rank, size, stride, out);
}

tsvm_status *tsvm_empty_in_format(tsvm_op_call *call, tsvm_dtype dtype, int64_t rank,
                                  const int64_t *size, bool channels_last, tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty(call, dtype, rank, size, out));
    if (channels_last && rank >= 3)
        tsvm_channels_last_strides((int)rank, (*out)->size, (*out)->stride);
    return NULL;
}

tsvm_status *tsvm_empty_like(tsvm_op_call *call, const tsvm_tensor *like, tsvm_dtype dtype,
                             tsvm_tensor **out) {
    if (tsvm_is_dense(like))
        return tsvm_empty_strided(call, dtype, like->rank, like->size, like->stride, out);
    int order[TSVM_MAX_RANK];
    int64_t stride[TSVM_MAX_RANK], step = 1;
    tsvm_order_by_stride(like, order);
    for (int i = 0; i < like->rank; i++) {
        stride[order[i]] = step;
        step *= like->size[order[i]];
    }
    return tsvm_empty_strided(call, dtype, like->rank, like->size, stride, out);
}

tsvm_status *tsvm_alias(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out) {
    tsvm_tensor *alias;
    TSVM_TRY(tsvm_tensor_alias(tensor, &alias));
    return hold(call, alias, out);
}

tsvm_status *tsvm_as_strided(tsvm_op_call *call, const tsvm_tensor *tensor, int64_t rank,
                             const int64_t *size, const int64_t *stride, int64_t offset,
                             tsvm_tensor **out) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_tensor_over(tensor->storage, tensor->dtype, rank, size, stride, offset, &view));
    if (tensor->variable)
        view->variable = tsvm_variable_share(tensor->variable);
    return hold(call, view, out);
}

bool tsvm_is_dying(const tsvm_tensor *tensor) {
    const tsvm_storage *storage = tensor->storage;
    return tsvm_ref_is_unique(&tensor->ref) && tsvm_ref_is_unique(&storage->ref) &&
           !storage->copy_on_write && !storage->owned_by_host && !tensor->undefined &&
           !tensor->extra && !tensor->variable && !storage->variable;
}

tsvm_status *tsvm_to_device(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_device device,
                            tsvm_tensor **out) {
    if (tsvm_same_device(tsvm_device_of(tensor), device)) {
        *out = (tsvm_tensor *)tensor;
        return NULL;
    }
    size_t bytes = tsvm_bytes_spanned(tensor),
           from = (size_t)tensor->offset * tsvm_element_size(tensor->dtype);
    tsvm_storage *storage;
    tsvm_tensor *moved;
    TSVM_TRY(tsvm_exec_allocate(call->exec, device, bytes, &storage));
    TSVM_TRY(tsvm_tensor_derive(tensor, storage, 0, &moved));
    TSVM_TRY(hold(call, moved, &moved));
    const tsvm_backend *backend = call->exec->settings->backend;
    if (bytes > 0)
        TSVM_TRY(backend->transfer(call->exec, storage, 0, tensor->storage, from, bytes));
    moved->requires_grad = false;
    *out = moved;
    return call->exec->recording ? call->exec->settings->autograd->note_move(call, tensor, moved)
                                 : NULL;
}

tsvm_status *tsvm_item(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_value *out) {
    if (tsvm_numel(tensor) != 1)
        return tsvm_error(TSVM_ERR_SHAPE, "expected a tensor with one element, got %s",
                          tsvm_show_tensor(tensor).text);
    tsvm_tensor *on_host;
    TSVM_TRY(tsvm_to_device(call, tensor, (tsvm_device){0}, &on_host));
    return tsvm_element_load(on_host->dtype, tsvm_address(on_host), out);
}

tsvm_status *tsvm_wrap_dim(int64_t dim, int rank, int *out) {
    int count = rank > 0 ? rank : 1;
    if (dim < -count || dim >= count)
        return tsvm_error(TSVM_ERR_INDEX,
                          "dimension %" PRId64 " is out of range: expected one in [%d, %d]", dim,
                          -count, count - 1);
    *out = (int)(dim < 0 ? dim + count : dim);
    return NULL;
}

tsvm_status *tsvm_dim_mask(const tsvm_ints *dims, int rank, uint32_t *out) {
    *out = 0;
    for (int i = 0, dim; i < dims->count; i++) {
        TSVM_TRY(tsvm_wrap_dim(dims->at[i], rank, &dim));
        if (*out >> dim & 1)
            return tsvm_error(TSVM_ERR_VALUE, "dimension %d appears more than once in %s", dim,
                              tsvm_show_ints(dims->at, (size_t)dims->count).text);
        *out |= 1U << dim;
    }
    return NULL;
}

tsvm_status *tsvm_broadcast_with(tsvm_ints *shape, const tsvm_tensor *tensor) {
    int rank = shape->count > tensor->rank ? shape->count : tensor->rank;
    int64_t wider[TSVM_MAX_RANK];
    for (int back = 1; back <= rank; back++) {
        int64_t a = back <= shape->count ? shape->at[shape->count - back] : 1;
        int64_t b = back <= tensor->rank ? tensor->size[tensor->rank - back] : 1;
        if (a != b && a != 1 && b != 1)
            return tsvm_error(TSVM_ERR_SHAPE,
                              "the sizes %s and %s don't broadcast: %" PRId64 " and %" PRId64
                              " differ at dimension %d",
                              tsvm_show_ints(shape->at, (size_t)shape->count).text,
                              tsvm_show_sizes(tensor).text, a, b, rank - back);
        wider[rank - back] = a == 1 ? b : a;
    }
    shape->count = rank;
    for (int d = 0; d < rank; d++)
        shape->at[d] = wider[d];
    return NULL;
}

tsvm_status *tsvm_expect_rank(const tsvm_tensor *tensor, const char *what, int least, int most) {
    if (tensor->rank >= least && tensor->rank <= most)
        return NULL;
    tsvm_shown sizes = tsvm_show_sizes(tensor);
    if (least == most || most >= TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_SHAPE, "expected %s to have %s%d dimension%s, got sizes %s",
                          what, least == most ? "" : "at least ", least, least == 1 ? "" : "s",
                          sizes.text);
    return tsvm_error(TSVM_ERR_SHAPE, "expected %s to have %d %s %d dimensions, got sizes %s", what,
                      least, most == least + 1 ? "or" : "to", most, sizes.text);
}

tsvm_status *tsvm_expect_dtype(const tsvm_tensor *tensor, const char *what, tsvm_dtype dtype) {
    if (tensor->dtype == dtype)
        return NULL;
    return tsvm_error(TSVM_ERR_TYPE, "expected %s to be %s, got %s", what, tsvm_dtype_name(dtype),
                      tsvm_dtype_name(tensor->dtype));
}

tsvm_status *tsvm_expect_floating(const tsvm_tensor *tensor, const char *what) {
    if (tsvm_dtype_is_floating(tensor->dtype))
        return NULL;
    return tsvm_error(TSVM_ERR_TYPE, "expected %s to have a floating dtype, got %s", what,
                      tsvm_dtype_name(tensor->dtype));
}

tsvm_status *tsvm_expect_sizes(const tsvm_tensor *tensor, const char *what, int rank,
                               const int64_t *size) {
    bool same = tensor->rank == rank;
    for (int d = 0; same && d < rank; d++)
        same = tensor->size[d] == size[d];
    if (same)
        return NULL;
    return tsvm_error(TSVM_ERR_SHAPE, "expected %s to have sizes %s, got %s", what,
                      tsvm_show_ints(size, (size_t)rank).text, tsvm_show_sizes(tensor).text);
}

tsvm_status *tsvm_expect_no_partial_overlap(const tsvm_tensor *target, const tsvm_tensor *source) {
    if (target->storage != source->storage || target == source ||
        !tsvm_may_overlap(target, source) || !tsvm_is_dense(target) || !tsvm_is_dense(source))
        return NULL;
    bool same = tsvm_address(target) == tsvm_address(source) && tsvm_same_sizes(target, source);
    for (int d = 0; same && d < target->rank; d++)
        same = target->size[d] == 1 || target->stride[d] == source->stride[d];
    if (same)
        return NULL;
    return tsvm_error(
        TSVM_ERR_VALUE,
        "some elements of the written tensor and of an input lie at the same memory location; clone the input first");
}

tsvm_status *tsvm_expect_no_self_overlap(const tsvm_tensor *tensor) {
    for (int d = 0; d < tensor->rank; d++)
        if (tensor->stride[d] == 0 && tensor->size[d] > 1 && tsvm_numel(tensor) > 0)
            return tsvm_error(TSVM_ERR_VALUE,
                              "more than one element of the written tensor lies at a single memory "
                              "location; clone it first");
    return NULL;
}
