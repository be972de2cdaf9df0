/* A whole file in memory: a copy of its own, or on request a mapping. */
#include "serialize/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "serialize/crc32.h"
#include "vm/base/portable.h"
#include "vm/value/containers.h"
#include "vm/value/eviction.h"

/* One thread reads a segment, which is a huge page's worth, a piece at a time. A file's `sums` has
 * the CRC-32 from the start of a segment to the end of each of its pieces. */
enum { SEGMENT = 2 << 20, PIECE = 32 << 10, PIECES_IN_SEGMENT = SEGMENT / PIECE };

static void finish_file(void *payload) {
    tsvm_file *file = payload;
    for (size_t i = 0; i < file->replacements.count; i++)
        tsvm_ref_release(&file->replacements.items[i]->ref);
    tsvm_free(file->replacements.items);
    tsvm_free(file->sums);
    tsvm_map_free(&file->replacement_at);
    if (file->holder)
        tsvm_ref_release(&file->holder->ref);
    else if (file->mapped)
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

static tsvm_status *check_size(size_t size, size_t limit) {
    if (limit == 0 || size <= limit)
        return NULL;
    return tsvm_error(TSVM_ERR_MEMORY,
                      "the memory limit of %zu bytes is reached: the file alone has %zu or more",
                      limit, size);
}

/* `expected` only saves growing the buffer, since a pipe states no size. */
static tsvm_status *read_to_end(int descriptor, size_t expected, tsvm_file_options options,
                                tsvm_file *file) {
    enum { FIRST_GUESS = 1 << 16, BETWEEN_POLLS = 2 << 20 };
    TSVM_ARRAY(uint8_t) all = {0};
    for (;;) {
        size_t least = file->size > expected ? file->size : expected;
        TSVM_TRY(check_size(least, options.memory_limit));
        TSVM_TRY(options.exec ? tsvm_exec_poll(options.exec) : NULL);
        TSVM_TRY(TSVM_RESERVE(&all, least > 0 ? least + 1 : FIRST_GUESS));
        file->bytes = all.items;
        size_t wanted = (size_t)tsvm_min((int64_t)(all.capacity - file->size), BETWEEN_POLLS);
        if (file->size < expected && wanted < BETWEEN_POLLS)
            tsvm_populate(all.items + file->size, wanted);
        ssize_t got = read(descriptor, all.items + file->size, wanted);
        if (got == 0)
            return NULL;
        if (got > 0)
            file->size += (size_t)got;
        else if (errno != EINTR)
            return tsvm_io_error("read");
    }
}

typedef struct {
    const tsvm_exec *exec;
    int descriptor;
    uint8_t *bytes;
    size_t size;
    uint32_t *sums;
    atomic_bool *failed;
} shared_read;

static void read_segments(const void *job, int64_t begin, int64_t end, int worker) {
    enum { RUN = 8 * PIECE }; /* stays in a core's cache */
    (void)worker;
    const shared_read *r = job;
    uint32_t crc = 0;
    for (size_t at = begin * SEGMENT; at < (size_t)end * SEGMENT && at < r->size; at += RUN) {
        size_t size = r->size - at < RUN ? r->size - at : RUN;
        if (at % SEGMENT == 0 && r->size - at < SEGMENT)
            tsvm_populate(r->bytes + at, r->size - at);
        if (*r->failed || tsvm_exec_must_stop(r->exec) ||
            pread(r->descriptor, r->bytes + at, size, (off_t)at) != (ssize_t)size) {
            *r->failed = true;
            return;
        }
        for (size_t i = at; r->sums && i + PIECE <= at + size; i += PIECE)
            r->sums[i / PIECE] = crc = tsvm_crc32(i % SEGMENT ? crc : 0, r->bytes + i, PIECE);
    }
}

/* It leaves the file empty where a read falls short, and read_to_end then finds out why. */
static tsvm_status *read_in_segments(int descriptor, size_t size, tsvm_file_options options,
                                     tsvm_file *file) {
    TSVM_TRY(check_size(size, options.memory_limit));
    if (options.takes_sums)
        TSVM_TRY(tsvm_alloc(size / PIECE * sizeof *file->sums, &file->sums));
    atomic_bool failed = false;
    shared_read job = {options.exec, descriptor, NULL, size, file->sums, &failed};
    TSVM_TRY(tsvm_alloc(size, &job.bytes));
    tsvm_parallel_for(options.exec, tsvm_ceil_div((int64_t)size, SEGMENT), 1, read_segments, &job);
    if (failed) {
        tsvm_free(job.bytes);
        tsvm_file_forget_sums(file);
    } else {
        file->bytes = job.bytes;
        file->size = size;
    }
    return NULL;
}

/* Huge pages make the reading fast. Afterwards the system must not make more of them, which would
 * fill in the pages that packed weights have given back. */
static void freeze_page_sizes(const tsvm_file *file) {
#ifdef MADV_NOHUGEPAGE
    enum { HUGE_PAGE = 2 << 20 };
    size_t before = (uintptr_t)file->bytes % (uintptr_t)sysconf(_SC_PAGESIZE);
    if (file->size >= HUGE_PAGE)
        madvise((void *)(file->bytes - before), before + file->size, MADV_NOHUGEPAGE);
#else
    (void)file;
#endif
}

static tsvm_status *check_unchanged(int descriptor, const struct stat *before) {
    struct stat after;
    if (fstat(descriptor, &after) != 0)
        return tsvm_io_error("read");
    if (after.st_size == before->st_size && after.st_mtim.tv_sec == before->st_mtim.tv_sec &&
        after.st_mtim.tv_nsec == before->st_mtim.tv_nsec)
        return NULL;
    return tsvm_error(TSVM_ERR_IO, "the file changed while it was being read; open it again");
}

static tsvm_status *map_or_read(int descriptor, tsvm_file_options options, tsvm_file *file) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return tsvm_io_error("read");
    if (S_ISDIR(facts.st_mode))
        return tsvm_error(TSVM_ERR_IO, "expected a file, but this is a folder; name the file in "
                                       "it, or the .pt file that it was unzipped from");
    if (S_ISCHR(facts.st_mode) || S_ISBLK(facts.st_mode))
        return tsvm_error(TSVM_ERR_IO, "expected a file or a pipe, but this is a device");
    size_t size = S_ISREG(facts.st_mode) ? (size_t)facts.st_size : 0;
    if (options.maps && size > 0) {
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (bytes != MAP_FAILED) {
            *file = (tsvm_file){file->ref, bytes, size, .mapped = true};
            return NULL;
        }
        if (errno == ENOMEM)
            return tsvm_out_of_memory();
    }
    /* A heap would count the bytes for good, though packed weights give theirs back. */
    tsvm_heap *heap = tsvm_heap_enter(NULL);
    tsvm_status *status =
        options.exec && size >= SEGMENT ? read_in_segments(descriptor, size, options, file) : NULL;
    if (!status && !file->bytes)
        status = read_to_end(descriptor, size, options, file);
    tsvm_heap_enter(heap);
    TSVM_TRY(status);
    freeze_page_sizes(file);
    return S_ISREG(facts.st_mode) ? check_unchanged(descriptor, &facts) : NULL;
}

tsvm_status *tsvm_file_open_with(const char *path, tsvm_file_options options, tsvm_file **out) {
    TSVM_TRY(new_file(out));
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return release_on_failure(*out, tsvm_io_error("open"));
    tsvm_status *status = map_or_read(descriptor, options, *out);
    close(descriptor);
    return release_on_failure(*out, status);
}

tsvm_status *tsvm_file_copy(const void *bytes, size_t size, tsvm_file **out) {
    void *copy;
    TSVM_TRY(new_file(out));
    TSVM_TRY(release_on_failure(*out, tsvm_alloc(size, &copy)));
    (*out)->bytes = size > 0 ? memcpy(copy, bytes, size) : copy;
    (*out)->size = size;
    freeze_page_sizes(*out);
    return NULL;
}

tsvm_status *tsvm_file_within(tsvm_storage *part, tsvm_file **out) {
    TSVM_TRY(new_file(out));
    **out = (tsvm_file){(*out)->ref, part->data, part->bytes, tsvm_is_mapped(part), part};
    tsvm_ref_retain(&part->ref);
    return NULL;
}

static void release_file(void *file) {
    tsvm_ref_release(((tsvm_file *)file)->ref);
}

tsvm_status *tsvm_file_recall(const tsvm_file *file, size_t at, tsvm_storage **out) {
    tsvm_storage *part = tsvm_map_get(&file->replacement_at, file->bytes + at, TSVM_BY_ADDRESS);
    *out = NULL;
    return part ? tsvm_storage_borrow(part->data, part->bytes, &part->ref, out) : NULL;
}

/* Retains `part`. */
static tsvm_status *add_replacement(tsvm_file *file, const void *source, tsvm_storage *part) {
    TSVM_TRY(TSVM_PUSH(&file->replacements, part));
    tsvm_ref_retain(&part->ref);
    return tsvm_map_put(&file->replacement_at, source, TSVM_BY_ADDRESS, part);
}

tsvm_status *tsvm_file_replace(const tsvm_file *file, size_t at, size_t bytes,
                               tsvm_storage **part) {
    enum { WORTH_REPLACING = 16 << 10 };
    if (file->mapped || file->policy == TSVM_SOURCE_STAYS || bytes < WORTH_REPLACING)
        return NULL;
    if (file->policy == TSVM_SOURCE_REPLACED) {
        /* Code and debug records inflate far more than weights do, and are soon freed. */
        if ((*part)->bytes / 2 > bytes)
            return NULL;
        tsvm_storage *borrowed;
        TSVM_TRY(add_replacement((tsvm_file *)file, file->bytes + at, *part));
        TSVM_TRY(tsvm_storage_borrow((*part)->data, (*part)->bytes, &(*part)->ref, &borrowed));
        tsvm_ref_release(&(*part)->ref);
        *part = borrowed;
    }
    tsvm_discard_pages(file->bytes + at, bytes);
    return NULL;
}

static tsvm_status *copy_part(const tsvm_file *file, size_t at, size_t bytes, tsvm_storage **out) {
    enum { RUN = 16 << 20 };
    TSVM_TRY(tsvm_storage_new(bytes, out));
    for (size_t done = 0; done < bytes; done += RUN) {
        size_t size = bytes - done < RUN ? bytes - done : RUN;
        memcpy((char *)(*out)->data + done, file->bytes + at + done, size);
        if (file->policy != TSVM_SOURCE_STAYS && done + size < bytes)
            tsvm_discard_pages(file->bytes + at + done, size);
    }
    tsvm_status *status = tsvm_file_replace(file, at, bytes, out);
    if (status) {
        tsvm_ref_release(&(*out)->ref);
        *out = NULL;
    }
    return status;
}

tsvm_status *tsvm_file_part(const tsvm_file *file, size_t at, size_t bytes, tsvm_storage **out) {
    const uint8_t *data = file->bytes + at;
    *out = NULL;
    if (bytes > 0)
        TSVM_TRY(tsvm_file_recall(file, at, out));
    if (*out)
        return NULL;
    if (file->ref && (uintptr_t)data % 16 == 0) {
        TSVM_TRY(tsvm_storage_wrap((void *)data, bytes, release_file, (void *)file, out));
        tsvm_ref_retain(file->ref);
        (*out)->copy_on_write = true;
        return NULL;
    }
    return copy_part(file, at, bytes, out);
}

static void unmap_storage(void *storage) {
    munmap(((tsvm_storage *)storage)->data, ((tsvm_storage *)storage)->bytes);
}

tsvm_status *tsvm_file_vacate(tsvm_storage *part, tsvm_storage **former) {
    tsvm_file *file = part->owner;
    *former = NULL;
    /* A file within another is checked as a whole when it is read again. */
    if (part->release != release_file || file->mapped || file->holder)
        return NULL;
    void *data =
        mmap(NULL, part->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    tsvm_storage *blank;
    tsvm_status *status = tsvm_storage_wrap(data, part->bytes, unmap_storage, NULL, &blank);
    if (status) {
        munmap(data, part->bytes);
        return status;
    }
    blank->owner = blank;
    status = add_replacement(file, part->data, blank);
    tsvm_ref_release(&blank->ref);
    TSVM_TRY(status);
    TSVM_TRY(tsvm_storage_borrow(part->data, part->bytes, file->ref, former));
    part->data = data;
    return NULL;
}

bool tsvm_is_mapped(const tsvm_storage *storage) {
    return storage->release == release_file && ((const tsvm_file *)storage->owner)->mapped;
}

void tsvm_drop_pages(const tsvm_storage *storage, size_t at, size_t bytes) {
    if (!tsvm_is_mapped(storage))
        return;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), start = (uintptr_t)storage->data + at;
    uintptr_t first = (start + page - 1) / page * page, end = (start + bytes) / page * page;
    if (first < end)
        madvise((void *)first, end - first, MADV_DONTNEED);
}

/* Of the bytes from `at` up to `end`, as they were read. */
static uint32_t crc32_from_sums(const tsvm_file *file, size_t at, size_t end) {
    size_t piece = (at + PIECE - 1) / PIECE, last = end / PIECE;
    uint32_t crc = tsvm_crc32(0, file->bytes + at, piece * PIECE - at);
    for (size_t next; piece < last; piece = next) {
        next = (piece / PIECES_IN_SEGMENT + 1) * PIECES_IN_SEGMENT;
        next = next < last ? next : last;
        /* Combining is linear, so this also takes out what the segment holds before the piece. */
        uint32_t before = piece % PIECES_IN_SEGMENT ? file->sums[piece - 1] : 0;
        crc = (uint32_t)crc32_combine(crc ^ before, file->sums[next - 1],
                                      (z_off_t)((next - piece) * PIECE));
    }
    return tsvm_crc32(crc, file->bytes + last * PIECE, end - last * PIECE);
}

uint32_t tsvm_storage_crc32(const tsvm_storage *storage) {
    enum { RUN = 4 << 20, WORTH_DROPPING = 128 << 10 };
    const tsvm_file *file = storage->release == release_file ? storage->owner : NULL;
    if (file && file->sums && storage->bytes >= 2 * PIECE) {
        size_t at = (size_t)((const uint8_t *)storage->data - file->bytes);
        return crc32_from_sums(file, at, at + storage->bytes);
    }
    uint32_t crc = 0;
    for (size_t at = 0; at < storage->bytes; at += RUN) {
        size_t size = storage->bytes - at < RUN ? storage->bytes - at : RUN;
        crc = tsvm_crc32(crc, (const char *)storage->data + at, size);
        if (size >= WORTH_DROPPING)
            tsvm_drop_pages(storage, at, size);
    }
    return crc;
}

void tsvm_file_forget_sums(tsvm_file *file) {
    tsvm_free(file->sums);
    file->sums = NULL;
}
