/* Reads zip files through their central directory, since PyTorch's local headers hold no sizes. */
#include "serialize/zip.h"

#include <stdlib.h>

#include "serialize/bytes.h"
#include "serialize/deflate.h"
#include "serialize/zip_format.h"
#include "vm/base/arena.h"
#include "vm/value/containers.h"

typedef struct {
    const char *name; /* below the root folder */
    uint64_t header_at, stored_size, size;
    uint32_t crc;
    uint16_t method, flags;
} record;

struct tsvm_zip {
    tsvm_ref *ref;
    const tsvm_file *file;
    size_t root_length;
    bool verify;
    tsvm_arena arena;
    record *records;
    size_t count;
};

typedef struct {
    uint64_t at, size, count;
} directory;

static void finish_zip(void *payload) {
    tsvm_zip *zip = payload;
    tsvm_arena_free(&zip->arena);
    if (zip->file->ref)
        tsvm_ref_release(zip->file->ref);
}

static const tsvm_opaque_class zip_class = {"zip", finish_zip};

static tsvm_status *damaged(const char *what) {
    return tsvm_error(TSVM_ERR_FORMAT, "the zip file is damaged: %s", what);
}

static bool within(const tsvm_zip *zip, uint64_t at, uint64_t size) {
    return at <= zip->file->size && size <= zip->file->size - at;
}

static bool has_header(const tsvm_zip *zip, uint64_t at, uint32_t signature, size_t size) {
    return within(zip, at, size) && tsvm_get_little(zip->file->bytes + at, 4) == signature;
}

static tsvm_status *find_directory(const tsvm_zip *zip, directory *out) {
    /* Only a comment follows the end record. */
    size_t end = zip->file->size;
    while (!has_header(zip, end, ZIP_END, ZIP_END_SIZE)) {
        if (end == 0 || zip->file->size - end > ZIP_END_SIZE + UINT16_MAX)
            return tsvm_error(TSVM_ERR_FORMAT,
                              "the file is truncated: its %zu bytes do not end with a zip "
                              "directory; copy or download it again",
                              zip->file->size);
        end--;
    }
    const uint8_t *header = zip->file->bytes + end;
    *out = (directory){tsvm_get_little(header + 16, 4), tsvm_get_little(header + 12, 4),
                       tsvm_get_little(header + 10, 2)};
    uint64_t locator = end - ZIP_END64_LOCATOR_SIZE;
    if (has_header(zip, locator, ZIP_END64_LOCATOR, ZIP_END64_LOCATOR_SIZE)) {
        uint64_t end64 = tsvm_get_little(zip->file->bytes + locator + 8, 8);
        if (!has_header(zip, end64, ZIP_END64, ZIP_END64_SIZE))
            return damaged("its zip64 end record is missing");
        header = zip->file->bytes + end64;
        *out = (directory){tsvm_get_little(header + 48, 8), tsvm_get_little(header + 40, 8),
                           tsvm_get_little(header + 32, 8)};
    }
    if (!within(zip, out->at, out->size) || out->count > out->size / ZIP_DIRECTORY_ENTRY_SIZE)
        return damaged("its directory does not fit in it");
    return NULL;
}

static void read_zip64_field(const uint8_t *fields, size_t size, record *entry) {
    while (size >= 4) {
        size_t length =
            (size_t)tsvm_min((int64_t)tsvm_get_little(fields + 2, 2), (int64_t)size - 4);
        if (tsvm_get_little(fields, 2) == ZIP_FIELD_ZIP64) {
            uint64_t *numbers[] = {&entry->size, &entry->stored_size, &entry->header_at};
            for (size_t i = 0, at = 0; i < TSVM_COUNT_OF(numbers) && at + 8 <= length; i++) {
                if (*numbers[i] == UINT32_MAX) {
                    *numbers[i] = tsvm_get_little(fields + 4 + at, 8);
                    at += 8;
                }
            }
            return;
        }
        fields += 4 + length;
        size -= 4 + length;
    }
}

/* Reads the entry at `*at`, and moves past it. */
static tsvm_status *read_entry(tsvm_zip *zip, uint64_t *at, record *out) {
    if (!has_header(zip, *at, ZIP_DIRECTORY_ENTRY, ZIP_DIRECTORY_ENTRY_SIZE))
        return damaged("an entry of its directory is missing");
    const uint8_t *header = zip->file->bytes + *at, *name = header + ZIP_DIRECTORY_ENTRY_SIZE;
    size_t name_length = tsvm_get_little(header + 28, 2), fields = tsvm_get_little(header + 30, 2);
    size_t size = ZIP_DIRECTORY_ENTRY_SIZE + name_length + fields + tsvm_get_little(header + 32, 2);
    if (!within(zip, *at, size) || name_length == 0 || memchr(name, 0, name_length))
        return damaged("an entry of its directory has no proper name");
    *at += size;
    *out = (record){.flags = (uint16_t)tsvm_get_little(header + 8, 2),
                    .method = (uint16_t)tsvm_get_little(header + 10, 2),
                    .crc = (uint32_t)tsvm_get_little(header + 16, 4),
                    .stored_size = tsvm_get_little(header + 20, 4),
                    .size = tsvm_get_little(header + 24, 4),
                    .header_at = tsvm_get_little(header + 42, 4)};
    read_zip64_field(name + name_length, fields, out);
    return tsvm_arena_string(&zip->arena, (const char *)name, name_length, &out->name);
}

static tsvm_status *read_directory(tsvm_zip *zip) {
    directory found = {0};
    TSVM_TRY(find_directory(zip, &found));
    TSVM_TRY(tsvm_arena_alloc(&zip->arena, found.count, sizeof(record), &zip->records));
    uint64_t at = found.at, stored = 0, inflated = 0;
    for (uint64_t i = 0; i < found.count; i++) {
        record entry = {0};
        TSVM_TRY(read_entry(zip, &at, &entry));
        /* Records that overlap could make a small file cost any amount of work. */
        if (!within(zip, stored, entry.stored_size))
            return damaged("its records are larger than it is");
        stored += entry.stored_size;
        if (entry.method != ZIP_STORED) {
            TSVM_TRY(tsvm_check_inflated_size(entry.size, zip->file->size));
            TSVM_TRY(tsvm_check_inflated_size(inflated += entry.size, zip->file->size));
        }
        if (entry.name[strlen(entry.name) - 1] != '/' && strncmp(entry.name, "__MACOSX/", 9) != 0)
            zip->records[zip->count++] = entry;
    }
    if (at != found.at + found.size)
        return damaged("its directory is not of the size that it states");
    return NULL;
}

/* Compares as strcasecmp does in the C locale. */
static int compare_folded(const char *a, const char *b) {
    for (;; a++, b++) {
        int x = *a >= 'A' && *a <= 'Z' ? *a - 'A' + 'a' : (unsigned char)*a;
        int y = *b >= 'A' && *b <= 'Z' ? *b - 'A' + 'a' : (unsigned char)*b;
        if (x != y || x == 0)
            return x - y;
    }
}

static int by_folded_name(const void *a, const void *b) {
    return compare_folded(((const record *)a)->name, ((const record *)b)->name);
}

static int by_name(const void *a, const void *b) {
    int order = by_folded_name(a, b);
    return order ? order : strcmp(((const record *)a)->name, ((const record *)b)->name);
}

static bool marks_root(const char *name) {
    return compare_folded(name, "data.pkl") == 0 || strcmp(name, "archive_format") == 0 ||
           strcmp(name, "serialized_exported_program.json") == 0;
}

/* The root is the outermost folder that holds a record which marks one, or else the first record's.
 * Records outside it are dropped. */
static void enter_root(tsvm_zip *zip) {
    const char *root = zip->records[0].name, *slash = strchr(root, '/');
    zip->root_length = slash ? (size_t)(slash + 1 - root) : 0;
    bool found = false;
    for (size_t i = 0; i < zip->count; i++) {
        const char *name = zip->records[i].name;
        slash = strrchr(name, '/');
        size_t length = slash ? (size_t)(slash + 1 - name) : 0;
        if (marks_root(name + length) && (!found || length < zip->root_length)) {
            found = true;
            root = name;
            zip->root_length = length;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < zip->count; i++) {
        if (strncmp(zip->records[i].name, root, zip->root_length) == 0) {
            zip->records[kept] = zip->records[i];
            zip->records[kept++].name += zip->root_length;
        }
    }
    zip->count = kept;
}

static tsvm_status *index_records(tsvm_zip *zip) {
    TSVM_TRY(read_directory(zip));
    if (zip->count == 0)
        return NULL;
    enter_root(zip);
    qsort(zip->records, zip->count, sizeof(record), by_name);
    for (size_t i = 1; i < zip->count; i++)
        if (strcmp(zip->records[i - 1].name, zip->records[i].name) == 0)
            return tsvm_error(TSVM_ERR_FORMAT, "the zip file has two records named %s",
                              zip->records[i].name);
    return NULL;
}

tsvm_status *tsvm_zip_open(const tsvm_file *file, bool verify, tsvm_zip **out) {
    *out = NULL;
    tsvm_value holder;
    TSVM_TRY(tsvm_opaque_new(&zip_class, sizeof(tsvm_zip), &holder));
    tsvm_zip *zip = tsvm_opaque_payload(holder, &zip_class);
    *zip = (tsvm_zip){holder.ref, file, .verify = verify};
    if (file->ref)
        tsvm_ref_retain(file->ref);
    tsvm_status *status = index_records(zip);
    if (status)
        tsvm_zip_release(zip);
    else
        *out = zip;
    return status;
}

void tsvm_zip_retain(tsvm_zip *zip) {
    tsvm_ref_retain(zip->ref);
}

void tsvm_zip_release(tsvm_zip *zip) {
    if (zip)
        tsvm_ref_release(zip->ref);
}

size_t tsvm_zip_count(const tsvm_zip *zip) {
    return zip->count;
}

const char *tsvm_zip_name(const tsvm_zip *zip, size_t index) {
    return zip->records[index].name;
}

static const record *find_record(const tsvm_zip *zip, const char *name) {
    record key = {.name = name};
    if (zip->count == 0)
        return NULL;
    const record *exact = bsearch(&key, zip->records, zip->count, sizeof key, by_name);
    return exact ? exact : bsearch(&key, zip->records, zip->count, sizeof key, by_folded_name);
}

bool tsvm_zip_has(const tsvm_zip *zip, const char *name) {
    return find_record(zip, name) != NULL;
}

/* No checksum covers names, so the local header's must agree with the directory's. */
static tsvm_status *find_data(const tsvm_zip *zip, const record *entry, size_t *out) {
    if (!has_header(zip, entry->header_at, ZIP_LOCAL_HEADER, ZIP_LOCAL_HEADER_SIZE))
        return tsvm_error(TSVM_ERR_FORMAT, "damaged: its header is missing");
    const uint8_t *header = zip->file->bytes + entry->header_at;
    const char *full_name = entry->name - zip->root_length;
    size_t name_length = tsvm_get_little(header + 26, 2);
    uint64_t at =
        entry->header_at + ZIP_LOCAL_HEADER_SIZE + name_length + tsvm_get_little(header + 28, 2);
    if (!within(zip, at, entry->stored_size) || name_length != strlen(full_name) ||
        memcmp(header + ZIP_LOCAL_HEADER_SIZE, full_name, name_length) != 0 ||
        (entry->method == ZIP_STORED && entry->size != entry->stored_size))
        return tsvm_error(TSVM_ERR_FORMAT, "damaged: its header does not match the directory");
    *out = at;
    return NULL;
}

static tsvm_status *extract(const tsvm_zip *zip, const record *entry, tsvm_storage **out) {
    if (entry->flags & ZIP_FLAG_ENCRYPTED)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "encrypted; zip the file again with no password");
    if (entry->method != ZIP_STORED && entry->method != ZIP_DEFLATED)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "compressed by method %d, but only stored and deflated records are read",
                          entry->method);
    size_t at = 0;
    TSVM_TRY(find_data(zip, entry, &at));
    if (entry->method == ZIP_STORED)
        return tsvm_file_part(zip->file, at, entry->size, out);
    TSVM_TRY(tsvm_file_recall(zip->file, at, out));
    if (*out)
        return NULL;
    TSVM_TRY(tsvm_storage_new(entry->size, out));
    TSVM_TRY(tsvm_inflate(zip->file->bytes + at, entry->stored_size, (*out)->data, entry->size));
    return tsvm_file_replace(zip->file, at, entry->stored_size, out);
}

tsvm_status *tsvm_zip_read(const tsvm_zip *zip, const char *name, tsvm_storage **out) {
    *out = NULL;
    const record *entry = find_record(zip, name);
    if (!entry)
        return tsvm_error(TSVM_ERR_FORMAT, "the archive lacks the record %s", name);
    tsvm_storage *storage = NULL;
    tsvm_status *status = extract(zip, entry, &storage);
    /* PyTorch writes 0 for each checksum that it skips, and may skip only some. */
    if (!status && zip->verify && entry->crc != 0 && tsvm_storage_crc32(storage) != entry->crc)
        status = tsvm_error(TSVM_ERR_FORMAT, "damaged: its checksum does not match its bytes");
    if (!status)
        *out = storage;
    else if (storage)
        tsvm_ref_release(&storage->ref);
    return tsvm_status_prefix(status, "record %s: ", name);
}
