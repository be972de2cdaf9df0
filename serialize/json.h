/* JSON, read by json-c within bounds. Integers keep their 64 bits, NaN and Infinity may stand bare,
 * and the locale has no effect. */
#pragma once

#include <json-c/json_object.h>

#include "vm/base/memory.h"

/* A parsed text. All zeros is none. */
typedef struct {
    json_object *root; /* NULL for null, as everywhere in json-c */
    /* json-c allocates for itself, so this untouched block stands for it under the memory limit. */
    void *reservation;
} tsvm_json;

/* Free `out` even after a failure. The message leaves the text's name to the caller. */
tsvm_status *tsvm_json_parse(const char *bytes, size_t size, tsvm_json *out);
void tsvm_json_free(tsvm_json *json);

/* These take any value. NULL stands for null, and for whatever is missing. */
json_object *tsvm_json_find(const json_object *object, const char *key);
size_t tsvm_json_count(const json_object *array);
json_object *tsvm_json_item(const json_object *array, size_t at);

/* Each is an error that names `what` unless the value is of its type. */
tsvm_status *tsvm_json_expect(const json_object *value, const char *what, json_type type);
tsvm_status *tsvm_json_bool(const json_object *value, const char *what, bool *out);
tsvm_status *tsvm_json_int(const json_object *value, const char *what, int64_t *out);
/* An integer passes too. */
tsvm_status *tsvm_json_float(const json_object *value, const char *what, double *out);
/* The text belongs to the value, and has no zero byte within it. */
tsvm_status *tsvm_json_text(const json_object *value, const char *what, const char **out);

/* The same for an object's member. */
tsvm_status *tsvm_json_get(const json_object *object, const char *key, json_type type,
                           json_object **out);
tsvm_status *tsvm_json_get_int(const json_object *object, const char *key, int64_t *out);
tsvm_status *tsvm_json_get_text(const json_object *object, const char *key, const char **out);
