#include "tests/vm/model.h"

tsvm_module *the_module;
tsvm_context *the_context;
tsvm_instance *the_instance;

void open_the_model(tsvm_loader *loader, script_model model, const char *option) {
    if (loader) {
        tsvm_text archive = script_archive(model);
        OK(tsvm_loader_open_memory(loader, archive.bytes, archive.length, model.options,
                                   &the_module));
        tsvm_text_free(&archive);
    } else {
        the_module = script_open(model);
    }
    OK(tsvm_context_new(the_module, (const char *[]){option, NULL}, &the_context));
    OK(tsvm_instance_new(the_module, &the_instance));
}

void close_the_model(void) {
    tsvm_instance_free(the_instance);
    tsvm_context_free(the_context);
    tsvm_module_free(the_module);
    the_instance = NULL;
    the_context = NULL;
    the_module = NULL;
}

tsvm_status *try_method(const char *name, tsvm_value *first, tsvm_value *second, tsvm_value **out) {
    const tsvm_method *method;
    OK(tsvm_module_method(the_module, name, &method));
    return tsvm_call(the_context, the_instance, method, (tsvm_value *[]){first, second},
                     second ? 2 : first != NULL, out);
}

tsvm_value *result_of(const char *name, tsvm_value *first, tsvm_value *second) {
    tsvm_value *result;
    OK(try_method(name, first, second, &result));
    return result;
}

const char *shown_result(const char *name, tsvm_value *first, tsvm_value *second) {
    tsvm_value *result = result_of(name, first, second);
    const char *shown = script_show(result);
    tsvm_value_free(result);
    return shown;
}

int64_t bytes_in_use(void) {
    int64_t bytes;
    OK(tsvm_context_statistic(the_context, "bytes_in_use", &bytes));
    return bytes;
}
