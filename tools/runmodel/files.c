/* Reading and writing whole files. */
#include "tools/runmodel/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static tsvm_status *io_failure(const char *verb) {
    return failure(TSVM_ERR_IO, "cannot %s the file: %s", verb, strerror(errno));
}

tsvm_status *read_stream(FILE *stream, buffer *out) {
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

tsvm_status *open_input(const char *path, FILE **out) {
    *out = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    return *out ? NULL : io_failure("open");
}

void close_input(FILE *stream) {
    if (stream && stream != stdin)
        fclose(stream);
}

tsvm_status *read_file(const char *path, buffer *out) {
    *out = (buffer){0};
    FILE *stream;
    TRY(open_input(path, &stream));
    tsvm_status *status = read_stream(stream, out);
    close_input(stream);
    return status;
}

bool is_folder(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool is_pipe(FILE *stream) {
    struct stat facts;
    return fstat(fileno(stream), &facts) == 0 &&
           (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode));
}

size_t peek_pipe(FILE *stream, void *bytes, size_t size) {
    int source = fileno(stream), copy[2];
    ssize_t got = recv(source, bytes, size, MSG_PEEK | MSG_WAITALL);
    if (got >= 0 || pipe(copy) != 0)
        return got > 0 ? (size_t)got : 0;
    /* tee waits only for the first byte, so it is repeated while there is a writer. */
    for (bool last = false; (got = tee(source, copy[1], size, 0)) > 0;) {
        got = read(copy[0], bytes, (size_t)got);
        if (last || (size_t)got == size)
            break;
        last = poll(&(struct pollfd){source}, 1, 1) != 0;
    }
    close(copy[0]);
    close(copy[1]);
    return got > 0 ? (size_t)got : 0;
}

tsvm_status *make_folders_for(const char *path) {
    char *folder = strdup(path);
    if (!folder)
        return out_of_memory();
    tsvm_status *status = NULL;
    for (char *slash = folder; !status && (slash = strchr(slash + 1, '/')); *slash = '/') {
        /* Back out of a new folder, the name could lead to an input that no check has seen. */
        bool climbs = strstr(slash, "/../");
        *slash = 0;
        if (access(folder, F_OK) != 0 && (climbs || (mkdir(folder, 0777) != 0 && errno != EEXIST)))
            status = failure(TSVM_ERR_IO, "cannot make the folder %s: %s", folder,
                             climbs ? "it is followed by .." : strerror(errno));
    }
    free(folder);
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
