/* Reading and writing whole files. */
#pragma once

#include <stdio.h>

#include "tools/runmodel/errors.h"

/* A `path` of "-" is standard input. */
tsvm_status *open_input(const char *path, FILE **out);
void close_input(FILE *stream);
bool is_folder(const char *path);
/* A socket counts as one. */
bool is_pipe(FILE *stream);
/* Waits for the first `size` bytes of a pipe that has not been read, and leaves them there. Returns
 * how many there were. */
size_t peek_pipe(FILE *stream, void *bytes, size_t size);

/* Free the bytes whether these succeed or not. The first starts from an empty buffer. */
tsvm_status *read_stream(FILE *stream, buffer *out);
tsvm_status *read_file(const char *path, buffer *out);

/* Makes those that are missing above the file. */
tsvm_status *make_folders_for(const char *path);
/* Ends a function that encoded `content` with that status: writes it unless that is a failure,
 * frees it, and puts the path in front of any message, which read_file leaves to the caller. */
tsvm_status *write_and_free(tsvm_status *status, const char *path, buffer content);

typedef tsvm_status *printer(FILE *stream, const void *subject);
/* Free the bytes whether this succeeds or not. */
tsvm_status *print_to_buffer(printer *print, const void *subject, buffer *out);
