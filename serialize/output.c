/* Writes a file under a temporary name and then renames it. */
#include "serialize/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "serialize/file.h"

enum { PENDING_LIMIT = 1 << 16, MOST_ATTEMPTS = 1000 };

/* In the target's own folder, since a rename does not cross file systems. */
static tsvm_status *create_temporary(tsvm_output *output) {
    const char *path = tsvm_text_string(&output->path), *slash = strrchr(path, '/');
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        tsvm_text_free(&output->temporary);
        output->temporary = (tsvm_text){0};
        tsvm_text_printf(&output->temporary, "%.*s.tsvm-%d-%d.tmp",
                         slash ? (int)(slash + 1 - path) : 0, path, (int)getpid(), attempt);
        TSVM_TRY(tsvm_text_check(&output->temporary));
        output->descriptor = open(tsvm_text_string(&output->temporary),
                                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (output->descriptor >= 0 || errno != EEXIST)
            break;
    }
    return output->descriptor < 0 ? tsvm_io_error("create") : NULL;
}

tsvm_status *tsvm_output_begin(tsvm_output *output, const char *path) {
    *output = (tsvm_output){.descriptor = -1};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return output->descriptor < 0 ? tsvm_io_error("write") : NULL;
    }
    /* A symbolic link stays, and the file that it names is replaced. */
    char resolved[PATH_MAX];
    if (exists && realpath(path, resolved))
        path = resolved;
    tsvm_text_add(&output->path, path, strlen(path));
    TSVM_TRY(tsvm_text_check(&output->path));
    TSVM_TRY(create_temporary(output));
    if (exists)
        (void)fchmod(output->descriptor, old.st_mode & 0777); /* some file systems have no modes */
    return NULL;
}

static tsvm_status *write_all(int descriptor, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            return tsvm_io_error("write");
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return NULL;
}

static tsvm_status *flush(tsvm_output *output) {
    size_t length = output->pending.length;
    output->pending.length = 0;
    return write_all(output->descriptor, output->pending.bytes, length);
}

tsvm_status *tsvm_output_write(tsvm_output *output, const void *bytes, size_t size) {
    output->position += size;
    if (output->pending.length + size > PENDING_LIMIT)
        TSVM_TRY(flush(output));
    if (size > PENDING_LIMIT)
        return write_all(output->descriptor, bytes, size);
    if (size > 0)
        tsvm_text_add(&output->pending, bytes, size);
    return tsvm_text_check(&output->pending);
}

tsvm_status *tsvm_output_drain(tsvm_output *output, tsvm_text *text) {
    TSVM_TRY(tsvm_text_check(text));
    size_t length = text->length;
    text->length = 0;
    return tsvm_output_write(output, text->bytes, length);
}

tsvm_status *tsvm_output_sync(tsvm_output *output) {
    TSVM_TRY(flush(output));
    bool failed = output->temporary.length > 0 && fsync(output->descriptor) != 0 && errno != EINVAL;
    return failed ? tsvm_io_error("write") : NULL;
}

tsvm_status *tsvm_output_finish(tsvm_output *output, tsvm_status *status) {
    if (!status)
        status = flush(output);
    if (output->descriptor >= 0) {
        if (close(output->descriptor) != 0 && !status)
            status = tsvm_io_error("write");
        const char *temporary = tsvm_text_string(&output->temporary);
        if (*temporary && !status && rename(temporary, tsvm_text_string(&output->path)) != 0)
            status = tsvm_io_error("replace");
        if (*temporary && status)
            unlink(temporary);
    }
    tsvm_text_free(&output->path);
    tsvm_text_free(&output->temporary);
    tsvm_text_free(&output->pending);
    return status;
}
