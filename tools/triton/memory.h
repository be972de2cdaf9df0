/* Copying to and from the server's buffers. Whatever device an instance runs on, a buffer may be on
 * any GPU: a client's shared memory, a step of an ensemble, or a sequence's state. */
#pragma once

#include "tools/triton/convert.h"

typedef struct {
    TRITONSERVER_MemoryType type;
    int64_t device;
} memory_location;

/* The buffer is at `location`, and the other side is in host memory. */
tsvm_status *copy_from_buffer(void *to, const void *from, size_t size, memory_location location);
tsvm_status *copy_to_buffer(void *to, const void *from, size_t size, memory_location location);
