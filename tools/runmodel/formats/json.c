/* JSON input, through Jansson. */
#include <jansson.h>

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/formats/library.h"
#include "tools/runmodel/values.h"

#define FUNCTIONS(X)                                                                               \
    X(json_loads)                                                                                  \
    X(json_delete)                                                                                 \
    X(json_array_size)                                                                             \
    X(json_array_get)                                                                              \
    X(json_object_iter)                                                                            \
    X(json_object_iter_next)                                                                       \
    X(json_object_iter_key)                                                                        \
    X(json_object_iter_value)                                                                      \
    X(json_string_value)                                                                           \
    X(json_string_length)                                                                          \
    X(json_integer_value)                                                                          \
    X(json_real_value)
DEFINE_LIBRARY(FUNCTIONS)

static tsvm_status *convert(const library *lib, json_t *json, int depth, tsvm_value **out);

static tsvm_status *add_item(const library *lib, json_t *json, int depth, values *items) {
    tsvm_value *item;
    TRY(check_depth(depth));
    TRY(convert(lib, json, depth + 1, &item));
    return values_add(items, item);
}

static tsvm_status *add_members(const library *lib, json_t *object, int depth, values *keys,
                                values *items) {
    for (void *at = lib->json_object_iter(object); at;
         at = lib->json_object_iter_next(object, at)) {
        TRY(values_add_text(keys, lib->json_object_iter_key(at)));
        TRY(add_item(lib, lib->json_object_iter_value(at), depth, items));
    }
    return NULL;
}

static tsvm_status *convert(const library *lib, json_t *json, int depth, tsvm_value **out) {
    values keys = {0}, items = {0};
    tsvm_status *status = NULL;
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        return values_to_dict(add_members(lib, json, depth, &keys, &items), &keys, &items, out);
    case JSON_ARRAY:
        for (size_t i = 0; i < lib->json_array_size(json) && !status; i++)
            status = add_item(lib, lib->json_array_get(json, i), depth, &items);
        return values_to_list(status, &items, out);
    case JSON_STRING:
        return tsvm_value_new_string(lib->json_string_value(json), lib->json_string_length(json),
                                     out);
    case JSON_INTEGER:
        return tsvm_value_new_int(lib->json_integer_value(json), out);
    case JSON_REAL:
        return tsvm_value_new_float(lib->json_real_value(json), out);
    case JSON_NULL:
        return tsvm_value_new_none(out);
    default:
        return tsvm_value_new_bool(json_is_true(json), out);
    }
}

tsvm_status *json_decode(const char *text, tsvm_value **out) {
    library lib;
    TRY(load_library(&lib));
    json_error_t error;
    json_t *json =
        lib.json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!json)
        return failure(TSVM_ERR_FORMAT, "line %d, column %d is not JSON: %s", error.line,
                       error.column, error.text);
    tsvm_status *status = convert(&lib, json, 0, out);
    lib.json_delete(json);
    return status;
}
