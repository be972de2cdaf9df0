/* A whole file in memory: mapped where the system allows it, and else read. */
#include "serialize/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "serialize/crc32.h"
#include "vm/value/containers.h"

static void finish_file(void *payload) {
    tsvm_file *file = payload;
    if (file->mapped)
        munmap((void *)file->bytes, file->size);
    else
        tsvm_free((void *)file->bytes);
}

static const tsvm_opaque_class file_class = {"file", finish_file};

static tsvm_status *new_file(tsvm_file **out) {
    tsvm_value holder;
    TSVM_TRY(tsvm_opaque_new(&file_class, sizeof **out, &holder));
    *out = tsvm_opaque_payload(holder, &file_class);
    (*out)->ref = holder.ref;
    return NULL;
}

static tsvm_status *release_on_failure(tsvm_file *file, tsvm_status *status) {
    if (status)
        tsvm_ref_release(file->ref);
    return status;
}

tsvm_status *tsvm_blame_file(tsvm_status *status) {
    tsvm_code code = tsvm_status_code(status);
    if (code != TSVM_ERR_SHAPE && code != TSVM_ERR_INDEX && code != TSVM_ERR_VALUE)
        return status;
    tsvm_status *blamed = tsvm_status_new(TSVM_ERR_FORMAT, tsvm_status_message(status));
    tsvm_status_free(status);
    return blamed;
}

tsvm_status *tsvm_io_error(const char *verb) {
    char buffer[128];
#ifdef __GLIBC__
    const char *reason = strerror_r(errno, buffer, sizeof buffer);
#else
    const char *reason = strerror_r(errno, buffer, sizeof buffer) == 0 ? buffer : "unknown error";
#endif
    return tsvm_error(TSVM_ERR_IO, "cannot %s the file: %s", verb, reason);
}

static tsvm_status *read_to_end(int descriptor, tsvm_file *file) {
    enum { LEAST_ROOM = 1 << 16 };
    TSVM_ARRAY(uint8_t) all = {0};
    for (;;) {
        TSVM_TRY(TSVM_RESERVE(&all, file->size + LEAST_ROOM));
        file->bytes = all.items;
        ssize_t got = read(descriptor, all.items + file->size, all.capacity - file->size);
        if (got == 0)
            return NULL;
        if (got > 0)
            file->size += (size_t)got;
        else if (errno != EINTR)
            return tsvm_io_error("read");
    }
}

static tsvm_status *map_or_read(int descriptor, tsvm_file *file) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return tsvm_io_error("read");
    if (S_ISDIR(facts.st_mode))
        return tsvm_error(TSVM_ERR_IO, "expected a file, but this is a folder; name the file in "
                                       "it, or the .pt file that it was unzipped from");
    if (S_ISCHR(facts.st_mode) || S_ISBLK(facts.st_mode))
        return tsvm_error(TSVM_ERR_IO, "expected a file or a pipe, but this is a device");
    if (S_ISREG(facts.st_mode) && facts.st_size > 0) {
        void *bytes = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (bytes != MAP_FAILED) {
            *file = (tsvm_file){file->ref, bytes, (size_t)facts.st_size, .mapped = true};
            return NULL;
        }
        if (errno == ENOMEM)
            return tsvm_out_of_memory();
    }
    return read_to_end(descriptor, file);
}

tsvm_status *tsvm_file_open(const char *path, tsvm_file **out) {
    TSVM_TRY(new_file(out));
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return release_on_failure(*out, tsvm_io_error("open"));
    tsvm_status *status = map_or_read(descriptor, *out);
    close(descriptor);
    return release_on_failure(*out, status);
}

tsvm_status *tsvm_file_copy(const void *bytes, size_t size, tsvm_file **out) {
    void *copy;
    TSVM_TRY(new_file(out));
    TSVM_TRY(release_on_failure(*out, tsvm_alloc(size, &copy)));
    (*out)->bytes = size > 0 ? memcpy(copy, bytes, size) : copy;
    (*out)->size = size;
    return NULL;
}

static void release_file(void *file) {
    tsvm_ref_release(((tsvm_file *)file)->ref);
}

tsvm_status *tsvm_file_part(const tsvm_file *file, size_t at, size_t bytes, tsvm_storage **out) {
    const uint8_t *data = file->bytes + at;
    if (file->ref && (uintptr_t)data % 16 == 0) {
        TSVM_TRY(tsvm_storage_wrap((void *)data, bytes, release_file, (void *)file, out));
        tsvm_ref_retain(file->ref);
        (*out)->copy_on_write = true;
        return NULL;
    }
    TSVM_TRY(tsvm_storage_new(bytes, out));
    memcpy((*out)->data, data, bytes);
    return NULL;
}

void tsvm_drop_pages(const tsvm_storage *storage, size_t at, size_t bytes) {
    if (storage->release != release_file || !((const tsvm_file *)storage->owner)->mapped)
        return;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), start = (uintptr_t)storage->data + at;
    uintptr_t first = (start + page - 1) / page * page, end = (start + bytes) / page * page;
    if (first < end)
        madvise((void *)first, end - first, MADV_DONTNEED);
}

uint32_t tsvm_storage_crc32(const tsvm_storage *storage) {
    enum { PIECE = 4 << 20, WORTH_DROPPING = 128 << 10 };
    uint32_t crc = 0;
    for (size_t at = 0; at < storage->bytes; at += PIECE) {
        size_t size = storage->bytes - at < PIECE ? storage->bytes - at : PIECE;
        crc = tsvm_crc32(crc, (const char *)storage->data + at, size);
        if (size >= WORTH_DROPPING)
            tsvm_drop_pages(storage, at, size);
    }
    return crc;
}
