#include "tests/loader/export/rig.h"

#include <stdio.h>

#include "serialize/zip.h"
#include "tests/support/recorded.h"

exported_rig exported_open(const char *path, const char *name, const char *const *options) {
    exported_rig rig;
    char calls[4096];
    snprintf(calls, sizeof calls, EXPORTED("%s.calls.pt"), name);
    OK(tsvm_module_open(path, options, &rig.module));
    OK(tsvm_context_new(rig.module, NULL, &rig.context));
    OK(tsvm_value_load(calls, &rig.calls));
    return rig;
}

void exported_close(exported_rig *rig) {
    tsvm_value_free(rig->calls);
    tsvm_context_free(rig->context);
    tsvm_module_free(rig->module);
}

tsvm_value *exported_argument(const exported_rig *rig, size_t number, size_t at) {
    return &tsvm_value_find(tsvm_value_item(rig->calls, number), "args")->list->items[at];
}

tsvm_status *exported_call(const exported_rig *rig, size_t number) {
    enum { MOST_ARGUMENTS = 8 };
    tsvm_value *call, *args[MOST_ARGUMENTS], *result;
    const char *names[MOST_ARGUMENTS] = {0};
    const tsvm_method *method;
    OK(tsvm_value_clone(tsvm_value_item(rig->calls, number), &call));
    OK(tsvm_module_method(rig->module, tsvm_value_find(call, "method")->string->bytes, &method));
    const tsvm_list *positional = tsvm_value_find(call, "args")->list;
    const tsvm_dict *keywords = tsvm_value_find(call, "kwargs")->dict;
    size_t count = 0;
    for (; count < positional->count; count++)
        args[count] = &positional->items[count];
    for (size_t at = 0; at < keywords->count; at++, count++) {
        names[count] = keywords->entries[at].key.string->bytes;
        args[count] = &keywords->entries[at].item;
    }
    tsvm_status *status =
        tsvm_call_with_keywords(rig->context, NULL, method, args, names, count, &result);
    const tsvm_value *expected = tsvm_value_find(call, "expected");
    const char *difference = !status && expected ? value_difference(result, expected, true) : NULL;
    cr_assert_null(difference, "call %zu: %s", number, difference);
    tsvm_value_free(result);
    tsvm_value_free(call);
    return status;
}

void exported_edit(const char *path, const char *record, const char *old, const char *replacement) {
    tsvm_file *file;
    tsvm_zip *zip;
    tsvm_storage *bytes;
    OK(tsvm_file_open(path, &file));
    OK(tsvm_zip_open(file, true, &zip));
    OK(tsvm_zip_read(zip, record, &bytes));
    const char *start = bytes->data, *found = memmem(start, bytes->bytes, old, strlen(old));
    cr_assert(found, "%s lacks %s", record, old);
    size_t before = (size_t)(found - start);
    tsvm_text edited = {0};
    tsvm_text_add(&edited, start, before);
    tsvm_text_add(&edited, replacement, strlen(replacement));
    tsvm_text_add(&edited, found + strlen(old), bytes->bytes - before - strlen(old));
    rezip(path, "edited.pt2", record, edited.bytes, edited.length);
    tsvm_text_free(&edited);
    tsvm_ref_release(&bytes->ref);
    tsvm_zip_release(zip);
    tsvm_ref_release(file->ref);
}
