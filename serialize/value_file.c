/* The public functions that read and write values in the format of torch.save. */
#include "serialize/file.h"
#include "serialize/identify.h"
#include "serialize/pickle.h"
#include "serialize/unpickle.h"
#include "vm/api/handles.h"

static tsvm_status *wrong_file(tsvm_file_kind kind) {
    return tsvm_wrong_file(kind, "a value from torch.save", false);
}

static tsvm_status *read_value(const tsvm_zip *zip, tsvm_value **out) {
    tsvm_file_kind kind = tsvm_identify_zip(zip);
    if (kind != TSVM_FILE_CHECKPOINT)
        return wrong_file(kind);
    TSVM_TRY(tsvm_check_byte_order(zip));
    tsvm_value value;
    TSVM_TRY(tsvm_unpickle_record(zip, "data", NULL, &value));
    return tsvm_handle_new(value, out);
}

tsvm_status *tsvm_value_load_memory(const void *bytes, size_t size, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(size > 0 ? tsvm_check_given(bytes, "bytes") : NULL);
    tsvm_file_kind kind = tsvm_identify(bytes, size);
    if (kind != TSVM_FILE_ZIP)
        return wrong_file(kind);
    tsvm_file file = {.bytes = bytes, .size = size};
    tsvm_zip *zip;
    TSVM_TRY(tsvm_zip_open(&file, true, &zip));
    tsvm_status *status = read_value(zip, out);
    tsvm_zip_release(zip);
    return status;
}

tsvm_status *tsvm_value_load(const char *path, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(path, "path"));
    tsvm_file *file;
    tsvm_status *status = tsvm_file_open(path, &file);
    if (!status) {
        status = tsvm_value_load_memory(file->bytes, file->size, out);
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
