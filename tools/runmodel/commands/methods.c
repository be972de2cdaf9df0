/* A model's methods and their inputs, as `info` shows them. */
#include "tools/runmodel/commands/methods.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tools/runmodel/outputs/summary.h"
#include "tools/runmodel/text.h"
#include "tools/runmodel/values.h"

/* Says what each size that is not fixed may be. */
static void print_freedom(const tsvm_value *dimensions) {
    bool examples = false;
    for (size_t d = 0; dimensions && d < tsvm_value_count(dimensions); d++) {
        const tsvm_value *dimension = tsvm_value_item(dimensions, d);
        int64_t least = int_at(dimension, "least"), most = int_at(dimension, "most");
        const char *symbol = text_at(dimension, "symbol");
        examples |= !*symbol && least < most;
        if (!*symbol || (least <= 0 && most == INT64_MAX))
            continue;
        fputs(", ", stdout);
        print_name(stdout, symbol, 0);
        printf(most == INT64_MAX ? " from %" PRId64 : " from %" PRId64 " to %" PRId64, least, most);
    }
    puts(examples ? ", for example" : "");
}

static void print_sizes(const tsvm_value *spec, const tsvm_value *dimensions) {
    const tsvm_value *sizes = tsvm_value_find(spec, "sizes");
    printf("%s%s", sizes ? text_at(spec, "dtype") : "int ", sizes ? "[" : "");
    for (size_t d = 0; d < tsvm_value_count(dimensions); d++) {
        const char *symbol = text_at(tsvm_value_item(dimensions, d), "symbol");
        fputs(d > 0 ? ", " : "", stdout);
        if (*symbol)
            print_name(stdout, symbol, 0);
        else
            printf("%" PRId64, sizes ? as_int(tsvm_value_item(sizes, d)) : int_at(spec, "value"));
    }
    fputs(sizes ? "]" : "", stdout);
    print_freedom(dimensions);
}

/* A line for each leaf. */
static tsvm_status *print_input(const char *path, const tsvm_value *spec) {
    const tsvm_value *items = tsvm_value_find(spec, "items");
    for (size_t i = 0; items && i < tsvm_value_count(items); i++) {
        char *inner;
        TRY(path_of_item(path, items, i, &inner));
        tsvm_status *status = print_input(inner, tsvm_value_item(items, i));
        free(inner);
        TRY(status);
    }
    if (items)
        return NULL;
    fputs("    ", stdout);
    print_name(stdout, path, 0);
    fputs(": ", stdout);
    const tsvm_value *dimensions = tsvm_value_find(spec, "dimensions");
    if (dimensions) {
        print_sizes(spec, dimensions);
        return NULL;
    }
    fputs(int_at(spec, "fixed") ? "always " : "for example ", stdout);
    return print_summary(stdout, tsvm_value_find(spec, "value"));
}

tsvm_status *print_methods(const tsvm_module *module) {
    print_heading(BOLD, "Methods");
    const tsvm_method *method;
    for (size_t m = 0; (method = tsvm_module_method_at(module, m)); m++) {
        fputs("  ", stdout);
        print_name(stdout, tsvm_method_signature(method), 0);
        putchar('\n');
        for (size_t i = 0; i < tsvm_method_parameter_count(method); i++) {
            tsvm_value *spec;
            TRY(tsvm_method_parameter_spec(method, i, &spec));
            tsvm_status *status = is_container(spec)
                                      ? print_input(tsvm_method_parameter_name(method, i), spec)
                                      : NULL;
            tsvm_value_free(spec);
            TRY(status);
        }
    }
    return NULL;
}

typedef tsvm_status *parameter_query(const tsvm_method *method, size_t index, tsvm_value **out);

static void add_answer(document *d, json_object *object, const char *key, parameter_query *ask,
                       const tsvm_method *method, size_t index) {
    tsvm_value *value;
    if (d->status || (d->status = ask(method, index, &value)))
        return;
    add_value(d, object, key, value);
    tsvm_value_free(value);
}

static void add_parameter(document *d, json_object *object, const tsvm_method *method, size_t i) {
    add_text(d, object, "name", tsvm_method_parameter_name(method, i));
    add_text(d, object, "type", tsvm_method_parameter_type(method, i));
    add_bool(d, object, "keyword_only", tsvm_method_parameter_is_keyword_only(method, i));
    if (tsvm_method_parameter_has_default(method, i))
        add_answer(d, object, "default", tsvm_method_parameter_default, method, i);
    add_answer(d, object, "spec", tsvm_method_parameter_spec, method, i);
}

void add_methods(document *d, const tsvm_module *module) {
    json_object *methods = add_array(d, d->root, "methods");
    const tsvm_method *method;
    for (size_t m = 0; (method = tsvm_module_method_at(module, m)); m++) {
        json_object *object = add_object(d, methods, NULL);
        add_text(d, object, "name", tsvm_method_name(method));
        add_text(d, object, "signature", tsvm_method_signature(method));
        json_object *parameters = add_array(d, object, "parameters");
        for (size_t i = 0; i < tsvm_method_parameter_count(method); i++)
            add_parameter(d, add_object(d, parameters, NULL), method, i);
    }
}
