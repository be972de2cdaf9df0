/* Archives from source text, and results as text. */
#include "tests/support/script.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "serialize/zip_writer.h"
#include "vm/value/containers.h"
#include "vm/value/tensor.h"

static void require(tsvm_status *status) {
    cr_assert_null(status, "%s", tsvm_status_message(status));
}

static void add_indented(tsvm_text *source, int indent, const char *lines) {
    while (lines && *lines) {
        size_t length = strcspn(lines, "\n");
        tsvm_text_printf(source, "%*s", indent, "");
        tsvm_text_add(source, lines, length);
        tsvm_text_add(source, "\n", 1);
        lines += length + (lines[length] != 0);
    }
}

static tsvm_text source_of(script_model model) {
    tsvm_text source = {0};
    add_indented(&source, 0, "class M(Module):\n  __parameters__ = []");
    add_indented(&source, 2, model.attributes);
    if (model.setup)
        add_indented(&source, 2, "def __setstate__(self, state: Any) -> NoneType:");
    add_indented(&source, 4, model.setup);
    add_indented(&source, 2, model.methods);
    if (model.forward)
        add_indented(&source, 2, "def forward(self) -> Any:");
    add_indented(&source, 4, model.forward);
    add_indented(&source, 0, model.definitions);
    require(tsvm_text_check(&source));
    return source;
}

static bool lists(const script_record *records, const char *name) {
    for (; records && records->name; records++)
        if (strcmp(records->name, name) == 0)
            return true;
    return false;
}

static void add_records(tsvm_zip_writer *zip, const script_record *records,
                        const script_record *except) {
    for (; records && records->name; records++) {
        char name[256];
        snprintf(name, sizeof name, "model/%s", records->name);
        if (!lists(except, records->name))
            require(tsvm_zip_add(zip, name, records->bytes, records->size));
    }
}

tsvm_text script_archive(script_model model) {
    tsvm_text source = source_of(model);
    char version[16];
    snprintf(version, sizeof version, "%d\n", model.version ? model.version : 10);
    const script_record usual[] = {
        SCRIPT_RECORD("data.pkl", "\x80\x02"
                                  "c__torch__\nM\n)\x81}b."),
        SCRIPT_RECORD("constants.pkl", "\x80\x02)."),
        {"code/__torch__.py", source.bytes, source.length},
        {"version", version, strlen(version)},
        {0},
    };
    int descriptor = memfd_create("archive", 0);
    tsvm_output output = {.descriptor = dup(descriptor)};
    tsvm_zip_writer zip = {.output = &output};
    add_records(&zip, usual, model.records);
    add_records(&zip, model.records, NULL);
    require(tsvm_output_finish(&output, tsvm_zip_finish(&zip, NULL)));
    tsvm_text_free(&source);

    tsvm_text archive = {.length = output.position, .capacity = output.position};
    require(tsvm_alloc(archive.length, &archive.bytes));
    cr_assert_eq(pread(descriptor, archive.bytes, archive.length, 0), (ssize_t)archive.length);
    close(descriptor);
    return archive;
}

tsvm_status *script_try_open(script_model model, tsvm_module **out) {
    tsvm_text archive = script_archive(model);
    tsvm_status *status =
        tsvm_module_open_memory(archive.bytes, archive.length, model.options, out);
    tsvm_text_free(&archive);
    return status;
}

tsvm_module *script_open(script_model model) {
    tsvm_module *module;
    require(script_try_open(model, &module));
    return module;
}

static void add_elements(tsvm_text *text, const tsvm_tensor *tensor) {
    tsvm_text_add(text, "{", 1);
    for (int64_t at = 0; at < tsvm_numel(tensor); at++) {
        int64_t offset = 0, rest = at;
        for (int d = tensor->rank - 1; d >= 0; d--) {
            offset += rest % tensor->size[d] * tensor->stride[d];
            rest /= tensor->size[d];
        }
        const char *data = tsvm_data(tensor);
        tsvm_value element;
        require(tsvm_element_load(tensor->dtype, data + offset * tsvm_element_size(tensor->dtype),
                                  &element));
        tsvm_text_add(text, ", ", at ? 2 : 0);
        tsvm_text_add_value(text, element);
        tsvm_release(element);
    }
    tsvm_text_add(text, "}", 1);
}

static void add_value(tsvm_text *text, tsvm_value value) {
    if (value.kind != TSVM_TUPLE && value.kind != TSVM_LIST && value.kind != TSVM_DICT) {
        tsvm_text_add_value(text, value);
        if (value.kind == TSVM_TENSOR)
            add_elements(text, value.tensor);
        return;
    }
    const char *brackets = value.kind == TSVM_TUPLE ? "()" : value.kind == TSVM_LIST ? "[]" : "{}";
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    tsvm_text_add(text, brackets, 1);
    for (size_t at = 0; at < count; at++) {
        tsvm_text_add(text, value.kind == TSVM_DICT && at % 2 ? ": " : ", ", at ? 2 : 0);
        add_value(text, children[at]);
    }
    tsvm_text_add(text, ",", value.kind == TSVM_TUPLE && count == 1);
    tsvm_text_add(text, brackets + 1, 1);
}

static const char *keep(const char *prefix, const char *text) {
    static _Thread_local char kept[4096];
    snprintf(kept, sizeof kept, "%s%s", prefix, text);
    return kept;
}

static const char *show_status(const char *prefix, tsvm_status *status) {
    const char *shown = keep(prefix, tsvm_status_message(status));
    tsvm_status_free(status);
    return shown;
}

const char *script_show(const tsvm_value *value) {
    tsvm_text text = {0};
    add_value(&text, *value);
    const char *shown = keep("", tsvm_text_string(&text));
    tsvm_text_free(&text);
    return shown;
}

const char *script_call(tsvm_module *module, tsvm_context *context, const char *method,
                        tsvm_value *const *args, size_t count) {
    const tsvm_method *found;
    tsvm_value *result;
    tsvm_status *status = tsvm_module_method(module, method, &found);
    if (!status)
        status = tsvm_call(context, NULL, found, args, count, &result);
    if (status)
        return show_status("error: ", status);
    const char *shown = script_show(result);
    tsvm_value_free(result);
    return shown;
}

const char *script_run(script_model model) {
    tsvm_module *module;
    tsvm_context *context;
    tsvm_status *status = script_try_open(model, &module);
    if (status)
        return show_status("load error: ", status);
    require(tsvm_context_new(module, NULL, &context));
    const char *shown = script_call(module, context, NULL, NULL, 0);
    tsvm_context_free(context);
    tsvm_module_free(module);
    return shown;
}

void script_expect(script_model model, const char *wanted, bool is_error, const char *file,
                   int line) {
    const char *options[16] = {NULL};
    for (size_t at = 0; model.options && model.options[at] && at + 2 < TSVM_COUNT_OF(options); at++)
        options[at + 1] = model.options[at];
    model.options = options;
    for (int optimise = 0; optimise < 2; optimise++) {
        options[0] = optimise ? "optimise=true" : "optimise=false";
        const char *shown = script_run(model);
        bool holds = is_error ? strstr(shown, "error: ") && strstr(shown, wanted)
                              : strcmp(shown, wanted) == 0;
        cr_expect(holds, "%s:%d, with %s: expected %s%s, but got %s", file, line, options[0],
                  is_error ? "an error with " : "", wanted, shown);
    }
}
