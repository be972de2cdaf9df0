/* A whole file in memory: mapped where the system allows it, and else read. */
#pragma once

#include "vm/value/tensor.h"

/* Immutable, and counted through `ref`. With no `ref`, it stands for bytes that the caller holds.
 */
typedef struct {
    tsvm_ref *ref;
    const uint8_t *bytes;
    size_t size;
    bool mapped;
} tsvm_file;

/* The message of a failure leaves the path to the caller. */
tsvm_status *tsvm_file_open(const char *path, tsvm_file **out);
tsvm_status *tsvm_file_copy(const void *bytes, size_t size, tsvm_file **out);

/* A storage with those of the file's bytes: a copy-on-write one over them where the file is counted
 * and they are aligned to 16, and else a copy. */
tsvm_status *tsvm_file_part(const tsvm_file *file, size_t at, size_t bytes, tsvm_storage **out);
/* Where the storage lies in a mapped file, lets go of the whole pages in that range of it. They
 * come back when they are next read. */
void tsvm_drop_pages(const tsvm_storage *storage, size_t at, size_t bytes);
/* The CRC-32 of a storage on the host. It leaves no large part of a mapped file resident. */
uint32_t tsvm_storage_crc32(const tsvm_storage *storage);

/* Consumes `status`. Where numbers from a file gave an error of shape, index or value, the host
 * should hear that the file is damaged. */
tsvm_status *tsvm_blame_file(tsvm_status *status);
/* "cannot VERB the file", with the system's words for errno. */
tsvm_status *tsvm_io_error(const char *verb);
