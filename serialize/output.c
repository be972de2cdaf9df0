/* Writes a file under a temporary name, and then puts it in place. */
#include "serialize/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "serialize/file.h"
#include "vm/api/handles.h"

enum { PENDING_LIMIT = 1 << 16, MOST_ATTEMPTS = 1000, MOST_LINKS = 40 };

/* With the last slash. */
static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

/* Such a link, which /dev/stdout leads to, stands for an open file and not for a name. */
static bool is_in_proc(const struct stat *link) {
    struct stat proc;
    return lstat("/proc/self", &proc) == 0 && proc.st_dev == link->st_dev;
}

/* Leaves the name at the end of the symbolic links, which need not exist yet. */
static tsvm_status *follow_links(tsvm_text *path, bool *is_descriptor) {
    char target[PATH_MAX];
    struct stat facts;
    for (int links = 0; links < MOST_LINKS; links++) {
        TSVM_TRY(tsvm_text_check(path));
        const char *name = tsvm_text_string(path);
        if (lstat(name, &facts) != 0 || !S_ISLNK(facts.st_mode) ||
            (*is_descriptor = is_in_proc(&facts)))
            return NULL;
        ssize_t length = readlink(name, target, sizeof target);
        if (length <= 0)
            return tsvm_io_error("create");
        path->length = target[0] == '/' ? 0 : folder_length(name);
        tsvm_text_add(path, target, (size_t)length);
    }
    errno = ELOOP;
    return tsvm_io_error("create");
}

/* In the target's own folder, since a rename does not cross file systems. */
static tsvm_status *create_temporary(tsvm_output *output, mode_t mode) {
    const char *path = tsvm_text_string(&output->path);
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        output->temporary.length = 0;
        tsvm_text_printf(&output->temporary, "%.*s.tsvm-%d-%d.tmp", (int)folder_length(path), path,
                         (int)getpid(), attempt);
        TSVM_TRY(tsvm_text_check(&output->temporary));
        output->descriptor =
            open(tsvm_text_string(&output->temporary), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (output->descriptor >= 0 || errno != EEXIST)
            break;
    }
    return output->descriptor < 0 ? tsvm_io_error("create") : NULL;
}

static bool has_access_list(int descriptor) {
    return fgetxattr(descriptor, "system.posix_acl_access", NULL, 0) > 0;
}

/* Whether the temporary file could be made the old one's equal in all but its content. */
static bool copy_identity(const tsvm_output *output, const struct stat *old) {
    return old->st_nlink == 1 && !has_access_list(output->old) &&
           !has_access_list(output->descriptor) &&
           fchown(output->descriptor, old->st_uid, old->st_gid) == 0 &&
           fchmod(output->descriptor, old->st_mode & 0777) == 0;
}

tsvm_status *tsvm_output_begin(tsvm_output *output, const char *path) {
    /* A rename would not ask whether the old file may be written. */
    *output = (tsvm_output){.descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY)};
    struct stat old;
    bool exists = output->descriptor >= 0, is_descriptor = false;
    if (exists ? fstat(output->descriptor, &old) != 0 : errno != ENOENT)
        return tsvm_io_error("write");
    if (exists && !S_ISREG(old.st_mode))
        return NULL;
    tsvm_text_add(&output->path, path, strlen(path));
    TSVM_TRY(follow_links(&output->path, &is_descriptor));
    if (!exists)
        return create_temporary(output, 0666);
    if (is_descriptor)
        return lseek(output->descriptor, 0, SEEK_END) < 0 ? tsvm_io_error("write") : NULL;
    output->replaces = true;
    output->old = output->descriptor;
    output->descriptor = -1;
    TSVM_TRY(create_temporary(output, 0600));
    output->in_place = !copy_identity(output, &old);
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

/* Before any old byte is touched, so that a full disk is found while they are whole. */
static tsvm_status *reserve(int descriptor, off_t size) {
    struct stat before;
    if (fstat(descriptor, &before) != 0)
        return tsvm_io_error("write");
    if (size == 0 || fallocate(descriptor, 0, 0, size) == 0 || errno == EOPNOTSUPP)
        return NULL;
    tsvm_status *status = tsvm_io_error("write");
    return ftruncate(descriptor, before.st_size) == 0
               ? status
               : tsvm_status_note(status, "zeros may follow the old content");
}

static tsvm_status *copy_over_old(tsvm_output *output) {
    off_t size = (off_t)output->position, done = 0;
    TSVM_TRY(reserve(output->old, size));
    ssize_t sent = 1;
    while (done < size && (sent > 0 || (sent < 0 && errno == EINTR)))
        sent = sendfile(output->old, output->descriptor, &done, (size_t)(size - done));
    if (done == size && ftruncate(output->old, size) == 0 &&
        (fsync(output->old) == 0 || errno == EINVAL))
        return NULL;
    tsvm_status *status = tsvm_io_error("write");
    status = tsvm_status_note(status, "the new content is kept in %s", output->temporary.bytes);
    output->temporary.length = 0;
    return status;
}

/* Empties the temporary name where that file is not to be removed. */
static tsvm_status *put_in_place(tsvm_output *output) {
    if (output->in_place)
        return copy_over_old(output);
    /* Some file systems report a failed write only when a descriptor is closed. */
    if (close(fcntl(output->descriptor, F_DUPFD_CLOEXEC, 0)) != 0)
        return tsvm_io_error("write");
    if (rename(output->temporary.bytes, tsvm_text_string(&output->path)) == 0) {
        output->temporary.length = 0;
        return NULL;
    }
    /* A file that is mounted on its own, as into a container, can't be renamed over. */
    return errno == EBUSY && output->replaces ? copy_over_old(output) : tsvm_io_error("replace");
}

tsvm_status *tsvm_output_finish(tsvm_output *output, tsvm_status *status) {
    if (!status)
        status = output->replaces ? tsvm_output_sync(output) : flush(output);
    if (!status && output->temporary.length > 0)
        status = put_in_place(output);
    if (output->descriptor >= 0 && output->temporary.length > 0)
        unlink(output->temporary.bytes);
    if (output->descriptor >= 0 && close(output->descriptor) != 0 && !status)
        status = tsvm_io_error("write");
    if (output->replaces)
        close(output->old);
    tsvm_text_free(&output->path);
    tsvm_text_free(&output->temporary);
    tsvm_text_free(&output->pending);
    return status;
}

tsvm_status *tsvm_write_file(const char *path, const void *bytes, size_t size) {
    TSVM_TRY(tsvm_check_given(path, "path"));
    TSVM_TRY(size > 0 ? tsvm_check_given(bytes, "bytes") : NULL);
    tsvm_output output;
    tsvm_status *status = tsvm_output_begin(&output, path);
    if (!status)
        status = tsvm_output_write(&output, bytes, size);
    return tsvm_status_prefix(tsvm_output_finish(&output, status), "%s: ", path);
}
