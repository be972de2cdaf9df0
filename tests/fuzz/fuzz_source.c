/* The input is a TorchScript archive laid out so that mutations reach its source and its state:
 * each record is "\n@@", its name, a newline and its bytes. */
#include <stdio.h>
#include <string.h>

#include "tests/fuzz/harness.h"

static const char *next_record(const char *from, const char *end) {
    const char *found = memmem(from, (size_t)(end - from), "\n@@", 3);
    return found ? found : end;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *end = (const char *)data + size;
    zip_builder zip;
    zip_begin(&zip);
    for (const char *at = next_record((const char *)data, end); at < end;) {
        const char *name = at + 3, *newline = memchr(name, '\n', (size_t)(end - name));
        if (!newline)
            break;
        char full_name[256];
        snprintf(full_name, sizeof full_name, "model/%.*s", (int)(newline - name), name);
        at = next_record(newline + 1, end);
        must(tsvm_zip_add(&zip.writer, full_name, newline + 1, (size_t)(at - newline - 1)));
    }
    tsvm_text bytes = zip_end(&zip);
    exercise_model(bytes.bytes, bytes.length);
    tsvm_text_free(&bytes);
    return 0;
}
