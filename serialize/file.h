/* A whole file in memory: a copy of its own, or on request a mapping. */
#pragma once

#include "vm/base/map.h"
#include "vm/device/exec.h"

/* What may become of bytes that a part was copied or inflated from. */
typedef enum {
    TSVM_SOURCE_STAYS,     /* as it must where threads share the file */
    TSVM_SOURCE_REPLACED,  /* the file keeps the part in their place, for the next reader */
    TSVM_SOURCE_DISCARDED, /* nothing is read twice */
} tsvm_source_policy;

/* Counted through `ref`. With no `ref`, it stands for bytes that the caller holds. */
typedef struct {
    tsvm_ref *ref;
    const uint8_t *bytes;
    size_t size;
    bool mapped;
    tsvm_storage *holder; /* of the bytes of a file within a file; else NULL */
    tsvm_source_policy policy;
    tsvm_map replacement_at;
    TSVM_ARRAY(tsvm_storage *) replacements;
    uint32_t *sums; /* checksums that were taken as it was read, or NULL: see serialize/file.c */
} tsvm_file;

/* All zeros reads a file of any size. */
typedef struct {
    bool maps;           /* where the system allows it */
    size_t memory_limit; /* for a file that is read */
    tsvm_exec *exec;     /* whose threads read it, and whose time limit and interrupts apply */
    bool takes_sums;     /* for tsvm_storage_crc32, while the bytes are in the cache */
} tsvm_file_options;

/* The message of a failure leaves the path to the caller. The bytes belong to no heap. */
tsvm_status *tsvm_file_open_with(const char *path, tsvm_file_options options, tsvm_file **out);
static inline tsvm_status *tsvm_file_open(const char *path, tsvm_file **out) {
    return tsvm_file_open_with(path, (tsvm_file_options){0}, out);
}
tsvm_status *tsvm_file_copy(const void *bytes, size_t size, tsvm_file **out);
/* A file that another holds, as a part of it. It retains `part`. */
tsvm_status *tsvm_file_within(tsvm_storage *part, tsvm_file **out);

/* A storage with those of the file's bytes: a copy-on-write one over them where the file is counted
 * and they are aligned to 16, and else a copy. */
tsvm_status *tsvm_file_part(const tsvm_file *file, size_t at, size_t bytes, tsvm_storage **out);
/* Says that `*part` was decoded from those bytes, and applies the file's policy. It may swap
 * `*part` for a copy-on-write storage. Whoever calls it must ask tsvm_file_recall before reading
 * them. */
tsvm_status *tsvm_file_replace(const tsvm_file *file, size_t at, size_t bytes, tsvm_storage **part);
/* The part that has replaced the bytes from `at` on, as a copy-on-write storage, or NULL. */
tsvm_status *tsvm_file_recall(const tsvm_file *file, size_t at, tsvm_storage **out);

/* A tsvm_vacate_fn for a part of a file that only one thread knows yet. Later readers of that part
 * get the new memory. */
tsvm_status *tsvm_file_vacate(tsvm_storage *part, tsvm_storage **former);

bool tsvm_is_mapped(const tsvm_storage *storage);
/* Where the storage lies in a mapped file, lets go of the whole pages in that range of it. They
 * come back when they are next read. */
void tsvm_drop_pages(const tsvm_storage *storage, size_t at, size_t bytes);
/* The CRC-32 of a storage on the host. It leaves no large part of a mapped file resident. */
uint32_t tsvm_storage_crc32(const tsvm_storage *storage);
/* Must come before any part of the file is vacated or written. */
void tsvm_file_forget_sums(tsvm_file *file);

/* Consumes `status`. Where numbers from a file gave an error of shape, index or value, the host
 * should hear that the file is damaged. */
tsvm_status *tsvm_blame_file(tsvm_status *status);
/* "cannot VERB the file", with the system's words for errno. */
tsvm_status *tsvm_io_error(const char *verb);
