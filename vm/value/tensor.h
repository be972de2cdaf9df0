/* Storages and tensors, with PyTorch's identity, strides and aliasing. Handlers make tensors
 * through vm/operator/tensors.h, which frees their temporaries for them. */
#pragma once

#include "vm/value/dtype.h"

typedef struct tsvm_storage tsvm_storage;
typedef struct tsvm_tape_variable tsvm_tape_variable; /* see vm/device/tape.h */

/* How to reach the bytes of a device other than the CPU, inside a call or outside one. Copies
 * have finished on return. */
typedef struct {
    tsvm_status *(*download)(const tsvm_storage *source, size_t at, size_t bytes, void *target);
    /* A new storage of `bytes` on the same device, with the contents and then zeros. */
    tsvm_status *(*duplicate)(const tsvm_storage *source, size_t bytes, tsvm_storage **out);
    /* Notes that the host has a pointer to the bytes, and may queue work of its own on them. */
    void (*share)(const tsvm_storage *storage);
} tsvm_device_memory;

struct tsvm_storage {
    tsvm_ref ref;
    void *data;
    size_t bytes;
    tsvm_device device;
    /* The bytes belong to a file, or other instances see them: they are copied before a write, and
     * before the host gets a pointer to them. */
    bool copy_on_write : 1;
    /* The host may write to the bytes between calls, so no result overwrites them and no state
     * keeps them: see vm/runtime/loans.h. */
    bool owned_by_host : 1;
    /* How many count on the bytes staying where they are: whoever wrapped them, and DLPack's loans.
     */
    atomic_uint borrowers;
    const tsvm_device_memory *backend; /* NULL on the CPU */
    /* Called with `owner` when the bytes are no longer needed. May be NULL. */
    tsvm_release_fn *release;
    void *owner;
    tsvm_tape_variable *variable; /* NULL outside a call that differentiates */
};

/* Host memory, not initialised. */
tsvm_status *tsvm_storage_new(size_t bytes, tsvm_storage **out);
/* Host memory that someone else owns. `release` is not called on failure. */
tsvm_status *tsvm_storage_wrap(void *data, size_t bytes, tsvm_release_fn *release, void *owner,
                               tsvm_storage **out);
/* A copy-on-write storage over host memory that `keeper`, which it retains, keeps alive. */
tsvm_status *tsvm_storage_borrow(const void *data, size_t bytes, tsvm_ref *keeper,
                                 tsvm_storage **out);
/* The `keeper` of a storage that still borrows its bytes; else NULL. */
tsvm_ref *tsvm_storage_keeper(const tsvm_storage *storage);
/* A new storage of `bytes` on the same device, with the contents and then zeros. */
tsvm_status *tsvm_storage_duplicate(const tsvm_storage *source, size_t bytes, tsvm_storage **out);
/* Gives the storage bytes of its own, `bytes` of them, with its contents and then zeros. */
tsvm_status *tsvm_storage_reallocate(tsvm_storage *storage, size_t bytes);

/* An operator refuses every kind but the first, unless its row accepts that kind. */
typedef enum {
    TSVM_PLAIN,
    /* A padded batch that stands for a nested tensor; `extra` is true where there is padding. */
    TSVM_NESTED,
    TSVM_QUANTISED, /* see vm/value/quantised.h */
    TSVM_SPARSE,    /* see vm/value/sparse.h */
    TSVM_TENSOR_KIND_COUNT,
} tsvm_tensor_kind;

/* For messages, as in "nested". */
extern const char *const tsvm_tensor_kind_names[TSVM_TENSOR_KIND_COUNT];

typedef struct {
    uint8_t layout : 4; /* a tsvm_layout */
    bool is_coalesced : 1, has_int32_indices : 1;
} tsvm_sparse_format;

/* Every element lies within the storage, strides are never negative, and the product of the sizes
 * fits in 63 bits: whoever sets these fields keeps that true. */
struct tsvm_tensor {
    tsvm_ref ref;
    tsvm_storage *storage;
    int64_t offset; /* in elements, as strides are */
    tsvm_dtype dtype;
    int16_t rank;
    /* PyTorch's undefined tensor: empty here, and None to the host and as an optional argument. */
    bool undefined;
    uint8_t kind;              /* a tsvm_tensor_kind */
    tsvm_sparse_format sparse; /* all zeros unless it is sparse */
    /* Only where it is quantised. */
    uint8_t qscheme;
    int8_t channel_axis;
    /* The running call has noted that it views the host's memory: see vm/runtime/loans.h. */
    bool on_loan;
    /* In a call that differentiates, it is a leaf unless it is sealed. Elsewhere this means
     * nothing.
     */
    bool requires_grad;
    tsvm_tape_variable *variable; /* counted; NULL until such a call gives it a history */
    /* What a tensor of a special kind has besides its elements, or NULL. It is counted, is never
     * written to, and may be on any device. */
    tsvm_tensor *extra;
    /* On a constant weight: its elements as a device's kernels read them, or NULL. No view or copy
     * inherits it. See ops/compute/primitives/weights.h. */
    tsvm_opaque *packed;
    int64_t size[TSVM_MAX_RANK], stride[TSVM_MAX_RANK];
};

/* Checks the rank, that no size is negative and that their product fits, and gives the product. */
tsvm_status *tsvm_check_sizes(int64_t rank, const int64_t *size, int64_t *count);
/* How many elements of storage a layout reaches over, with the same checks; 0 if it is empty. */
tsvm_status *tsvm_layout_extent(int64_t rank, const int64_t *size, const int64_t *stride,
                                int64_t *extent);
/* The same in bytes. */
tsvm_status *tsvm_layout_bytes(tsvm_dtype dtype, int64_t rank, const int64_t *size,
                               const int64_t *stride, size_t *bytes);
void tsvm_contiguous_strides(int rank, const int64_t *size, int64_t *stride);
/* Dimension 1 innermost, for any rank of 3 or more. */
void tsvm_channels_last_strides(int rank, const int64_t *size, int64_t *stride);

/* A checked view of `storage`, which it retains. NULL `stride` means contiguous. */
tsvm_status *tsvm_tensor_over(tsvm_storage *storage, tsvm_dtype dtype, int64_t rank,
                              const int64_t *size, const int64_t *stride, int64_t offset,
                              tsvm_tensor **out);
/* The same at offset 0 for a layout that is known to fit. Takes `storage`. */
tsvm_status *tsvm_tensor_adopt(tsvm_storage *storage, tsvm_dtype dtype, int rank,
                               const int64_t *size, const int64_t *stride, tsvm_tensor **out);
/* A CPU tensor with a storage of its own, not initialised. */
tsvm_status *tsvm_tensor_new(tsvm_dtype dtype, int64_t rank, const int64_t *size,
                             const int64_t *stride, tsvm_tensor **out);
tsvm_status *tsvm_undefined_tensor(tsvm_value *out);

/* Makes a tensor from another: it has the layout of `source` and all that `source` has besides, at
 * `offset` in `storage`, which it takes and where the layout is known to fit. Every copy and every
 * alias is made here. */
tsvm_status *tsvm_tensor_derive(const tsvm_tensor *source, tsvm_storage *storage, int64_t offset,
                                tsvm_tensor **out);
/* The same over the same elements. */
tsvm_status *tsvm_tensor_alias(const tsvm_tensor *tensor, tsvm_tensor **out);
/* Makes an existing tensor an alias of `source`. */
void tsvm_become(tsvm_tensor *tensor, const tsvm_tensor *source);

/* Both take NULL. Sharing gives NULL for a variable whose call has ended. */
tsvm_tape_variable *tsvm_variable_share(tsvm_tape_variable *variable);
void tsvm_variable_release(tsvm_tape_variable *variable);
void tsvm_storage_drop_variable(tsvm_storage *storage);
/* Notes that elements are used in a way that no derivative accounts for: see ops/tensor/record.h.
 */
__attribute__((cold)) void tsvm_note_exposure(const tsvm_tensor *tensor);

/* Where the first element lies, for code that won't touch it. */
static inline void *tsvm_address(const tsvm_tensor *tensor) {
    return (char *)tensor->storage->data +
           (size_t)tensor->offset * tsvm_element_size(tensor->dtype);
}
static inline void *tsvm_data(const tsvm_tensor *tensor) {
    if ((uintptr_t)tensor->variable | (uintptr_t)tensor->storage->variable)
        tsvm_note_exposure(tensor);
    return tsvm_address(tensor);
}

static inline tsvm_device tsvm_device_of(const tsvm_tensor *tensor) {
    return tensor->storage->device;
}
static inline int64_t tsvm_numel(const tsvm_tensor *tensor) {
    int64_t count = 1;
    for (int d = 0; d < tensor->rank; d++)
        count *= tensor->size[d];
    return count;
}

bool tsvm_same_sizes(const tsvm_tensor *a, const tsvm_tensor *b);
bool tsvm_is_contiguous(const tsvm_tensor *tensor);
/* Contiguous with dimension 1 innermost; false below rank 3. */
bool tsvm_is_channels_last(const tsvm_tensor *tensor);
/* The dimensions from innermost to outermost. */
void tsvm_order_by_stride(const tsvm_tensor *tensor, int *order);
/* Contiguous in some order of its dimensions. */
bool tsvm_is_dense(const tsvm_tensor *tensor);
/* PyTorch's suggest_memory_format: whether an operator that keeps its input's format would give a
 * channels-last result. Only at ranks 4 and 5. */
bool tsvm_suggests_channels_last(const tsvm_tensor *tensor);
/* From its first element to the end of its last, or of a sparse tensor's values. */
size_t tsvm_bytes_spanned(const tsvm_tensor *tensor);
/* Whether the ranges of memory that the two reach over meet. */
bool tsvm_may_overlap(const tsvm_tensor *a, const tsvm_tensor *b);

/* For messages: tsvm_show_tensor(x).text is "float32[2, 3]", and the others give "[2, 3]". */
typedef struct {
    char text[160];
} tsvm_shown;
tsvm_shown tsvm_show_ints(const int64_t *numbers, size_t count);
tsvm_shown tsvm_show_sizes(const tsvm_tensor *tensor);
tsvm_shown tsvm_show_tensor(const tsvm_tensor *tensor);
