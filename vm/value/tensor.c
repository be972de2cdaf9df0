/* Tensors: making them, and questions about their layout. */
#include "vm/value/tensor.h"

#include <stdio.h>

const char *const tsvm_tensor_kind_names[] = {
    [TSVM_PLAIN] = "plain",
    [TSVM_NESTED] = "nested",
    [TSVM_QUANTISED] = "quantised",
    [TSVM_SPARSE] = "sparse",
};

tsvm_status *tsvm_check_sizes(int64_t rank, const int64_t *size, int64_t *count) {
    if (rank < 0 || rank > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "a tensor has at most %d dimensions, not %" PRId64,
                          TSVM_MAX_RANK, rank);
    /* Zeros are left out of the product that is checked, so that strides can't overflow either. */
    int64_t product = 1;
    bool empty = false;
    for (int d = 0; d < rank; d++) {
        if (size[d] < 0)
            return tsvm_error(TSVM_ERR_SHAPE, "a tensor can't have a negative size: %s",
                              tsvm_show_ints(size, (size_t)rank).text);
        empty |= size[d] == 0;
        if (size[d] > 0 && __builtin_mul_overflow(product, size[d], &product))
            return tsvm_error(TSVM_ERR_SHAPE, "the sizes %s overflow a count of elements",
                              tsvm_show_ints(size, (size_t)rank).text);
    }
    *count = empty ? 0 : product;
    return NULL;
}

tsvm_status *tsvm_layout_extent(int64_t rank, const int64_t *size, const int64_t *stride,
                                int64_t *extent) {
    TSVM_TRY(tsvm_check_sizes(rank, size, extent));
    if (!stride)
        return NULL;
    int64_t reach = 1, step;
    for (int d = 0; d < rank; d++) {
        if (stride[d] < 0)
            return tsvm_error(TSVM_ERR_SHAPE, "strides can't be negative: %s",
                              tsvm_show_ints(stride, (size_t)rank).text);
        if (*extent > 0 && (__builtin_mul_overflow(size[d] - 1, stride[d], &step) ||
                            __builtin_add_overflow(reach, step, &reach)))
            return tsvm_error(TSVM_ERR_SHAPE, "the sizes %s with the strides %s overflow",
                              tsvm_show_ints(size, (size_t)rank).text,
                              tsvm_show_ints(stride, (size_t)rank).text);
    }
    if (*extent > 0)
        *extent = reach;
    return NULL;
}

void tsvm_contiguous_strides(int rank, const int64_t *size, int64_t *stride) {
    int64_t step = 1;
    for (int d = rank - 1; d >= 0; d--) {
        stride[d] = step;
        step *= tsvm_max(size[d], 1);
    }
}

/* The dimension that is `nth` from the innermost, in channels-last order. */
static int channels_last_dim(int rank, int nth) {
    if (nth == 0)
        return 1;
    return nth == rank - 1 ? 0 : rank - nth;
}

void tsvm_channels_last_strides(int rank, const int64_t *size, int64_t *stride) {
    int64_t step = 1;
    for (int nth = 0; nth < rank; nth++) {
        int d = channels_last_dim(rank, nth);
        stride[d] = step;
        step *= size[d];
    }
}

tsvm_status *tsvm_tensor_adopt(tsvm_storage *storage, tsvm_dtype dtype, int rank,
                               const int64_t *size, const int64_t *stride, tsvm_tensor **out) {
    tsvm_tensor *tensor;
    tsvm_status *status = tsvm_ref_new(TSVM_TENSOR, sizeof *tensor, &tensor);
    if (status) {
        tsvm_ref_release(&storage->ref);
        return status;
    }
    tensor->storage = storage;
    tensor->offset = 0;
    tensor->packed = NULL;
    tensor->dtype = dtype;
    tensor->rank = (int16_t)rank;
    tensor->undefined = tensor->on_loan = tensor->requires_grad = false;
    tensor->variable = NULL;
    tensor->kind = TSVM_PLAIN;
    tensor->sparse = (tsvm_sparse_format){0};
    tensor->qscheme = 0;
    tensor->channel_axis = 0;
    tensor->extra = NULL;
    for (int d = 0; d < rank; d++) {
        tensor->size[d] = size[d];
        tensor->stride[d] = stride ? stride[d] : 0;
    }
    if (!stride)
        tsvm_contiguous_strides(rank, size, tensor->stride);
    *out = tensor;
    return NULL;
}

tsvm_status *tsvm_tensor_over(tsvm_storage *storage, tsvm_dtype dtype, int64_t rank,
                              const int64_t *size, const int64_t *stride, int64_t offset,
                              tsvm_tensor **out) {
    int64_t extent, held = (int64_t)(storage->bytes / tsvm_element_size(dtype));
    TSVM_TRY(tsvm_layout_extent(rank, size, stride, &extent));
    /* An empty view may start past the end, as in PyTorch, but not so far that a pointer wraps. */
    if (offset < 0 || (extent > 0 ? extent > held - offset : offset >> 48))
        return tsvm_error(TSVM_ERR_INDEX,
                          "a view of sizes %s that spans %" PRId64 " elements from offset %" PRId64
                          " is out of bounds for a storage of %" PRId64 " elements",
                          tsvm_show_ints(size, (size_t)rank).text, extent, offset, held);
    tsvm_ref_retain(&storage->ref);
    TSVM_TRY(tsvm_tensor_adopt(storage, dtype, (int)rank, size, stride, out));
    (*out)->offset = offset;
    return NULL;
}

tsvm_status *tsvm_layout_bytes(tsvm_dtype dtype, int64_t rank, const int64_t *size,
                               const int64_t *stride, size_t *bytes) {
    int64_t extent;
    TSVM_TRY(tsvm_layout_extent(rank, size, stride, &extent));
    if (__builtin_mul_overflow(extent, tsvm_element_size(dtype), bytes))
        return tsvm_error(TSVM_ERR_MEMORY, "out of memory: a tensor of sizes %s is too large",
                          tsvm_show_ints(size, (size_t)rank).text);
    return NULL;
}

tsvm_status *tsvm_tensor_new(tsvm_dtype dtype, int64_t rank, const int64_t *size,
                             const int64_t *stride, tsvm_tensor **out) {
    size_t bytes;
    tsvm_storage *storage;
    TSVM_TRY(tsvm_layout_bytes(dtype, rank, size, stride, &bytes));
    TSVM_TRY(tsvm_storage_new(bytes, &storage));
    return tsvm_tensor_adopt(storage, dtype, (int)rank, size, stride, out);
}

/* The one list of what passes from a tensor to those derived from it. */
static inline void inherit(tsvm_tensor *tensor, const tsvm_tensor *source) {
    tensor->dtype = source->dtype;
    tensor->rank = source->rank;
    for (int d = 0; d < source->rank; d++) {
        tensor->size[d] = source->size[d];
        tensor->stride[d] = source->stride[d];
    }
    tensor->undefined = source->undefined;
    tensor->requires_grad = source->requires_grad;
    tensor->kind = source->kind;
    tensor->sparse = source->sparse;
    tensor->qscheme = source->qscheme;
    tensor->channel_axis = source->channel_axis;
    tsvm_value replaced = tsvm_of_tensor(tensor->extra);
    tensor->extra = tsvm_retain(tsvm_of_tensor(source->extra)).tensor;
    tsvm_release(replaced);
}

tsvm_status *tsvm_tensor_derive(const tsvm_tensor *source, tsvm_storage *storage, int64_t offset,
                                tsvm_tensor **out) {
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_tensor_adopt(storage, source->dtype, 0, NULL, NULL, &tensor));
    inherit(tensor, source);
    tensor->offset = offset;
    if (source->variable && storage == source->storage)
        tensor->variable = tsvm_variable_share(source->variable);
    *out = tensor;
    return NULL;
}

tsvm_status *tsvm_tensor_alias(const tsvm_tensor *tensor, tsvm_tensor **out) {
    tsvm_ref_retain(&tensor->storage->ref);
    return tsvm_tensor_derive(tensor, tensor->storage, tensor->offset, out);
}

void tsvm_become(tsvm_tensor *tensor, const tsvm_tensor *source) {
    tsvm_storage *replaced = tensor->storage;
    tsvm_ref_retain(&source->storage->ref);
    tensor->storage = source->storage;
    tensor->offset = source->offset;
    inherit(tensor, source);
    tsvm_tape_variable *variable = tensor->variable;
    tensor->variable = tsvm_variable_share(source->variable);
    tsvm_variable_release(variable);
    tsvm_ref_release(&replaced->ref);
}

bool tsvm_same_sizes(const tsvm_tensor *a, const tsvm_tensor *b) {
    bool same = a->rank == b->rank;
    for (int d = 0; same && d < a->rank; d++)
        same = a->size[d] == b->size[d];
    return same;
}

bool tsvm_is_contiguous(const tsvm_tensor *tensor) {
    int64_t step = 1;
    bool packed = true;
    for (int d = tensor->rank - 1; d >= 0; d--) {
        packed &= tensor->size[d] == 1 || tensor->stride[d] == step;
        step *= tensor->size[d];
    }
    return packed || step == 0;
}

bool tsvm_is_channels_last(const tsvm_tensor *tensor) {
    int64_t step = 1;
    bool packed = tensor->rank >= 3;
    for (int nth = 0; packed && nth < tensor->rank; nth++) {
        int d = channels_last_dim(tensor->rank, nth);
        packed = tensor->size[d] == 1 || tensor->stride[d] == step;
        step *= tensor->size[d];
    }
    return packed;
}

void tsvm_order_by_stride(const tsvm_tensor *tensor, int *order) {
    for (int i = 0; i < tensor->rank; i++)
        order[i] = tensor->rank - 1 - i;
    /* An insertion sort in which a stride of 0 is no evidence either way, as in PyTorch. */
    for (int i = 1; i < tensor->rank; i++) {
        for (int moving = i, other = i - 1; other >= 0; other--) {
            int a = order[other], b = order[moving];
            if (tensor->stride[a] == 0 || tensor->stride[b] == 0)
                continue;
            if (tensor->stride[a] < tensor->stride[b])
                break;
            if (tensor->stride[a] > tensor->stride[b] || tensor->size[a] > tensor->size[b]) {
                order[other] = b;
                order[moving] = a;
                moving = other;
            }
        }
    }
}

bool tsvm_is_dense(const tsvm_tensor *tensor) {
    if (tsvm_is_contiguous(tensor))
        return true;
    int order[TSVM_MAX_RANK];
    tsvm_order_by_stride(tensor, order);
    int64_t step = 1;
    for (int i = 0; i < tensor->rank; i++) {
        if (tensor->size[order[i]] != 1 && tensor->stride[order[i]] != step)
            return false;
        step *= tensor->size[order[i]];
    }
    return true;
}

bool tsvm_suggests_channels_last(const tsvm_tensor *tensor) {
    if ((tensor->rank != 4 && tensor->rank != 5) || tensor->stride[1] == 0)
        return false;
    int64_t least = 0;
    for (int nth = 0; nth < tensor->rank; nth++) {
        int d = channels_last_dim(tensor->rank, nth);
        /* The last test settles N111, which fits both formats, as contiguous. */
        if (tensor->size[d] == 0 || tensor->stride[d] < least ||
            (d == 0 && least == tensor->stride[1]))
            return false;
        least = tensor->stride[d] * tensor->size[d];
    }
    return true;
}

size_t tsvm_bytes_spanned(const tsvm_tensor *tensor) {
    bool is_sparse = tensor->kind == TSVM_SPARSE;
    int64_t reach = is_sparse ? tensor->extra->size[1] : tsvm_numel(tensor) > 0;
    for (int d = is_sparse ? (int)tensor->extra->size[0] : 0; d < tensor->rank && reach > 0; d++)
        reach += (tensor->size[d] - 1) * (is_sparse ? reach : tensor->stride[d]);
    return (size_t)reach * tsvm_element_size(tensor->dtype);
}

static uintptr_t end_of(const tsvm_tensor *tensor) {
    return (uintptr_t)tsvm_address(tensor) + tsvm_bytes_spanned(tensor);
}

bool tsvm_may_overlap(const tsvm_tensor *a, const tsvm_tensor *b) {
    return (uintptr_t)tsvm_address(a) < end_of(b) && (uintptr_t)tsvm_address(b) < end_of(a) &&
           tsvm_numel(a) > 0 && tsvm_numel(b) > 0 &&
           tsvm_same_device(tsvm_device_of(a), tsvm_device_of(b));
}

static tsvm_shown show(const char *prefix, const int64_t *numbers, size_t count) {
    enum { ROOM_FOR_ONE = 32 };
    tsvm_shown shown;
    size_t length = (size_t)snprintf(shown.text, sizeof shown.text, "%s[", prefix), i = 0;
    for (; i < count && length + ROOM_FOR_ONE < sizeof shown.text; i++)
        length += (size_t)snprintf(shown.text + length, ROOM_FOR_ONE, "%s%" PRId64, i ? ", " : "",
                                   numbers[i]);
    snprintf(shown.text + length, sizeof shown.text - length, i < count ? ", ...]" : "]");
    return shown;
}

tsvm_shown tsvm_show_ints(const int64_t *numbers, size_t count) {
    return show("", numbers, count);
}

tsvm_shown tsvm_show_sizes(const tsvm_tensor *tensor) {
    return show("", tensor->size, (size_t)tensor->rank);
}

tsvm_shown tsvm_show_tensor(const tsvm_tensor *tensor) {
    return show(tsvm_dtype_name(tensor->dtype), tensor->size, (size_t)tensor->rank);
}
