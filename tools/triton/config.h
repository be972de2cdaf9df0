/* A model's configuration, which the server gives and takes as JSON. */
#pragma once

#include "tools/triton/convert.h"

#include <json-c/json.h>

tsvm_status *config_read(TRITONBACKEND_Model *model, json_object **out);
tsvm_status *config_write(TRITONBACKEND_Model *model, json_object *config);

/* What is missing reads as NULL, "", 0 or an empty list, and `object` may be NULL itself. */
json_object *config_member(json_object *object, const char *key);
const char *config_text(json_object *object, const char *key);
int64_t config_number(json_object *object, const char *key);
size_t config_count(json_object *object, const char *key);
json_object *config_item(json_object *object, const char *key, size_t index);
const char *config_item_text(json_object *object, const char *key, size_t index);

/* An entry of `parameters`, or NULL. */
const char *config_parameter(json_object *config, const char *key);
/* A parameter that is true or false, and false where it is missing. */
tsvm_status *config_switch(json_object *config, const char *key, bool *out);

/* The "key=value" strings that tsvm's functions take. It starts as zeros. */
typedef struct {
    char **strings;
    size_t count;
} option_list;

__attribute__((format(printf, 2, 3))) tsvm_status *options_add(option_list *options,
                                                               const char *format, ...);
/* Adds an option KEY for each parameter that is named PREFIX and KEY. */
tsvm_status *options_add_parameters(option_list *options, json_object *config, const char *prefix);
void options_free(option_list *options);
