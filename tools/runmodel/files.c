/* Reading and writing whole files. */
#include "tools/runmodel/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tsvm_status *io_failure(const char *verb) {
    return failure(TSVM_ERR_IO, "cannot %s the file: %s", verb, strerror(errno));
}

static tsvm_status *read_stream(FILE *stream, buffer *out) {
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        char *bytes = realloc(out->bytes, capacity);
        if (!bytes)
            return out_of_memory();
        out->bytes = bytes;
        out->size += fread(bytes + out->size, 1, capacity - out->size, stream);
        if (out->size < capacity)
            return ferror(stream) ? io_failure("read") : NULL;
    }
}

tsvm_status *read_file(const char *path, buffer *out) {
    *out = (buffer){0};
    if (strcmp(path, "-") == 0)
        return read_stream(stdin, out);
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return io_failure("open");
    tsvm_status *status = read_stream(stream, out);
    fclose(stream);
    return status;
}

tsvm_status *write_and_free(tsvm_status *status, const char *path, buffer content) {
    status = status ? about(path, status) : tsvm_write_file(path, content.bytes, content.size);
    free(content.bytes);
    return status;
}

tsvm_status *print_to_buffer(printer *print, const void *subject, buffer *out) {
    *out = (buffer){0};
    char *text = NULL;
    FILE *stream = open_memstream(&text, &out->size);
    if (!stream)
        return out_of_memory();
    tsvm_status *status = print(stream, subject);
    bool failed = ferror(stream);
    failed |= fclose(stream) != 0 || !text;
    out->bytes = text;
    return !status && failed ? out_of_memory() : status;
}
