/* The input is a file: it is identified, and each of its records is read without its checksum. */
#include "serialize/identify.h"
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tsvm_file_kind kind = tsvm_identify(data, size);
    if (kind != TSVM_FILE_ZIP)
        accepted(tsvm_wrong_file(kind, "a model", true));
    tsvm_file file = {.bytes = data, .size = size};
    tsvm_zip *zip;
    if (!accepted(tsvm_zip_open(&file, false, &zip)))
        return 0;
    accepted(tsvm_wrong_file(tsvm_identify_zip(zip), "a model", true));
    accepted(tsvm_check_byte_order(zip));
    for (size_t i = 0; i < tsvm_zip_count(zip); i++) {
        tsvm_storage *record;
        if (!tsvm_zip_has(zip, tsvm_zip_name(zip, i)))
            must(tsvm_error(TSVM_ERR_INTERNAL, "a listed record is not found"));
        if (accepted(tsvm_zip_read(zip, tsvm_zip_name(zip, i), &record))) {
            tsvm_storage_crc32(record);
            tsvm_ref_release(&record->ref);
        }
    }
    tsvm_zip_release(zip);
    return 0;
}
