/* Reads the zip files that PyTorch writes, and the same files as other tools repack them. Names
 * leave out the root folder, and are matched without regard to case. */
#pragma once

#include "serialize/file.h"

/* Counted, immutable once open, and safe to read from several threads. */
typedef struct tsvm_zip tsvm_zip;

/* Retains `file`; one that is not counted must outlive the zip. With `verify`, a record's CRC is
 * checked when the record is read. */
tsvm_status *tsvm_zip_open(const tsvm_file *file, bool verify, tsvm_zip **out);
void tsvm_zip_retain(tsvm_zip *zip);
void tsvm_zip_release(tsvm_zip *zip);

/* Records are in the order of their names. */
size_t tsvm_zip_count(const tsvm_zip *zip);
const char *tsvm_zip_name(const tsvm_zip *zip, size_t index);
bool tsvm_zip_has(const tsvm_zip *zip, const char *name);
/* A record's bytes, aligned to 16, as a new storage: a copy-on-write one over the file where that
 * is possible, and else a copy. */
tsvm_status *tsvm_zip_read(const tsvm_zip *zip, const char *name, tsvm_storage **out);
