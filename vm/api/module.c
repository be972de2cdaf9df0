/* The public API: what a module and its methods tell of themselves. */
#include "vm/runtime/module.h"

#include "vm/api/handles.h"

size_t tsvm_module_method_count(const tsvm_module *module) {
    return module ? module->program.methods.count : 0;
}

const tsvm_method *tsvm_module_method_at(const tsvm_module *module, size_t index) {
    return index < tsvm_module_method_count(module) ? &module->methods[index] : NULL;
}

static const tsvm_method *find_method(const tsvm_module *module, const char *name) {
    for (size_t i = 0; i < module->program.methods.count; i++)
        if (strcmp(module->methods[i].function->name, name) == 0)
            return &module->methods[i];
    return NULL;
}

tsvm_status *tsvm_module_method(const tsvm_module *module, const char *name,
                                const tsvm_method **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(module, "module"));
    if (!name)
        name = find_method(module, "__call__") ? "__call__" : "forward";
    if ((*out = find_method(module, name)))
        return NULL;
    tsvm_text known = {0};
    for (size_t i = 0; i < module->program.methods.count; i++)
        tsvm_text_printf(&known, "%s%s", i ? ", " : "", module->methods[i].function->name);
    tsvm_status *status = tsvm_error(TSVM_ERR_NOT_FOUND, "the model has no method '%s'; it has %s",
                                     name, known.length ? known.bytes : "none");
    tsvm_text_free(&known);
    return status;
}

const char *tsvm_method_name(const tsvm_method *method) {
    return method ? method->function->name : NULL;
}

const char *tsvm_method_signature(const tsvm_method *method) {
    return method ? method->signature : NULL;
}

const char *tsvm_method_result_type(const tsvm_method *method) {
    return method ? method->result_type : NULL;
}

size_t tsvm_method_parameter_count(const tsvm_method *method) {
    return method ? method->function->parameter_count - 1 : 0;
}

static const tsvm_parameter *parameter_at(const tsvm_method *method, size_t index) {
    return index < tsvm_method_parameter_count(method) ? &method->function->parameters[index + 1]
                                                       : NULL;
}

const char *tsvm_method_parameter_name(const tsvm_method *method, size_t index) {
    return parameter_at(method, index) ? parameter_at(method, index)->name : NULL;
}

const char *tsvm_method_parameter_type(const tsvm_method *method, size_t index) {
    return parameter_at(method, index) ? method->parameter_types[index] : NULL;
}

bool tsvm_method_parameter_has_default(const tsvm_method *method, size_t index) {
    return parameter_at(method, index) && parameter_at(method, index)->has_default;
}

bool tsvm_method_parameter_is_keyword_only(const tsvm_method *method, size_t index) {
    return parameter_at(method, index) && parameter_at(method, index)->keyword_only;
}

tsvm_status *tsvm_method_parameter_default(const tsvm_method *method, size_t index,
                                           tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(method, "method"));
    if (!tsvm_method_parameter_has_default(method, index))
        return tsvm_error(TSVM_ERR_NOT_FOUND, "there is no default for parameter %zu of %s", index,
                          method->signature);
    return tsvm_handle_copy(parameter_at(method, index)->default_value, method->module->ref, out);
}

const tsvm_type *tsvm_method_type_of_parameter(const tsvm_method *method, size_t index) {
    return parameter_at(method, index) ? parameter_at(method, index)->type : NULL;
}

const tsvm_type *tsvm_method_type_of_result(const tsvm_method *method) {
    return method ? method->function->result : NULL;
}

size_t tsvm_module_extra_file_count(const tsvm_module *module) {
    return module ? module->program.extra_files.count : 0;
}

const char *tsvm_module_extra_file_name(const tsvm_module *module, size_t index) {
    return index < tsvm_module_extra_file_count(module)
               ? module->program.extra_files.items[index].name.string->bytes
               : NULL;
}

tsvm_status *tsvm_module_extra_file(const tsvm_module *module, const char *name, const char **bytes,
                                    size_t *size) {
    TSVM_TRY(tsvm_clear_out(bytes));
    TSVM_TRY(tsvm_check_given(module, "module"));
    TSVM_TRY(tsvm_check_given(name, "name"));
    for (size_t i = 0; i < module->program.extra_files.count; i++) {
        const tsvm_extra_file *file = &module->program.extra_files.items[i];
        if (tsvm_string_is(file->name.string, name))
            return tsvm_value_get_string(&file->bytes, bytes, size);
    }
    return tsvm_error(TSVM_ERR_NOT_FOUND, "the model has no extra file '%s'", name);
}

tsvm_status *tsvm_module_attribute(const tsvm_module *module, const char *path, tsvm_value **out) {
    tsvm_value *slot;
    const tsvm_type *type;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(module, "module"));
    TSVM_TRY(tsvm_check_given(path, "path"));
    TSVM_TRY(tsvm_find_attribute(module->program.root, path, &slot, &type));
    return tsvm_handle_copy(*slot, module->ref, out);
}
