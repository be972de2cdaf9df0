/* The input is a data.pkl, beside the storages of values.pt. What it gives must survive being
 * written and read again. */
#include <stdio.h>
#include <string.h>

#include "serialize/pickle.h"
#include "serialize/unpickle.h"
#include "tests/fuzz/harness.h"

/* Any value will do for an object. */
static tsvm_status *build(void *user, const char *class_name, tsvm_value state, tsvm_value *out) {
    (void)user;
    (void)class_name;
    return tsvm_complex_new(state.kind, 0, out);
}

static tsvm_status *unpickle(tsvm_text bytes, const tsvm_unpickle_classes *classes,
                             tsvm_value *out) {
    tsvm_file file = {.bytes = (const uint8_t *)bytes.bytes, .size = bytes.length};
    tsvm_zip *zip;
    must(tsvm_zip_open(&file, false, &zip));
    tsvm_status *status = tsvm_unpickle_record(zip, "data", classes, out);
    tsvm_zip_release(zip);
    tsvm_text_free(&bytes);
    return status;
}

static tsvm_text with_storages(const uint8_t *data, size_t size) {
    static const char zeros[32];
    static const uint8_t sizes[] = {24, 4, 8, 4, 2, 2, 4, 8, 16, 2, 4, 4, 8, 16, 16, 32};
    zip_builder zip;
    zip_begin(&zip);
    must(tsvm_zip_add(&zip.writer, "data.pkl", data, size));
    for (size_t i = 0; i < sizeof sizes; i++) {
        char name[16];
        snprintf(name, sizeof name, "data/%zu", i);
        must(tsvm_zip_add(&zip.writer, name, zeros, sizes[i]));
    }
    return zip_end(&zip);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const tsvm_unpickle_classes classes = {NULL, build, build};
    tsvm_value value, again;
    bool has_classes = memmem(data, size, "__torch__", 9);
    if (!accepted(unpickle(with_storages(data, size), has_classes ? &classes : NULL, &value)))
        return 0;
    zip_builder zip;
    zip_begin(&zip);
    bool written = accepted(tsvm_pickle_records(&zip.writer, value));
    tsvm_text bytes = zip_end(&zip);
    if (written) {
        must(unpickle(bytes, NULL, &again));
        tsvm_release(again);
    } else {
        tsvm_text_free(&bytes);
    }
    tsvm_release(value);
    return 0;
}
