/* Statuses and zip files for the fuzzers. */
#include "tests/fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void must(tsvm_status *status) {
    if (!status)
        return;
    fprintf(stderr, "unexpected status: %s\n", tsvm_status_message(status));
    abort();
}

bool accepted(tsvm_status *status) {
    if (tsvm_status_code(status) == TSVM_ERR_INTERNAL)
        must(status);
    for (const char *at = tsvm_status_message(status); *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\n')
            must(status);
    bool success = !status;
    tsvm_status_free(status);
    return success;
}

void zip_begin(zip_builder *zip) {
    int descriptor = memfd_create("zip", 0);
    *zip = (zip_builder){{.descriptor = dup(descriptor)}, {&zip->output}, descriptor};
}

tsvm_text zip_end(zip_builder *zip) {
    must(tsvm_output_finish(&zip->output, tsvm_zip_finish(&zip->writer, NULL)));
    tsvm_text text = {.length = zip->output.position, .capacity = zip->output.position};
    must(tsvm_alloc(text.length, &text.bytes));
    if (pread(zip->descriptor, text.bytes, text.length, 0) != (ssize_t)text.length)
        abort();
    close(zip->descriptor);
    return text;
}
