/* Takes a model from a fuzzer through loading to a bounded run. */
#include <stdio.h>
#include <string.h>

#include "tests/fuzz/harness.h"
#include "vm/api/handles.h"
#include "vm/runtime/module.h"

enum { MOST_METHODS = 8, MOST_ARGUMENTS = 8 };

/* NULL, which asks for the default, where the type is none of these. */
static tsvm_value *argument_for(const char *type) {
    static const float elements[] = {1, -2, 3};
    tsvm_value *value = NULL;
    if (strncmp(type, "List[", 5) == 0) {
        tsvm_value *item = argument_for(type + 5);
        must(tsvm_value_new_list((tsvm_value *[]){item, item}, item ? 2 : 0, &value));
        tsvm_value_free(item);
    } else if (strncmp(type, "Tensor", 6) == 0) {
        must(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){3}, 1, elements, &value));
    } else if (strncmp(type, "int", 3) == 0) {
        must(tsvm_value_new_int(-3, &value));
    } else if (strncmp(type, "float", 5) == 0) {
        must(tsvm_value_new_float(0.5, &value));
    } else if (strncmp(type, "bool", 4) == 0) {
        must(tsvm_value_new_bool(true, &value));
    } else if (strncmp(type, "str", 3) == 0) {
        must(tsvm_value_new_string("a b", 3, &value));
    } else if (strncmp(type, "Optional[", 9) == 0) {
        must(tsvm_value_new_none(&value));
    }
    return value;
}

static tsvm_status *make_tensor(const tsvm_input_spec *spec, tsvm_value *out) {
    enum { LARGEST = 1 << 12 };
    int64_t size[TSVM_MAX_RANK], count;
    for (size_t d = 0; d < spec->count; d++)
        size[d] = spec->sizes[d].example;
    TSVM_TRY(tsvm_check_sizes((int64_t)spec->count, size, &count));
    if (count > LARGEST)
        return NULL;
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_tensor_new(spec->dtype, (int64_t)spec->count, size, NULL, &tensor));
    char *elements = tsvm_data(tensor);
    for (int64_t i = 0; i < count; i++, elements += tsvm_element_size(spec->dtype))
        tsvm_element_store(spec->dtype, elements, tsvm_of_int(1 + i % 2));
    *out = tsvm_of_tensor(tensor);
    return NULL;
}

/* An exported program runs only on inputs like its example. */
static tsvm_value example_of(const tsvm_input_spec *spec) {
    tsvm_value value = tsvm_retain(spec->value);
    if (spec->kind == TSVM_TENSOR)
        accepted(make_tensor(spec, &value));
    else if (tsvm_input_spec_is_container(spec))
        must(spec->kind == TSVM_DICT ? tsvm_dict_new(&value) : tsvm_list_new(0, &value));
    for (size_t i = 0; spec->items && i < spec->count; i++) {
        tsvm_value item = example_of(&spec->items[i]);
        accepted(spec->kind == TSVM_DICT
                     ? tsvm_dict_set(value.dict, tsvm_retain(spec->items[i].key), item)
                     : tsvm_list_append(value.list, item));
    }
    return value;
}

static tsvm_value *argument_at(const tsvm_method *method, size_t index) {
    const tsvm_input_spec *spec = method->function->parameters[1 + index].spec;
    if (!spec)
        return argument_for(tsvm_method_parameter_type(method, index));
    tsvm_value *handle;
    must(tsvm_handle_new(example_of(spec), &handle));
    return handle;
}

static void call_method(tsvm_context *context, const tsvm_method *method) {
    tsvm_value *args[MOST_ARGUMENTS], *result;
    size_t count = 0;
    for (; count < tsvm_method_parameter_count(method) && count < MOST_ARGUMENTS; count++)
        args[count] = argument_at(method, count);
    if (accepted(tsvm_call(context, NULL, method, args, count, &result)))
        tsvm_value_free(result);
    while (count > 0)
        tsvm_value_free(args[--count]);
}

void exercise_model(const void *bytes, size_t size) {
    /* The passes remove much of what a wrong program does, so half of all inputs go without. */
    const char *const load[] = {"verify=false", "timeout=1", "max_memory=64M",
                                size % 2 ? "optimise=true" : "optimise=false", NULL};
    const char *const run[] = {"timeout=0.02", "max_memory=16M", NULL};
    tsvm_module *module;
    tsvm_context *context;
    if (!accepted(tsvm_module_open_memory(bytes, size, load, &module)))
        return;
    if (accepted(tsvm_context_new(module, run, &context))) {
        for (size_t i = 0; i < tsvm_module_method_count(module) && i < MOST_METHODS; i++)
            call_method(context, tsvm_module_method_at(module, i));
        tsvm_context_free(context);
    }
    tsvm_module_free(module);
}

static const char *next_record(const char *from, const char *end) {
    const char *found = memmem(from, (size_t)(end - from), "\n@@", 3);
    return found ? found : end;
}

void exercise_records(const uint8_t *data, size_t size) {
    const char *end = (const char *)data + size;
    zip_builder zip;
    zip_begin(&zip);
    for (const char *at = next_record((const char *)data, end); at < end;) {
        const char *name = at + 3, *newline = memchr(name, '\n', (size_t)(end - name));
        if (!newline)
            break;
        char full_name[256];
        snprintf(full_name, sizeof full_name, "model/%.*s", (int)(newline - name), name);
        at = next_record(newline + 1, end);
        must(tsvm_zip_add(&zip.writer, full_name, newline + 1, (size_t)(at - newline - 1)));
    }
    tsvm_text bytes = zip_end(&zip);
    exercise_model(bytes.bytes, bytes.length);
    tsvm_text_free(&bytes);
}
