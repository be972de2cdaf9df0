/* Bounds a text before json-c parses it, and checks the types of what it gives. */
#include "serialize/json.h"

#include <json-c/json_tokener.h>
#include <json-c/json_util.h>
#include <string.h>

#include "serialize/limits.h"
#include "vm/base/limits.h"

/* About what json-c 0.16 allocates on a 64-bit machine. Each object has a hash table of its own.
 * Punctuation within strings counts too, which errs on the safe side. */
static size_t memory_needed(const char *bytes, size_t size) {
    static const uint16_t costs[256] = {['{'] = 896, ['['] = 256, [','] = 64, [':'] = 96};
    size_t total = size;
    for (size_t at = 0; at < size; at++)
        total += costs[(uint8_t)bytes[at]];
    return total;
}

static tsvm_status *parse(json_tokener *tokener, const char *bytes, size_t size,
                          json_object **out) {
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *out = json_tokener_parse_ex(tokener, size ? bytes : "", (int)size);
    size_t end = json_tokener_get_parse_end(tokener);
    /* Only a zero byte tells json-c that no more text will come. */
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        *out = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    if (error == json_tokener_error_depth)
        return tsvm_error(TSVM_ERR_LIMIT, "the JSON is nested more than %d deep", TSVM_MAX_NESTING);
    if (error == json_tokener_success && end == size)
        return NULL;
    return tsvm_error(TSVM_ERR_FORMAT, "the JSON is not valid at byte %zu: %s", end,
                      error ? json_tokener_error_desc(error) : "something follows its end");
}

tsvm_status *tsvm_json_parse(const char *bytes, size_t size, tsvm_json *out) {
    *out = (tsvm_json){0};
    if (size > TSVM_MAX_JSON_BYTES)
        return tsvm_error(TSVM_ERR_LIMIT, "the JSON has %zu bytes, but the limit is %d", size,
                          TSVM_MAX_JSON_BYTES);
    size_t needed = memory_needed(bytes, size);
    if (needed > TSVM_MAX_JSON_MEMORY)
        return tsvm_error(TSVM_ERR_LIMIT, "the JSON would take more than %d MB to hold",
                          TSVM_MAX_JSON_MEMORY >> 20);
    TSVM_TRY(tsvm_alloc(needed, &out->reservation));
    json_tokener *tokener = json_tokener_new_ex(TSVM_MAX_NESTING);
    if (!tokener)
        return tsvm_out_of_memory();
    tsvm_status *status = parse(tokener, bytes, size, &out->root);
    json_tokener_free(tokener);
    return status;
}

void tsvm_json_free(tsvm_json *json) {
    json_object_put(json->root);
    tsvm_free(json->reservation);
    *json = (tsvm_json){0};
}

json_object *tsvm_json_find(const json_object *object, const char *key) {
    json_object *member;
    return json_object_object_get_ex(object, key, &member) ? member : NULL;
}

size_t tsvm_json_count(const json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *tsvm_json_item(const json_object *array, size_t at) {
    return at < tsvm_json_count(array) ? json_object_array_get_idx(array, at) : NULL;
}

tsvm_status *tsvm_json_expect(const json_object *value, const char *what, json_type type) {
    if (json_object_is_type(value, type))
        return NULL;
    return tsvm_error(TSVM_ERR_FORMAT, "expected a JSON %s for '%s', but found %s",
                      json_type_to_name(type), what,
                      value ? json_type_to_name(json_object_get_type(value)) : "none");
}

tsvm_status *tsvm_json_bool(const json_object *value, const char *what, bool *out) {
    *out = json_object_get_boolean(value);
    return tsvm_json_expect(value, what, json_type_boolean);
}

tsvm_status *tsvm_json_int(const json_object *value, const char *what, int64_t *out) {
    TSVM_TRY(tsvm_json_expect(value, what, json_type_int));
    *out = json_object_get_int64(value);
    if (json_object_get_uint64(value) > INT64_MAX)
        return tsvm_error(TSVM_ERR_FORMAT, "'%s' does not fit in a signed 64-bit integer", what);
    return NULL;
}

tsvm_status *tsvm_json_float(const json_object *value, const char *what, double *out) {
    if (!json_object_is_type(value, json_type_int))
        TSVM_TRY(tsvm_json_expect(value, what, json_type_double));
    *out = json_object_get_double(value);
    return NULL;
}

tsvm_status *tsvm_json_text(const json_object *value, const char *what, const char **out) {
    TSVM_TRY(tsvm_json_expect(value, what, json_type_string));
    *out = json_object_get_string((json_object *)value); /* which leaves a string unchanged */
    if (strlen(*out) != (size_t)json_object_get_string_len(value))
        return tsvm_error(TSVM_ERR_FORMAT, "'%s' holds a zero byte", what);
    return NULL;
}

tsvm_status *tsvm_json_get(const json_object *object, const char *key, json_type type,
                           json_object **out) {
    *out = tsvm_json_find(object, key);
    return tsvm_json_expect(*out, key, type);
}

tsvm_status *tsvm_json_get_int(const json_object *object, const char *key, int64_t *out) {
    return tsvm_json_int(tsvm_json_find(object, key), key, out);
}

tsvm_status *tsvm_json_get_text(const json_object *object, const char *key, const char **out) {
    return tsvm_json_text(tsvm_json_find(object, key), key, out);
}
