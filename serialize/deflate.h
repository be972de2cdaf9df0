/* Raw deflate streams, through zlib with tsvm's allocator. */
#pragma once

#include "vm/base/text.h"

/* Refuses a file that claims to inflate to more than TSVM_MAX_INFLATED and
 * TSVM_MAX_INFLATION allow. */
tsvm_status *tsvm_check_inflated_size(uint64_t inflated, size_t file_size);

/* The stream must fill `target` exactly. */
tsvm_status *tsvm_inflate(const void *source, size_t source_size, void *target, size_t target_size);
/* Adds the stream to `out`. */
tsvm_status *tsvm_deflate(const void *source, size_t size, tsvm_text *out);
