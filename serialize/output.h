/* The one writer of files. The bytes go to a temporary file, so that a failure leaves the old file
 * whole, and only the content of the old file changes: its links, owner and permissions stay. What
 * is not a regular file, such as a pipe, is written directly. */
#pragma once

#include "vm/base/text.h"

typedef struct {
    int descriptor; /* where the bytes go */
    bool replaces;  /* a regular file, which `old` holds open */
    bool in_place;  /* a rename would lose something of that file, so it is written over */
    int old;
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
