/* Writes a file under a temporary name and then renames it, so that a failure or a kill leaves the
 * old file whole. What is not a regular file, such as a pipe, is written directly. */
#pragma once

#include "vm/base/text.h"

typedef struct {
    int descriptor;
    uint64_t position;
    tsvm_text path, temporary; /* `temporary` is empty where the file is written directly */
    tsvm_text pending;         /* small writes are gathered here */
} tsvm_output;

/* Finish the output whether this succeeds or not. Messages leave the path to the caller. */
tsvm_status *tsvm_output_begin(tsvm_output *output, const char *path);
tsvm_status *tsvm_output_write(tsvm_output *output, const void *bytes, size_t size);
/* Writes the text and empties it, or reports its failure if it had one. */
tsvm_status *tsvm_output_drain(tsvm_output *output, tsvm_text *text);
/* Waits until the bytes are on the disk, so that the file survives a loss of power too. */
tsvm_status *tsvm_output_sync(tsvm_output *output);
/* Takes the writer's status, and puts the file in place if that is NULL. */
tsvm_status *tsvm_output_finish(tsvm_output *output, tsvm_status *status);
