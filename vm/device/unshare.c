/* Copies a span of bytes for each group of tensors that overlap, or a sparse tensor row by row. */
#include "vm/device/unshare.h"

#include <stdlib.h>

#include "vm/value/eviction.h"

enum {
    LARGEST_ELEMENT = 16,
    /* The bytes that each row must save, to pay for a copy of its own. */
    WORTH_A_COPY = 16,
    WORTH_A_TRANSFER = 64 << 10,
};

static size_t start_of(const tsvm_tensor *tensor) {
    return (size_t)tensor->offset * tsvm_element_size(tensor->dtype);
}

static tsvm_status *copy_bytes(tsvm_exec *exec, tsvm_storage *target, size_t target_at,
                               const tsvm_storage *source, size_t source_at, size_t bytes) {
    if (bytes > 0 && source->backend)
        return exec->settings->backend->transfer(exec, target, target_at, source, source_at, bytes);
    if (bytes > 0)
        memcpy((char *)target->data + target_at, (const char *)source->data + source_at, bytes);
    return NULL;
}

/* The elements of one tensor, as rows that lie in a piece. */
typedef struct {
    int64_t length, count; /* of rows; the length is in elements */
    int rank;
    int dims[TSVM_MAX_RANK]; /* those that step from row to row, innermost first */
    /* The layout with its gaps shrunk. */
    int64_t stride[TSVM_MAX_RANK], extent;
} rows;

/* False where the tensor overlaps itself, other than by strides of 0. */
static bool find_rows(const tsvm_tensor *tensor, rows *out) {
    int order[TSVM_MAX_RANK];
    tsvm_order_by_stride(tensor, order);
    *out = (rows){.length = 1, .count = 1, .extent = 1};
    /* The strides that would leave no gap, in the tensor's layout and in the shrunken one. */
    int64_t extent = 1, gapless = 1, shrunken_gapless = 1;
    for (int i = 0; i < tensor->rank; i++) {
        int d = order[i];
        int64_t size = tensor->size[d], stride = tensor->stride[d];
        out->stride[d] = stride ? shrunken_gapless : 0;
        if (size == 1 || stride == 0)
            continue;
        if (stride < extent)
            return false;
        out->stride[d] += stride != gapless;
        if (stride == gapless && out->rank == 0) {
            out->length *= size;
        } else {
            out->dims[out->rank++] = d;
            out->count *= size;
        }
        extent += (size - 1) * stride;
        out->extent += (size - 1) * out->stride[d];
        gapless = size * stride;
        shrunken_gapless = size * out->stride[d];
    }
    return true;
}

static bool has_wide_gaps(const tsvm_exec *exec, const tsvm_tensor *tensor, size_t spanned,
                          rows *out) {
    if (tensor->kind == TSVM_SPARSE ||
        spanned <= (size_t)tsvm_numel(tensor) * tsvm_element_size(tensor->dtype) ||
        (tensor->storage->backend && !exec) || !find_rows(tensor, out))
        return false;
    int64_t saved = (int64_t)spanned - out->extent * (int64_t)tsvm_element_size(tensor->dtype);
    return saved / out->count >= (tensor->storage->backend ? WORTH_A_TRANSFER : WORTH_A_COPY);
}

static tsvm_status *copy_rows(tsvm_exec *exec, tsvm_storage *target, const int64_t *target_stride,
                              const tsvm_tensor *source, const rows *found) {
    size_t element = tsvm_element_size(source->dtype);
    int64_t index[TSVM_MAX_RANK] = {0}, to = 0, from = source->offset;
    for (int64_t row = 0; row < found->count; row++) {
        TSVM_TRY(copy_bytes(exec, target, (size_t)to * element, source->storage,
                            (size_t)from * element, (size_t)found->length * element));
        for (int i = 0; i < found->rank; i++) {
            int d = found->dims[i];
            int64_t step = index[i] + 1 < source->size[d] ? 1 : -index[i];
            index[i] += step;
            to += step * target_stride[d];
            from += step * source->stride[d];
            if (step == 1)
                break;
        }
    }
    return NULL;
}

/* `start` is the byte of the old storage at which the new one begins. */
static void move_to(tsvm_tensor *tensor, tsvm_storage *storage, size_t start) {
    tsvm_ref_retain(&storage->ref);
    tsvm_ref_release(&tensor->storage->ref);
    tensor->offset -= (int64_t)(start / tsvm_element_size(tensor->dtype));
    tensor->storage = storage;
}

/* Each of these two leaves in `out` whatever it has made, even on failure. */

static tsvm_status *copy_span(tsvm_exec *exec, const tsvm_storage *source, size_t start,
                              size_t bytes, tsvm_storage **out) {
    if (source->backend && !exec) {
        tsvm_storage part = {.data = (char *)source->data + start,
                             .bytes = bytes,
                             .device = source->device,
                             .backend = source->backend,
                             .release = source->release,
                             .owner = source->owner};
        return tsvm_storage_duplicate(&part, bytes, out);
    }
    TSVM_TRY(tsvm_exec_allocate(exec, source->device, bytes, out));
    return copy_bytes(exec, *out, 0, source, start, bytes);
}

static tsvm_status *copy_without_gaps(tsvm_exec *exec, tsvm_tensor *tensor, const rows *found,
                                      tsvm_unshare_policy policy, tsvm_storage **out) {
    const int64_t *stride = policy == TSVM_SHRINK_GAPS ? found->stride : tensor->stride;
    size_t bytes;
    TSVM_TRY(tsvm_layout_bytes(tensor->dtype, tensor->rank, tensor->size, stride, &bytes));
    TSVM_TRY(tsvm_exec_allocate(exec, tsvm_device_of(tensor), bytes, out));
    TSVM_TRY(copy_rows(exec, *out, stride, tensor, found));
    memmove(tensor->stride, stride, (size_t)tensor->rank * sizeof *stride);
    return NULL;
}

/* The tensors view one storage, in the order of their starts, up to the byte `end`. */
static tsvm_status *unshare_group(tsvm_exec *exec, tsvm_tensor **tensors, size_t count, size_t end,
                                  tsvm_unshare_policy policy) {
    const tsvm_storage *source = tensors[0]->storage;
    bool whole = policy == TSVM_WHOLE_STORAGES;
    size_t start = whole ? 0 : start_of(tensors[0]);
    /* They may differ in dtype, and each must stay aligned. */
    if (count > 1)
        start -= start % LARGEST_ELEMENT;
    rows found;
    tsvm_storage *copy = NULL;
    tsvm_storage_pin(source);
    tsvm_status *status =
        count == 1 && !whole && has_wide_gaps(exec, tensors[0], end - start, &found)
            ? copy_without_gaps(exec, tensors[0], &found, policy, &copy)
            : copy_span(exec, source, start, end - start, &copy);
    tsvm_storage_unpin(source);
    for (size_t i = 0; !status && i < count; i++)
        move_to(tensors[i], copy, start);
    if (copy)
        tsvm_ref_release(&copy->ref);
    return status;
}

static int by_storage_and_start(const void *left, const void *right) {
    const tsvm_tensor *a = *(tsvm_tensor *const *)left, *b = *(tsvm_tensor *const *)right;
    if (a->storage != b->storage)
        return (uintptr_t)a->storage < (uintptr_t)b->storage ? -1 : 1;
    return (start_of(a) > start_of(b)) - (start_of(a) < start_of(b));
}

tsvm_status *tsvm_unshare(tsvm_exec *exec, tsvm_tensor **tensors, size_t count,
                          tsvm_unshare_policy policy) {
    if (count > 1)
        qsort(tensors, count, sizeof *tensors, by_storage_and_start);
    for (size_t first = 0, next = 0; first < count; first = next) {
        const tsvm_storage *storage = tensors[first]->storage;
        bool whole = policy == TSVM_WHOLE_STORAGES;
        size_t end = 0;
        do {
            size_t own_end = start_of(tensors[next]) + tsvm_bytes_spanned(tensors[next]);
            end = own_end > end ? own_end : end;
        } while (++next < count && tensors[next]->storage == storage &&
                 (whole || start_of(tensors[next]) < end));
        if (whole)
            end = storage->bytes;
        TSVM_TRY(unshare_group(exec, tensors + first, next - first, end, policy));
    }
    return NULL;
}
