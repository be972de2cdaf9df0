/* The public API: DLPack. */
#include "vm/api/dlpack.h"

#include <stdio.h>

#include "vm/api/devices.h"
#include "vm/api/handles.h"

static const uint8_t type_codes[TSVM_DTYPE_LIMIT] = {
#define DTYPE(constant, name, bytes, category, digits, type, code) [constant] = TSVM_DL_##code,
#include "vm/value/dtypes.def"
#undef DTYPE
};

/* It holds the storage and its own layout, since a model may reshape the tensor afterwards. */
typedef struct {
    tsvm_dl_tensor tensor;
    tsvm_value *shared;
    int64_t sizes[TSVM_MAX_RANK], strides[TSVM_MAX_RANK];
} loan;

static void end_loan(struct DLManagedTensorVersioned *self) {
    tsvm_storage *storage = ((loan *)self)->tensor.owner;
    atomic_fetch_sub(&storage->borrowers, 1);
    tsvm_ref_release(&storage->ref);
    tsvm_value_free(((loan *)self)->shared);
    tsvm_free(self);
}

tsvm_status *tsvm_value_to_dlpack(const tsvm_value *value, struct DLManagedTensorVersioned **out) {
    loan *lent;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_kind(value, TSVM_TENSOR, out));
    if (value->tensor->kind == TSVM_QUANTISED)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "DLPack has no form for a quantised tensor");
    if (value->tensor->kind == TSVM_SPARSE)
        return tsvm_error(TSVM_ERR_TYPE, "DLPack has no sparse tensors");
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *lent, &lent));
    /* A custom operator's argument may be a weight, which is copied here. */
    tsvm_status *status = tsvm_value_share(value, &lent->shared);
    if (status) {
        tsvm_free(lent);
        return status;
    }
    const tsvm_tensor *tensor = lent->shared->tensor;
    tsvm_device device = tsvm_device_of(tensor);
    for (int d = 0; d < tensor->rank; d++) {
        lent->sizes[d] = tensor->size[d];
        lent->strides[d] = tensor->stride[d];
    }
    tsvm_ref_retain(&tensor->storage->ref);
    atomic_fetch_add(&tensor->storage->borrowers, 1);
    lent->tensor = (tsvm_dl_tensor){
        .major_version = 1,
        .owner = tensor->storage,
        .deleter = end_loan,
        .data = tsvm_value_data(lent->shared),
        .device_kind = device.kind == TSVM_CPU ? TSVM_DL_CPU : TSVM_DL_CUDA,
        .device_index = device.kind == TSVM_CPU ? 0 : device.index,
        .rank = tensor->rank,
        .type_code = type_codes[tensor->dtype],
        .bits = (uint8_t)(8 * tsvm_dtype_size(tensor->dtype)),
        .lanes = 1,
        .sizes = lent->sizes,
        .strides = lent->strides,
    };
    *out = (struct DLManagedTensorVersioned *)lent;
    return NULL;
}

static void give_back(void *borrowed) {
    const tsvm_dl_tensor *tensor = borrowed;
    if (tensor->deleter)
        tensor->deleter(borrowed);
}

static tsvm_status *find_dtype(const tsvm_dl_tensor *tensor, tsvm_dtype *out) {
    for (*out = 0; *out < TSVM_DTYPE_LIMIT; ++*out)
        if (tsvm_dtype_name(*out) && tensor->lanes == 1 && tensor->type_code == type_codes[*out] &&
            tensor->bits == 8 * tsvm_element_size(*out))
            return NULL;
    return tsvm_error(TSVM_ERR_UNSUPPORTED,
                      "no dtype has DLPack's code %d with %d bits and %d lanes", tensor->type_code,
                      tensor->bits, tensor->lanes);
}

static tsvm_status *wrap(tsvm_context *context, tsvm_dl_tensor *tensor, tsvm_release_fn *release,
                         tsvm_value **out) {
    tsvm_dtype dtype;
    TSVM_TRY(find_dtype(tensor, &dtype));
    void *data = (void *)((uintptr_t)tensor->data + tensor->byte_offset);
    size_t rank = (size_t)tensor->rank;
    if (tensor->device_kind == TSVM_DL_CPU || tensor->device_kind == TSVM_DL_PINNED)
        return tsvm_value_wrap_tensor(dtype, tensor->sizes, tensor->strides, rank, data, release,
                                      tensor, out);
    if (tensor->device_kind != TSVM_DL_CUDA && tensor->device_kind != TSVM_DL_MANAGED)
        return tsvm_error(
            TSVM_ERR_DEVICE,
            "expected a tensor on the CPU or on CUDA, but got DLPack's device type %d",
            tensor->device_kind);
    char device[24];
    snprintf(device, sizeof device, "cuda:%d", tensor->device_index);
    /* The producer has ordered its work before the context's stream, or the default one. Other
     * contexts, and copies, follow only the latter. */
    TSVM_TRY(tsvm_context_wait_for_stream(context, device));
    return tsvm_context_wrap_tensor(context, device, dtype, tensor->sizes, tensor->strides, rank,
                                    data, release, tensor, out);
}

tsvm_status *tsvm_value_from_dlpack(tsvm_context *context, struct DLManagedTensorVersioned *tensor,
                                    tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(tensor, "tensor"));
    tsvm_dl_tensor *given = (tsvm_dl_tensor *)tensor;
    if (given->major_version != 1)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "expected DLPack version 1, but got %u",
                          given->major_version);
    if (!(given->flags & TSVM_DL_READ_ONLY))
        return wrap(context, given, give_back, out);
    tsvm_value *view;
    TSVM_TRY(wrap(context, given, NULL, &view));
    tsvm_status *status = tsvm_value_clone(view, out);
    tsvm_value_free(view);
    if (!status)
        give_back(given);
    return status;
}
