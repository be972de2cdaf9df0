/* JSON input, through json-c. */
#include <json-c/json.h>
#include <limits.h>
#include <string.h>

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/values.h"

static tsvm_status *convert(json_object *json, tsvm_value **out);

static tsvm_status *add_item(json_object *json, values *items) {
    tsvm_value *item;
    TRY(convert(json, &item));
    return values_add(items, item);
}

static tsvm_status *add_members(json_object *object, values *keys, values *items) {
    json_object_iter member;
    json_object_object_foreachC(object, member) {
        TRY(values_add_text(keys, member.key));
        TRY(add_item(member.val, items));
    }
    return NULL;
}

static tsvm_status *convert(json_object *json, tsvm_value **out) {
    values keys = {0}, items = {0};
    tsvm_status *status = NULL;
    switch (json_object_get_type(json)) {
    case json_type_object:
        return values_to_dict(add_members(json, &keys, &items), &keys, &items, out);
    case json_type_array:
        for (size_t i = 0; i < json_object_array_length(json) && !status; i++)
            status = add_item(json_object_array_get_idx(json, i), &items);
        return values_to_list(status, &items, out);
    case json_type_string:
        return tsvm_value_new_string(json_object_get_string(json),
                                     (size_t)json_object_get_string_len(json), out);
    case json_type_int:
        /* json-c clamps a lower integer to the least one, which therefore can't be trusted. */
        if (json_object_get_uint64(json) > INT64_MAX || json_object_get_int64(json) == INT64_MIN)
            return failure(TSVM_ERR_VALUE, "an integer's magnitude does not fit in 63 bits");
        return tsvm_value_new_int(json_object_get_int64(json), out);
    case json_type_double:
        return tsvm_value_new_float(json_object_get_double(json), out);
    case json_type_boolean:
        return tsvm_value_new_bool(json_object_get_boolean(json), out);
    default:
        return tsvm_value_new_none(out);
    }
}

static size_t count_colons(const char *json) {
    size_t colons = 0;
    for (bool quoted = false; *json; json++) {
        quoted ^= *json == '"';
        colons += !quoted && *json == ':';
        json += *json == '\\';
    }
    return colons;
}

static size_t count_members(const tsvm_value *value) {
    size_t members = tsvm_value_kind(value) == TSVM_DICT ? tsvm_value_count(value) : 0;
    for (size_t i = 0; is_container(value) && i < tsvm_value_count(value); i++)
        members += count_members(tsvm_value_item(value, i));
    return members;
}

static tsvm_status *syntax_error(const char *text, json_tokener *tokener) {
    size_t line = 1, start = 0, end = json_tokener_get_parse_end(tokener);
    for (size_t at = 0; at < end; at++) {
        line += text[at] == '\n';
        start = text[at] == '\n' ? at + 1 : start;
    }
    const char *reason = json_tokener_error_desc(json_tokener_get_error(tokener));
    return strchr(text, '\n')
               ? failure(TSVM_ERR_FORMAT, "line %zu, column %zu is not JSON: %s", line,
                         end - start + 1, reason)
               : failure(TSVM_ERR_FORMAT, "column %zu is not JSON: %s", end + 1, reason);
}

tsvm_status *json_decode(const char *text, tsvm_value **out) {
    size_t length = strlen(text);
    if (length >= INT_MAX)
        return failure(TSVM_ERR_LIMIT, "JSON must be under 2 GB; save the data as .npy");
    json_tokener *tokener = json_tokener_new_ex(DEEPEST_VALUE);
    if (!tokener)
        return out_of_memory();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    /* The zero byte tells it that the text ends here. */
    json_object *json = json_tokener_parse_ex(tokener, text, (int)length + 1);
    tsvm_status *status = json_tokener_get_error(tokener) == json_tokener_success
                              ? convert(json, out)
                              : syntax_error(text, tokener);
    json_object_put(json);
    json_tokener_free(tokener);
    /* Of two equal keys, json-c keeps the last without a word. */
    if (!status && count_members(*out) < count_colons(text))
        return drop_on_failure(failure(TSVM_ERR_FORMAT, "an object has a duplicate key"), out);
    return status;
}
