/* What the fuzzers share. Each defines LLVMFuzzerTestOneInput, and aborts on a finding. */
#pragma once

#include "serialize/zip_writer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts on any status: for the harness's own steps. */
void must(tsvm_status *status);
/* Frees the status, and tells whether it was success. Bad input may give any status but one that
 * blames tsvm, or that is unsafe to print. */
bool accepted(tsvm_status *status);

/* A zip file in memory. `zip_end` hands over its bytes. */
typedef struct {
    tsvm_output output;
    tsvm_zip_writer writer;
    int descriptor;
} zip_builder;
void zip_begin(zip_builder *zip);
tsvm_text zip_end(zip_builder *zip);

/* Opens a model without checksums and under limits, and calls each of its methods. */
void exercise_model(const void *bytes, size_t size);
/* The same for a zip file with these records, each of which is "\n@@", its name, a newline and its
 * bytes. */
void exercise_records(const uint8_t *data, size_t size);
