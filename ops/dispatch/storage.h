/* Storages on a GPU, and copies of their bytes. Most of these are entries of tsvm_backend. */
#pragma once

#include "ops/compute/cuda/runtime/pool.h"
#include "vm/device/exec.h"

/* The block behind a storage on a GPU. The host's own memory has one with no pool. */
tsvm_gpu_block *tsvm_cuda_block_of(const tsvm_storage *storage);
void tsvm_cuda_share(const tsvm_storage *storage);

tsvm_status *tsvm_cuda_allocate(tsvm_exec *exec, tsvm_device device, size_t bytes,
                                tsvm_storage **out);
tsvm_status *tsvm_cuda_wrap(tsvm_exec *exec, tsvm_device device, void *data, size_t bytes,
                            tsvm_release_fn *release, void *user, tsvm_storage **out);
tsvm_status *tsvm_cuda_transfer(tsvm_exec *exec, tsvm_storage *target, size_t target_at,
                                const tsvm_storage *source, size_t source_at, size_t bytes);
tsvm_status *tsvm_cuda_download(const tsvm_storage *source, size_t at, size_t bytes, void *target);
tsvm_status *tsvm_cuda_duplicate(const tsvm_storage *source, size_t bytes, tsvm_storage **out);

/* Why bytes cross between devices. Only the model's own copies can be forbidden. */
typedef enum {
    TSVM_FOR_MODEL,
    TSVM_FOR_FALLBACK,
    TSVM_FOR_ARGUMENT,
    TSVM_FOR_BOUNDARY,
    TSVM_FOR_HOST, /* which asked for it, so it is not traced either */
} tsvm_copy_reason;

/* As tsvm_cuda_transfer, for any reason. */
tsvm_status *tsvm_cuda_copy_bytes(tsvm_exec *exec, tsvm_copy_reason reason, tsvm_storage *target,
                                  size_t target_at, const tsvm_storage *source, size_t source_at,
                                  size_t bytes);
