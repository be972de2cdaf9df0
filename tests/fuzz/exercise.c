/* Takes a model from a fuzzer through loading to a bounded run. */
#include <string.h>

#include "tests/fuzz/harness.h"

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

static void call_method(tsvm_context *context, const tsvm_method *method) {
    tsvm_value *args[MOST_ARGUMENTS], *result;
    size_t count = 0;
    for (; count < tsvm_method_parameter_count(method) && count < MOST_ARGUMENTS; count++)
        args[count] = argument_for(tsvm_method_parameter_type(method, count));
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
