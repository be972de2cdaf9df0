/* NumPy's .npz files, through libzip: a zip file of .npy files. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/formats/library.h"
#include "tools/runmodel/npy.h"
#include "tools/runmodel/values.h"

#define FUNCTIONS(X)                                                                               \
    X(zip_source_buffer_create)                                                                    \
    X(zip_open_from_source)                                                                        \
    X(zip_source_free)                                                                             \
    X(zip_get_num_entries)                                                                         \
    X(zip_stat_index)                                                                              \
    X(zip_fopen_index)                                                                             \
    X(zip_fread)                                                                                   \
    X(zip_fclose)                                                                                  \
    X(zip_discard)                                                                                 \
    X(zip_source_keep)                                                                             \
    X(zip_source_stat)                                                                             \
    X(zip_source_open)                                                                             \
    X(zip_source_read)                                                                             \
    X(zip_source_close)                                                                            \
    X(zip_file_add)                                                                                \
    X(zip_set_file_compression)                                                                    \
    X(zip_close)                                                                                   \
    X(zip_strerror)
DEFINE_LIBRARY(FUNCTIONS)

typedef struct {
    library lib;
    zip_t *zip;
} archive;

static tsvm_status *read_record(const archive *a, const zip_stat_t *record, tsvm_value **out) {
    zip_file_t *file = a->lib.zip_fopen_index(a->zip, record->index, 0);
    if (!file)
        return failure(TSVM_ERR_FORMAT, "%s", a->lib.zip_strerror(a->zip));
    char *bytes = malloc(record->size ? record->size : 1), beyond;
    tsvm_status *status = bytes ? NULL : out_of_memory();
    /* Reading past the end is what tests the checksum. */
    if (!status && ((uint64_t)a->lib.zip_fread(file, bytes, record->size) != record->size ||
                    a->lib.zip_fread(file, &beyond, 1) != 0))
        status = failure(TSVM_ERR_FORMAT, "the array is damaged");
    if (!status)
        status = npy_decode(bytes, record->size, out);
    a->lib.zip_fclose(file);
    free(bytes);
    return status;
}

static tsvm_status *read_records(const archive *a, values *keys, values *items) {
    for (int64_t i = 0; i < a->lib.zip_get_num_entries(a->zip, 0); i++) {
        zip_stat_t record;
        tsvm_value *key, *item = NULL;
        if (a->lib.zip_stat_index(a->zip, (uint64_t)i, 0, &record) != 0)
            return failure(TSVM_ERR_FORMAT, "%s", a->lib.zip_strerror(a->zip));
        const char *dot = strrchr(record.name, '.');
        TRY(tsvm_value_new_string(record.name,
                                  dot ? (size_t)(dot - record.name) : strlen(record.name), &key));
        TRY(values_add(keys, key));
        TRY(about(record.name, read_record(a, &record, &item)));
        TRY(values_add(items, item));
    }
    return NULL;
}

tsvm_status *npz_decode(buffer content, tsvm_value **out) {
    archive a;
    TRY(load_library(&a.lib));
    zip_source_t *source = a.lib.zip_source_buffer_create(content.bytes, content.size, 0, NULL);
    a.zip = source ? a.lib.zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;
    if (!a.zip) {
        a.lib.zip_source_free(source);
        return failure(TSVM_ERR_FORMAT, "the .npz file is truncated or damaged");
    }
    values keys = {0}, items = {0};
    tsvm_status *status = read_records(&a, &keys, &items);
    a.lib.zip_discard(a.zip);
    return values_to_dict(status, &keys, &items, out);
}

/* Takes the content. */
static tsvm_status *add_record(const archive *a, const char *name, buffer content) {
    zip_source_t *source = a->lib.zip_source_buffer_create(content.bytes, content.size, true, NULL);
    if (!source) {
        free(content.bytes);
        return out_of_memory();
    }
    int64_t index = a->lib.zip_file_add(a->zip, name, source, ZIP_FL_ENC_GUESS);
    if (index < 0)
        a->lib.zip_source_free(source);
    if (index < 0 || a->lib.zip_set_file_compression(a->zip, (uint64_t)index, ZIP_CM_STORE, 0) != 0)
        return failure(TSVM_ERR_IO, "%s", a->lib.zip_strerror(a->zip));
    return NULL;
}

static tsvm_status *add_array(const archive *a, const char *path, const tsvm_value *value) {
    tsvm_value *tensor;
    bool real = tsvm_value_kind(value) == TSVM_FLOAT;
    TRY(conform(value, "Tensor", real ? TSVM_FLOAT64 : NO_CAST, &tensor));
    buffer content;
    tsvm_status *status = npy_encode(tensor, &content);
    tsvm_value_free(tensor);
    char *name;
    if (status || asprintf(&name, "%s.npy", *path ? path : "result") < 0) {
        free(content.bytes);
        return status ? status : out_of_memory();
    }
    status = add_record(a, name, content);
    free(name);
    return status;
}

static tsvm_status *add_arrays(const archive *a, const char *path, const tsvm_value *value,
                               int depth) {
    if (tsvm_value_kind(value) == TSVM_NONE)
        return NULL;
    if (!is_container(value))
        return about(*path ? path : "result", add_array(a, path, value));
    TRY(check_depth(depth));
    for (size_t i = 0; i < tsvm_value_count(value); i++) {
        char *inner;
        TRY(path_of_item(path, value, i, &inner));
        tsvm_status *status = add_arrays(a, inner, tsvm_value_item(value, i), depth + 1);
        free(inner);
        TRY(status);
    }
    return NULL;
}

static tsvm_status *read_back(const archive *a, zip_source_t *source, buffer *out) {
    zip_stat_t facts;
    if (a->lib.zip_source_stat(source, &facts) != 0 || !(out->bytes = malloc(facts.size)) ||
        a->lib.zip_source_open(source) != 0)
        return out_of_memory();
    out->size = (size_t)a->lib.zip_source_read(source, out->bytes, facts.size);
    a->lib.zip_source_close(source);
    return out->size == facts.size ? NULL : out_of_memory();
}

tsvm_status *npz_save(const tsvm_value *value, const char *path) {
    archive a;
    TRY(load_library(&a.lib));
    zip_source_t *memory = a.lib.zip_source_buffer_create(NULL, 0, false, NULL);
    a.zip = memory ? a.lib.zip_open_from_source(memory, ZIP_TRUNCATE, NULL) : NULL;
    if (!a.zip) {
        a.lib.zip_source_free(memory);
        return out_of_memory();
    }
    a.lib.zip_source_keep(memory);
    tsvm_status *status = add_arrays(&a, "", value, 0);
    if (!status && a.lib.zip_get_num_entries(a.zip, 0) == 0)
        status = failure(TSVM_ERR_TYPE, "the result holds no array");
    if (!status && a.lib.zip_close(a.zip) != 0)
        status = failure(TSVM_ERR_IO, "%s", a.lib.zip_strerror(a.zip));
    buffer content = {0};
    if (status)
        a.lib.zip_discard(a.zip);
    else
        status = read_back(&a, memory, &content);
    a.lib.zip_source_free(memory);
    return write_and_free(status, path, content);
}
