/* NumPy's .npy files. */
#pragma once

#include "tools/runmodel/files.h"

bool is_npy(const void *bytes, size_t size);
/* A contiguous tensor, whatever the file's byte order and order of dimensions. */
tsvm_status *npy_decode(const void *bytes, size_t size, tsvm_value **out);
/* NumPy has no bfloat16, so that becomes float32. Free the bytes whether this succeeds or not. */
tsvm_status *npy_encode(const tsvm_value *tensor, buffer *out);
tsvm_status *npy_save(const tsvm_value *tensor, const char *path);
