/* Reads weights and constants, in each of the layouts that PyTorch has used. */
#include "loader/export/weights.h"

#include "loader/export/translator.h"
#include "serialize/identify.h"
#include "serialize/unpickle.h"

#define PLAIN_TENSORS_ONLY                                                                         \
    "export the model with plain tensors, as after torchao's unwrap_tensor_subclass"

tsvm_status *tsvm_read_recorded_int(const json_object *number, int64_t *out) {
    const json_object *symbolic = tsvm_json_find(number, "as_expr");
    return tsvm_json_get_int(symbolic ? tsvm_json_find(symbolic, "hint") : number, "as_int", out);
}

tsvm_status *tsvm_read_recorded_ints(const json_object *tensor, const char *key, int64_t *numbers,
                                     size_t *count) {
    json_object *list;
    TSVM_TRY(tsvm_json_get(tensor, key, json_type_array, &list));
    *count = tsvm_json_count(list);
    if (*count > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "a tensor has rank %zu, but the limit is %d", *count,
                          TSVM_MAX_RANK);
    for (size_t d = 0; d < *count; d++)
        TSVM_TRY(tsvm_read_recorded_int(tsvm_json_item(list, d), &numbers[d]));
    return NULL;
}

static tsvm_status *read_config(tsvm_weight_file *file, const char *record) {
    tsvm_storage *text;
    TSVM_TRY(tsvm_zip_read(file->zip, record, &text));
    tsvm_status *status = tsvm_json_parse(text->data, text->bytes, &file->config);
    tsvm_ref_release(&text->ref);
    return tsvm_status_prefix(status, "%s: ", record);
}

/* The tensors view the record, which is a zip file itself. */
static tsvm_status *read_saved_dict(tsvm_weight_file *file, const char *record) {
    tsvm_storage *bytes;
    TSVM_TRY(tsvm_zip_read(file->zip, record, &bytes));
    tsvm_file *inner;
    tsvm_status *status = tsvm_file_within(bytes, &inner);
    tsvm_ref_release(&bytes->ref);
    TSVM_TRY(status);
    tsvm_zip *zip = NULL;
    /* The outer record's checksum has covered these bytes. */
    if (inner->size > 0)
        status = tsvm_zip_open(inner, false, &zip);
    if (zip)
        status = tsvm_unpickle_record(zip, "data", NULL, &file->saved);
    tsvm_zip_release(zip);
    tsvm_ref_release(inner->ref);
    if (tsvm_status_code(status) == TSVM_ERR_UNSUPPORTED)
        status = tsvm_status_note(status, "tsvm runs no pickled code: " PLAIN_TENSORS_ONLY);
    return tsvm_status_prefix(status, "%s: ", record);
}

tsvm_status *tsvm_weight_file_open(const tsvm_zip *zip, const char *program,
                                   tsvm_weight_file_kind kind, tsvm_weight_file *file) {
    const char *oldest =
        kind == TSVM_WEIGHTS ? "serialized_state_dict.pt" : "serialized_constants.pt";
    *file = (tsvm_weight_file){zip, kind == TSVM_WEIGHTS ? "weights" : "constants"};
    if (tsvm_zip_has(zip, oldest))
        return read_saved_dict(file, oldest);
    tsvm_text config = {0}, saved = {0};
    tsvm_text_printf(&config, "data/%s/%s_%s_config.json", file->folder, program, file->folder);
    tsvm_text_printf(&saved, "data/%s/%s.pt", file->folder, program);
    tsvm_status *status = tsvm_text_check(config.failure ? &config : &saved);
    if (!status && tsvm_zip_has(zip, config.bytes))
        status = read_config(file, config.bytes);
    else if (!status && tsvm_zip_has(zip, saved.bytes))
        status = read_saved_dict(file, saved.bytes);
    tsvm_text_free(&config);
    tsvm_text_free(&saved);
    return status;
}

static tsvm_status *find_storage(tsvm_weight_file *file, const char *name, tsvm_storage **out) {
    *out = tsvm_map_get(&file->storages, name, strlen(name));
    if (*out)
        return NULL;
    TSVM_TRY(TSVM_RESERVE(&file->held, file->held.count + 1));
    tsvm_text record = {0};
    tsvm_text_printf(&record, "data/%s/%s", file->folder, name);
    tsvm_status *status = tsvm_text_check(&record);
    if (!status)
        status = tsvm_zip_read(file->zip, record.bytes, out);
    tsvm_text_free(&record);
    TSVM_TRY(status);
    file->held.items[file->held.count++] = *out;
    return tsvm_map_put(&file->storages, name, strlen(name), *out);
}

static tsvm_status *read_wrapper(tsvm_weight_file *file, const json_object *entry,
                                 tsvm_value *out) {
    const char *record;
    tsvm_storage *bytes;
    tsvm_file *inner;
    tsvm_zip *zip = NULL;
    TSVM_TRY(tsvm_json_get_text(entry, "path_name", &record));
    TSVM_TRY(find_storage(file, record, &bytes));
    TSVM_TRY(tsvm_file_within(bytes, &inner));
    bool is_zip = tsvm_identify(inner->bytes, inner->size) == TSVM_FILE_ZIP;
    tsvm_status *status = is_zip ? tsvm_zip_open(inner, false, &zip) : NULL;
    if (zip)
        status = tsvm_unpickle_wrapper(zip, "data", out);
    tsvm_zip_release(zip);
    tsvm_ref_release(inner->ref);
    if (status || out->kind == TSVM_DICT)
        return status;
    tsvm_assign(out, tsvm_none());
    return tsvm_error(
        TSVM_ERR_UNSUPPORTED,
        "it is a pickled tensor subclass, which only Python can make; " PLAIN_TENSORS_ONLY);
}

static tsvm_status *read_view(tsvm_weight_file *file, const json_object *entry, tsvm_value *out) {
    if (json_object_get_boolean(tsvm_json_find(entry, "use_pickle")))
        return read_wrapper(file, entry, out);
    const json_object *layout = tsvm_json_find(entry, "tensor_meta");
    const char *record;
    tsvm_dtype dtype;
    size_t rank, stride_count;
    int64_t size[TSVM_MAX_RANK], stride[TSVM_MAX_RANK], offset, count;
    TSVM_TRY(tsvm_json_get_text(entry, "path_name", &record));
    TSVM_TRY(tsvm_read_dtype(tsvm_json_find(layout, "dtype"), &dtype));
    TSVM_TRY(tsvm_read_recorded_ints(layout, "sizes", size, &rank));
    TSVM_TRY(tsvm_read_recorded_ints(layout, "strides", stride, &stride_count));
    TSVM_TRY(tsvm_read_recorded_int(tsvm_json_find(layout, "storage_offset"), &offset));
    if (stride_count != rank)
        return tsvm_error(TSVM_ERR_FORMAT, "it has %zu sizes but %zu strides", rank, stride_count);
    tsvm_storage *storage;
    TSVM_TRY(tsvm_check_sizes((int64_t)rank, size, &count));
    TSVM_TRY(find_storage(file, record, &storage));
    if (storage->bytes == 0 && count > 0)
        return tsvm_error(
            TSVM_ERR_UNSUPPORTED,
            "it has no elements, as when a model is exported on the meta device; export the model with its weights");
    tsvm_tensor *tensor;
    TSVM_TRY(
        tsvm_tensor_over(storage, dtype, (int64_t)rank, size, stride, count ? offset : 0, &tensor));
    *out = tsvm_of_tensor(tensor);
    return NULL;
}

static tsvm_status *read_saved(const tsvm_weight_file *file, const char *name, tsvm_value *out) {
    tsvm_value key;
    TSVM_TRY(tsvm_string_new(name, strlen(name), &key));
    const tsvm_dict_entry *entry = tsvm_dict_find(file->saved.dict, key);
    tsvm_release(key);
    if (entry && entry->item.kind == TSVM_TENSOR)
        *out = tsvm_retain(entry->item);
    return NULL;
}

tsvm_status *tsvm_weight_file_read(tsvm_weight_file *file, const char *name, tsvm_value *out) {
    *out = tsvm_none();
    if (file->saved.kind == TSVM_DICT)
        return read_saved(file, name, out);
    const json_object *entry = tsvm_json_find(tsvm_json_find(file->config.root, "config"), name);
    return entry ? tsvm_status_prefix(read_view(file, entry, out), "tensor '%.200s': ", name)
                 : NULL;
}

void tsvm_weight_file_close(tsvm_weight_file *file) {
    for (size_t at = 0; at < file->held.count; at++)
        tsvm_ref_release(&file->held.items[at]->ref);
    tsvm_free(file->held.items);
    tsvm_map_free(&file->storages);
    tsvm_json_free(&file->config);
    tsvm_release(file->saved);
}
