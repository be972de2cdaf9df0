/* A model's configuration, which the server gives and takes as JSON. */
#include "tools/triton/config.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tsvm_status *parse(TRITONSERVER_Message *message, json_object **out) {
    const char *text;
    size_t size;
    TRY_TRITON(TRITONSERVER_MessageSerializeToJson(message, &text, &size));
    char *terminated = strndup(text, size);
    *out = terminated ? json_tokener_parse(terminated) : NULL;
    free(terminated);
    return *out ? NULL : failure(TSVM_ERR_FORMAT, "can't read the model's configuration");
}

tsvm_status *config_read(TRITONBACKEND_Model *model, json_object **out) {
    TRITONSERVER_Message *message;
    TRY_TRITON(TRITONBACKEND_ModelConfig(model, TRITON_CONFIG_VERSION, &message));
    tsvm_status *status = parse(message, out);
    log_error(TRITONSERVER_MessageDelete(message));
    return status;
}

tsvm_status *config_write(TRITONBACKEND_Model *model, json_object *config) {
    const char *text = json_object_to_json_string(config);
    if (!text)
        return out_of_memory();
    TRITONSERVER_Message *message;
    TRY_TRITON(TRITONSERVER_MessageNewFromSerializedJson(&message, text, strlen(text)));
    TRITONSERVER_Error *error = TRITONBACKEND_ModelSetConfig(model, TRITON_CONFIG_VERSION, message);
    log_error(TRITONSERVER_MessageDelete(message));
    return from_triton(error);
}

json_object *config_member(json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

static const char *text_of(json_object *value) {
    return value ? json_object_get_string(value) : "";
}

const char *config_text(json_object *object, const char *key) {
    return text_of(config_member(object, key));
}

int64_t config_number(json_object *object, const char *key) {
    return json_object_get_int64(config_member(object, key));
}

size_t config_count(json_object *object, const char *key) {
    json_object *list = config_member(object, key);
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

json_object *config_item(json_object *object, const char *key, size_t index) {
    if (index >= config_count(object, key))
        return NULL;
    return json_object_array_get_idx(config_member(object, key), index);
}

const char *config_item_text(json_object *object, const char *key, size_t index) {
    return text_of(config_item(object, key, index));
}

const char *config_parameter(json_object *config, const char *key) {
    json_object *parameter = config_member(config_member(config, "parameters"), key);
    return parameter ? config_text(parameter, "string_value") : NULL;
}

tsvm_status *config_switch(json_object *config, const char *key, bool *out) {
    static const char *const spellings[] = {"false", "true", "off", "on", "0", "1"};
    const char *value = config_parameter(config, key);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        *out = i % 2;
        if (!value || strcasecmp(value, spellings[i]) == 0)
            return NULL;
    }
    return failure(TSVM_ERR_ARGUMENT, "the parameter %s must be true or false, not '%s'", key,
                   value);
}

tsvm_status *options_add(option_list *options, const char *format, ...) {
    char **strings = reallocarray(options->strings, options->count + 2, sizeof(*strings));
    if (!strings)
        return out_of_memory();
    options->strings = strings;
    va_list args;
    va_start(args, format);
    bool added = vasprintf(&strings[options->count], format, args) >= 0;
    va_end(args);
    options->count += added;
    strings[options->count] = NULL;
    return added ? NULL : out_of_memory();
}

tsvm_status *options_add_parameters(option_list *options, json_object *config, const char *prefix) {
    json_object *parameters = config_member(config, "parameters");
    if (!parameters)
        return NULL;
    json_object_object_foreach(parameters, key, value) {
        if (strncmp(key, prefix, strlen(prefix)) == 0)
            TRY(options_add(options, "%s=%s", key + strlen(prefix),
                            config_text(value, "string_value")));
    }
    return NULL;
}

void options_free(option_list *options) {
    for (size_t i = 0; i < options->count; i++)
        free(options->strings[i]);
    free(options->strings);
}
