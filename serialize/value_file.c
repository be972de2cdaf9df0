/* The public functions that read and write values in the format of torch.save. */
#include <stdio.h>

#include "serialize/file.h"
#include "serialize/identify.h"
#include "serialize/pickle.h"
#include "serialize/unpickle.h"
#include "vm/api/handles.h"
#include "vm/base/stack.h"

static tsvm_status *wrong_file(tsvm_file_kind kind) {
    return tsvm_wrong_file(kind, "a value from torch.save", false);
}

/* libtorch's torch::save writes a TorchScript module with no methods. */
static tsvm_status *is_bare_module(const tsvm_zip *zip, bool *out) {
    static const char record[] = "code/__torch__.py", method[] = "\n  def ";
    tsvm_storage *source;
    *out = false;
    if (!tsvm_zip_has(zip, record))
        return NULL;
    TSVM_TRY(tsvm_zip_read(zip, record, &source));
    *out = source->bytes > 0 && !memmem(source->data, source->bytes, method, strlen(method));
    tsvm_ref_release(&source->ref);
    return NULL;
}

static bool is_numbered(tsvm_dict *attributes) {
    for (size_t i = 0; i < attributes->count; i++) {
        char number[24];
        tsvm_value name = tsvm_dict_entries(attributes)[i].key;
        (void)snprintf(number, sizeof number, "%zu", i);
        if (name.kind != TSVM_STRING || !tsvm_string_is(name.string, number))
            return false;
    }
    return true;
}

/* A module becomes the dict of its attributes. One tensor is saved as the attribute "0", and a
 * vector of them as "0", "1" and so on. */
static tsvm_status *attributes_of(void *user, const char *class_name, tsvm_value state,
                                  tsvm_value *out) {
    (void)user, (void)class_name;
    if (state.kind != TSVM_DICT || !is_numbered(state.dict)) {
        *out = tsvm_retain(state);
        return NULL;
    }
    const tsvm_dict_entry *entries = tsvm_dict_entries(state.dict);
    if (state.dict->count == 1 && entries[0].item.kind == TSVM_TENSOR) {
        *out = tsvm_retain(entries[0].item);
        return NULL;
    }
    TSVM_TRY(tsvm_list_new(state.dict->count, out));
    for (size_t i = 0; i < state.dict->count; i++)
        out->list->items[i] = tsvm_retain(entries[i].item);
    return NULL;
}

static tsvm_status *read_value(const tsvm_zip *zip, tsvm_value **out) {
    static const tsvm_unpickle_classes as_attributes = {NULL, attributes_of, attributes_of};
    tsvm_file_kind kind = tsvm_identify_zip(zip);
    bool from_libtorch = false;
    if (kind == TSVM_FILE_TORCHSCRIPT)
        TSVM_TRY(is_bare_module(zip, &from_libtorch));
    if (kind != TSVM_FILE_CHECKPOINT && !from_libtorch)
        return wrong_file(kind);
    TSVM_TRY(tsvm_check_byte_order(zip));
    tsvm_value value;
    TSVM_TRY(tsvm_unpickle_record(zip, "data", from_libtorch ? &as_attributes : NULL, &value));
    return tsvm_handle_export(value, TSVM_EXPORT_WHOLE, NULL, out);
}

/* The file is not counted, so each tensor gets a copy that the host may write to. */
typedef struct {
    tsvm_file file;
    tsvm_value **out;
} value_source;

static tsvm_status *load_value(void *argument) {
    const value_source *source = argument;
    tsvm_file_kind kind = tsvm_identify(source->file.bytes, source->file.size);
    if (kind != TSVM_FILE_ZIP)
        return wrong_file(kind);
    tsvm_zip *zip;
    TSVM_TRY(tsvm_zip_open(&source->file, true, &zip));
    tsvm_status *status = read_value(zip, source->out);
    tsvm_zip_release(zip);
    return status;
}

tsvm_status *tsvm_value_load_memory(const void *bytes, size_t size, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(size > 0 ? tsvm_check_given(bytes, "bytes") : NULL);
    value_source source = {{.bytes = bytes, .size = size}, out};
    return tsvm_with_stack(TSVM_STACK_FOR_VALUES, NULL, load_value, &source);
}

tsvm_status *tsvm_value_load(const char *path, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(path, "path"));
    tsvm_file *file;
    tsvm_status *status = tsvm_file_open(path, &file);
    if (!status) {
        value_source source = {
            {.bytes = file->bytes, .size = file->size, .policy = TSVM_SOURCE_DISCARDED}, out};
        status = tsvm_with_stack(TSVM_STACK_FOR_VALUES, NULL, load_value, &source);
        tsvm_ref_release(file->ref);
    }
    return tsvm_status_prefix(status, "%s: ", path);
}

tsvm_status *tsvm_value_save(const tsvm_value *value, const char *path) {
    TSVM_TRY(tsvm_check_given(value, "value"));
    TSVM_TRY(tsvm_check_given(path, "path"));
    tsvm_output output;
    tsvm_zip_writer zip = {.output = &output};
    tsvm_status *status = tsvm_output_begin(&output, path);
    if (!status)
        status = tsvm_zip_finish(&zip, tsvm_pickle_records(&zip, *value));
    return tsvm_status_prefix(tsvm_output_finish(&output, status), "%s: ", path);
}
