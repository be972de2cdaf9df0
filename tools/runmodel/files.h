/* Reading and writing whole files. Messages leave the path to the caller. */
#pragma once

#include "tools/runmodel/errors.h"

typedef struct {
    void *bytes; /* from malloc */
    size_t size;
} buffer;

/* A `path` of "-" is standard input. Free the bytes whether this succeeds or not. */
tsvm_status *read_file(const char *path, buffer *out);
/* Writes under a temporary name and then renames, so that a failure leaves the old file whole. */
tsvm_status *write_file(const char *path, buffer content);
