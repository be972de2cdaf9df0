/* Reading and writing whole files. */
#pragma once

#include <stdio.h>

#include "tools/runmodel/errors.h"

/* A `path` of "-" is standard input. Free the bytes whether this succeeds or not. */
tsvm_status *read_file(const char *path, buffer *out);
/* Ends a function that encoded `content` with that status: writes it unless that is a failure,
 * frees it, and puts the path in front of any message, which read_file leaves to the caller. */
tsvm_status *write_and_free(tsvm_status *status, const char *path, buffer content);

typedef tsvm_status *printer(FILE *stream, const void *subject);
/* Free the bytes whether this succeeds or not. */
tsvm_status *print_to_buffer(printer *print, const void *subject, buffer *out);
