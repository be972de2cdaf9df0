/* The public API: tensors. */
#include "vm/value/tensor.h"

#include <math.h>

#include "vm/api/handles.h"
#include "vm/value/quantised.h"
#include "vm/value/sparse.h"

tsvm_status *tsvm_check_host_layout(tsvm_dtype dtype, const int64_t *sizes, size_t rank) {
    if (!tsvm_dtype_name(dtype))
        return tsvm_error(TSVM_ERR_ARGUMENT, "%d is not a tsvm_dtype", dtype);
    if (tsvm_dtype_is_quantised(dtype))
        return tsvm_error(TSVM_ERR_ARGUMENT, "a %s tensor needs its scales and zero points",
                          tsvm_dtype_name(dtype));
    TSVM_TRY(rank ? tsvm_check_given(sizes, "sizes") : NULL);
    int64_t count;
    return tsvm_check_sizes((int64_t)rank, sizes, &count);
}

tsvm_status *tsvm_value_new_tensor(tsvm_dtype dtype, const int64_t *sizes, size_t rank,
                                   const void *data, tsvm_value **out) {
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_host_layout(dtype, sizes, rank));
    TSVM_TRY(tsvm_tensor_new(dtype, (int64_t)rank, sizes, NULL, &tensor));
    tensor->storage->owned_by_host = true;
    if (data)
        memcpy(tensor->storage->data, data, tensor->storage->bytes);
    else
        memset(tensor->storage->data, 0, tensor->storage->bytes);
    return tsvm_handle_new(tsvm_of_tensor(tensor), out);
}

tsvm_status *tsvm_value_wrap_tensor(tsvm_dtype dtype, const int64_t *sizes, const int64_t *strides,
                                    size_t rank, void *data, tsvm_release_fn *release, void *user,
                                    tsvm_value **out) {
    size_t bytes;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_host_layout(dtype, sizes, rank));
    TSVM_TRY(tsvm_layout_bytes(dtype, (int64_t)rank, sizes, strides, &bytes));
    TSVM_TRY(bytes ? tsvm_check_given(data, "data") : NULL);
    size_t alignment = tsvm_element_size(tsvm_dtype_to_real(dtype));
    if ((uintptr_t)data % alignment != 0)
        return tsvm_error(TSVM_ERR_ARGUMENT, "%s data must be aligned to %zu bytes",
                          tsvm_dtype_name(dtype), alignment);
    /* Handlers may count on an address, even for no elements. */
    static const double nowhere[2];
    tsvm_storage *storage;
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_storage_wrap(data ? data : (void *)nowhere, bytes, NULL, user, &storage));
    storage->owned_by_host = true;
    storage->borrowers = 1;
    TSVM_TRY(tsvm_tensor_adopt(storage, dtype, (int)rank, sizes, strides, &tensor));
    TSVM_TRY(tsvm_handle_new(tsvm_of_tensor(tensor), out));
    storage->release = release;
    return NULL;
}

static const tsvm_tensor *tensor_in(const tsvm_value *value) {
    return tsvm_value_kind(value) == TSVM_TENSOR ? value->tensor : NULL;
}

tsvm_status *tsvm_value_new_quantised(const tsvm_value *levels, int axis, const double *scales,
                                      const double *zero_points, size_t count, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_kind(levels, TSVM_TENSOR, out));
    TSVM_TRY(tsvm_check_given(scales, "scales"));
    TSVM_TRY(tsvm_check_given(zero_points, "zero_points"));
    tsvm_qparams params = {axis == -1 ? TSVM_PER_TENSOR : TSVM_PER_CHANNEL, axis, (int64_t)count,
                           scales, zero_points};
    for (size_t i = 0; axis != -1 && i < count; i++)
        if (zero_points[i] != floor(zero_points[i]))
            params.scheme = TSVM_PER_CHANNEL_FRACTIONAL;
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_tensor_alias(levels->tensor, &tensor));
    tsvm_status *status = tsvm_set_qparams(tensor, &params);
    if (!status)
        return tsvm_handle_export(tsvm_of_tensor(tensor), TSVM_EXPORT_SHARED, NULL, out);
    tsvm_ref_release(&tensor->ref);
    return status;
}

tsvm_status *tsvm_value_get_quantisation(const tsvm_value *value, int *axis, const double **scales,
                                         const double **zero_points, size_t *count) {
    TSVM_TRY(tsvm_check_kind(value, TSVM_TENSOR, axis));
    TSVM_TRY(tsvm_check_given(scales, "scales"));
    TSVM_TRY(tsvm_check_given(zero_points, "zero_points"));
    TSVM_TRY(tsvm_check_given(count, "count"));
    if (!tsvm_is_quantised(value->tensor))
        return tsvm_error(TSVM_ERR_TYPE, "expected a quantised tensor, got %s",
                          tsvm_show_tensor(value->tensor).text);
    tsvm_qparams params = tsvm_qparams_of(value->tensor);
    *axis = (int)params.axis;
    *scales = params.scales;
    *zero_points = params.zero_points;
    *count = (size_t)params.count;
    return NULL;
}

tsvm_dtype tsvm_value_dtype(const tsvm_value *value) {
    return tensor_in(value) ? value->tensor->dtype : TSVM_NO_DTYPE;
}

size_t tsvm_value_rank(const tsvm_value *value) {
    return tensor_in(value) ? (size_t)value->tensor->rank : 0;
}

const int64_t *tsvm_value_sizes(const tsvm_value *value) {
    return tensor_in(value) ? value->tensor->size : NULL;
}

const int64_t *tsvm_value_strides(const tsvm_value *value) {
    return tensor_in(value) && !tsvm_is_sparse(value->tensor) ? value->tensor->stride : NULL;
}

void *tsvm_value_data(const tsvm_value *value) {
    if (!tensor_in(value) || tsvm_is_sparse(value->tensor))
        return NULL;
    const tsvm_storage *storage = value->tensor->storage;
    if (storage->backend)
        storage->backend->share(storage);
    return tsvm_data(value->tensor);
}

const char *tsvm_value_device(const tsvm_value *value) {
    if (tensor_in(value))
        return tsvm_device_name(tsvm_device_of(value->tensor));
    return tsvm_value_kind(value) == TSVM_DEVICE ? tsvm_device_name(value->device) : NULL;
}

static float real_value(const tsvm_tensor *quantised, const char *element, int64_t channel) {
    tsvm_qparams params = tsvm_qparams_of(quantised);
    double level;
    tsvm_element_convert(TSVM_FLOAT64, &level, quantised->dtype, element);
    return (float)(level - params.zero_points[channel]) * (float)params.scales[channel];
}

/* Reads dimensions `dim` and beyond from `source`, and returns the end of what it wrote. */
static char *read_from(const tsvm_tensor *tensor, int dim, const char *source, int64_t channel,
                       tsvm_dtype dtype, char *target) {
    size_t size = tsvm_element_size(tensor->dtype);
    if (dim < tensor->rank) {
        for (int64_t i = 0; i < tensor->size[dim]; i++)
            target = read_from(tensor, dim + 1, source + i * tensor->stride[dim] * (int64_t)size,
                               dim == tensor->channel_axis ? i : channel, dtype, target);
        return target;
    }
    if (dtype == tensor->dtype)
        memcpy(target, source, size);
    else if (tsvm_is_quantised(tensor) && !tsvm_dtype_is_integer(dtype))
        tsvm_element_store(dtype, target, tsvm_of_float(real_value(tensor, source, channel)));
    else
        tsvm_element_convert(dtype, target, tensor->dtype, source);
    return target + tsvm_element_size(dtype);
}

tsvm_status *tsvm_value_read(const tsvm_value *value, tsvm_dtype dtype, void *buffer,
                             size_t count) {
    TSVM_TRY(tsvm_check_kind(value, TSVM_TENSOR, value));
    const tsvm_tensor *tensor = value->tensor;
    TSVM_TRY(dtype == tensor->dtype ? NULL : tsvm_check_host_layout(dtype, NULL, 0));
    if (count != (size_t)tsvm_numel(tensor))
        return tsvm_error(TSVM_ERR_SHAPE, "the buffer holds %zu elements, but the tensor is %s",
                          count, tsvm_show_tensor(tensor).text);
    if (count == 0)
        return NULL;
    TSVM_TRY(tsvm_check_given(buffer, "buffer"));
    size_t bytes = tsvm_bytes_spanned(tensor),
           at = (size_t)tensor->offset * tsvm_element_size(tensor->dtype);
    bool as_it_lies =
        dtype == tensor->dtype && tsvm_is_contiguous(tensor) && !tsvm_is_sparse(tensor);
    const tsvm_device_memory *backend = tensor->storage->backend;
    if (backend && as_it_lies)
        return backend->download(tensor->storage, at, bytes, buffer);
    if (as_it_lies) {
        memcpy(buffer, tsvm_data(tensor), bytes);
        return NULL;
    }
    void *staged = NULL;
    TSVM_TRY(backend ? tsvm_alloc(bytes, &staged) : NULL);
    tsvm_status *status = backend ? backend->download(tensor->storage, at, bytes, staged) : NULL;
    if (!status && tsvm_is_sparse(tensor))
        tsvm_densify(tensor, backend ? staged : tsvm_data(tensor), dtype, buffer);
    else if (!status)
        read_from(tensor, 0, backend ? staged : tsvm_data(tensor), 0, dtype, buffer);
    tsvm_free(staged);
    return status;
}
