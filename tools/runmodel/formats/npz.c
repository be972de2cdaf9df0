/* NumPy's .npz files, through libzip: a zip file of .npy files. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/formats/npy.h"
#include "tools/runmodel/values.h"
#include "tools/support/lazy_library.h"

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(zip_close) F(zip_discard) F(zip_fclose) F(zip_file_add) F(zip_fopen_index) F(zip_fread)      \
    F(zip_get_num_entries) F(zip_open_from_source) F(zip_set_file_compression)                     \
    F(zip_source_buffer_create) F(zip_source_close) F(zip_source_free) F(zip_source_keep)          \
    F(zip_source_open) F(zip_source_read) F(zip_source_stat) F(zip_stat_index) F(zip_strerror)
LAZY_LIBRARY(libzip, ZIP_SONAME, FUNCTIONS)
/* clang-format on */

static tsvm_status *read_record(zip_t *zip, const zip_stat_t *record, tsvm_value **out) {
    zip_file_t *file = libzip.zip_fopen_index(zip, record->index, 0);
    if (!file)
        return failure(TSVM_ERR_FORMAT, "%s", libzip.zip_strerror(zip));
    char *bytes = malloc(record->size ? record->size : 1), beyond;
    tsvm_status *status = bytes ? NULL : out_of_memory();
    /* Reading past the end is what tests the checksum. */
    if (!status && ((uint64_t)libzip.zip_fread(file, bytes, record->size) != record->size ||
                    libzip.zip_fread(file, &beyond, 1) != 0))
        status = failure(TSVM_ERR_FORMAT, "the array is damaged");
    if (!status)
        status = npy_decode(bytes, record->size, out);
    libzip.zip_fclose(file);
    free(bytes);
    return status;
}

static tsvm_status *read_records(zip_t *zip, values *keys, values *items) {
    for (int64_t i = 0; i < libzip.zip_get_num_entries(zip, 0); i++) {
        zip_stat_t record;
        tsvm_value *key, *item = NULL;
        if (libzip.zip_stat_index(zip, (uint64_t)i, 0, &record) != 0)
            return failure(TSVM_ERR_FORMAT, "%s", libzip.zip_strerror(zip));
        const char *dot = strrchr(record.name, '.');
        TRY(tsvm_value_new_string(record.name,
                                  dot ? (size_t)(dot - record.name) : strlen(record.name), &key));
        TRY(values_add(keys, key));
        TRY(about(record.name, read_record(zip, &record, &item)));
        TRY(values_add(items, item));
    }
    return NULL;
}

tsvm_status *npz_decode(buffer content, tsvm_value **out) {
    TRY(libzip_open());
    zip_source_t *source = libzip.zip_source_buffer_create(content.bytes, content.size, 0, NULL);
    zip_t *zip = source ? libzip.zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;
    if (!zip) {
        libzip.zip_source_free(source);
        return failure(TSVM_ERR_FORMAT, "the .npz file is truncated or damaged");
    }
    values keys = {0}, items = {0};
    tsvm_status *status = read_records(zip, &keys, &items);
    libzip.zip_discard(zip);
    return values_to_dict(status, &keys, &items, out);
}

/* Takes the content. */
static tsvm_status *add_record(zip_t *zip, const char *name, buffer content) {
    zip_source_t *source = libzip.zip_source_buffer_create(content.bytes, content.size, true, NULL);
    if (!source) {
        free(content.bytes);
        return out_of_memory();
    }
    int64_t index = libzip.zip_file_add(zip, name, source, ZIP_FL_ENC_GUESS);
    if (index < 0)
        libzip.zip_source_free(source);
    if (index < 0 || libzip.zip_set_file_compression(zip, (uint64_t)index, ZIP_CM_STORE, 0) != 0)
        return failure(TSVM_ERR_IO, "%s", libzip.zip_strerror(zip));
    return NULL;
}

static tsvm_status *add_array(zip_t *zip, const char *path, const tsvm_value *value) {
    tsvm_value *tensor;
    bool real = tsvm_value_kind(value) == TSVM_FLOAT;
    TRY(conform_tensor(value, real ? TSVM_FLOAT64 : NO_CAST, &tensor));
    buffer content;
    tsvm_status *status = npy_encode(tensor, &content);
    tsvm_value_free(tensor);
    char *name;
    if (status || asprintf(&name, "%s.npy", *path ? path : "result") < 0) {
        free(content.bytes);
        return status ? status : out_of_memory();
    }
    status = add_record(zip, name, content);
    free(name);
    return status;
}

static tsvm_status *add_arrays(zip_t *zip, const char *path, const tsvm_value *value, int depth) {
    if (tsvm_value_kind(value) == TSVM_NONE)
        return NULL;
    if (!is_container(value))
        return about(*path ? path : "result", add_array(zip, path, value));
    TRY(check_depth(depth));
    for (size_t i = 0; i < tsvm_value_count(value); i++) {
        char *inner;
        TRY(path_of_item(path, value, i, &inner));
        tsvm_status *status = add_arrays(zip, inner, tsvm_value_item(value, i), depth + 1);
        free(inner);
        TRY(status);
    }
    return NULL;
}

static tsvm_status *read_back(zip_source_t *source, buffer *out) {
    zip_stat_t facts;
    if (libzip.zip_source_stat(source, &facts) != 0 || !(out->bytes = malloc(facts.size)) ||
        libzip.zip_source_open(source) != 0)
        return out_of_memory();
    out->size = (size_t)libzip.zip_source_read(source, out->bytes, facts.size);
    libzip.zip_source_close(source);
    return out->size == facts.size ? NULL : out_of_memory();
}

tsvm_status *npz_save(const tsvm_value *value, const char *path) {
    TRY(libzip_open());
    zip_source_t *memory = libzip.zip_source_buffer_create(NULL, 0, false, NULL);
    zip_t *zip = memory ? libzip.zip_open_from_source(memory, ZIP_TRUNCATE, NULL) : NULL;
    if (!zip) {
        libzip.zip_source_free(memory);
        return out_of_memory();
    }
    libzip.zip_source_keep(memory);
    tsvm_status *status = add_arrays(zip, "", value, 0);
    if (!status && libzip.zip_get_num_entries(zip, 0) == 0)
        status = failure(TSVM_ERR_TYPE, "the result holds no array");
    if (!status && libzip.zip_close(zip) != 0)
        status = failure(TSVM_ERR_IO, "%s", libzip.zip_strerror(zip));
    buffer content = {0};
    if (status)
        libzip.zip_discard(zip);
    else
        status = read_back(memory, &content);
    libzip.zip_source_free(memory);
    return write_and_free(status, path, content);
}
