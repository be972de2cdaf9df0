/* Writes zip files as PyTorch does: records are stored, and aligned so that they can be mapped. */
#pragma once

#include "serialize/output.h"

/* Set `output`, and leave the rest zeros. */
typedef struct {
    tsvm_output *output;
    tsvm_text directory;
    uint64_t count;
} tsvm_zip_writer;

/* `name` includes the root folder. */
tsvm_status *tsvm_zip_add(tsvm_zip_writer *writer, const char *name, const void *bytes,
                          size_t size);
/* Takes the status so far, writes the directory if that is NULL, and frees the writer's memory. */
tsvm_status *tsvm_zip_finish(tsvm_zip_writer *writer, tsvm_status *status);
