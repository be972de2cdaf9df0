/* The memory layout of a tensor in version 1 of DLPack. */
#pragma once

#include "tsvm_dlpack.h"

enum { TSVM_DL_CPU = 1, TSVM_DL_CUDA = 2, TSVM_DL_PINNED = 3, TSVM_DL_MANAGED = 13 };
enum {
    TSVM_DL_INT = 0,
    TSVM_DL_UINT = 1,
    TSVM_DL_FLOAT = 2,
    TSVM_DL_BFLOAT = 4,
    TSVM_DL_COMPLEX = 5,
    TSVM_DL_BOOL = 6,
    TSVM_DL_E4M3FN = 10,
    TSVM_DL_E4M3FNUZ = 11,
    TSVM_DL_E5M2 = 12,
    TSVM_DL_E5M2FNUZ = 13,
    TSVM_DL_E8M0FNU = 14,
};
enum { TSVM_DL_READ_ONLY = 1 };

/* It has a name of its own, so that it never clashes with a host's definition. */
typedef struct tsvm_dl_tensor {
    uint32_t major_version, minor_version;
    void *owner;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    void *data;
    int32_t device_kind, device_index;
    int32_t rank;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *sizes, *strides; /* in elements; NULL strides mean row-major */
    uint64_t byte_offset;
} tsvm_dl_tensor;
