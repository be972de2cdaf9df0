/* The record is a dict from a method's name to its examples, whose tensors have no elements. */
#include "loader/script/traced_inputs.h"

#include "serialize/unpickle.h"

static tsvm_status *describe_method(tsvm_program *program, tsvm_function *method,
                                    tsvm_value examples) {
    bool fits = examples.kind == TSVM_LIST && examples.list->count + 1 == method->parameter_count;
    for (size_t i = 1; fits && i < method->parameter_count; i++)
        fits = !method->parameters[i].spec &&
               tsvm_value_has_type(examples.list->items[i - 1], method->parameters[i].type);
    for (size_t i = 1; fits && i < method->parameter_count; i++) {
        tsvm_input_spec **spec = &method->parameters[i].spec;
        TSVM_TRY(tsvm_arena_alloc(&program->arena, 1, sizeof **spec, spec));
        TSVM_TRY(tsvm_input_spec_from_example(&program->arena, examples.list->items[i - 1], *spec));
    }
    return NULL;
}

static tsvm_status *describe_methods(tsvm_program *program, const tsvm_dict *examples) {
    for (size_t i = 0; i < program->methods.count; i++) {
        tsvm_function *method = program->methods.items[i];
        tsvm_value name;
        TSVM_TRY(tsvm_string_new(method->name, strlen(method->name), &name));
        const tsvm_dict_entry *entry = tsvm_dict_find(examples, name);
        tsvm_release(name);
        TSVM_TRY(entry ? describe_method(program, method, entry->item) : NULL);
    }
    return NULL;
}

tsvm_status *tsvm_read_traced_inputs(const tsvm_zip *zip, tsvm_program *program) {
    if (!tsvm_zip_has(zip, "traced_inputs.pkl"))
        return NULL;
    tsvm_value examples;
    tsvm_status *status = tsvm_unpickle_sizes(zip, "traced_inputs", &examples);
    if (status && !tsvm_status_is_fatal(status)) {
        tsvm_status_free(status);
        return NULL;
    }
    TSVM_TRY(status);
    status = examples.kind == TSVM_DICT ? describe_methods(program, examples.dict) : NULL;
    tsvm_release(examples);
    return status;
}
