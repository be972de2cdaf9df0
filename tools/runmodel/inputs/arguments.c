/* Matches the operands of the command line with a method's parameters. */
#include "tools/runmodel/inputs/arguments.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "tools/runmodel/inputs/input.h"
#include "tools/runmodel/inputs/rate.h"
#include "tools/runmodel/text.h"

enum origin { NAMED, UNNAMED, JSON_LINE };

void print_input_name(FILE *stream, const each_input *input) {
    if (input->line)
        fprintf(stream, "line %zu", input->line);
    else
        print_name(stream, input->text, 0);
}

static bool find_parameter(const tsvm_method *method, const char *name, size_t length,
                           size_t *out) {
    for (size_t i = 0; i < tsvm_method_parameter_count(method); i++) {
        const char *each = tsvm_method_parameter_name(method, i);
        if (strlen(each) == length && memcmp(each, name, length) == 0) {
            *out = i;
            return true;
        }
    }
    return false;
}

const char *named_value(const tsvm_method *method, const char *operand, size_t *parameter) {
    const char *equals = strchr(operand, '=');
    return equals && find_parameter(method, operand, (size_t)(equals - operand), parameter)
               ? equals + 1
               : NULL;
}

static const char *value_by_name(const request *asked, const tsvm_method *method,
                                 size_t parameter) {
    for (size_t i = 1, which; i < asked->operand_count; i++) {
        const char *text = named_value(method, asked->operands[i], &which);
        if (text && which == parameter)
            return text;
    }
    return NULL;
}

bool is_named(const request *asked, const tsvm_method *method, size_t parameter) {
    return value_by_name(asked, method, parameter);
}

/* The operand that a parameter gets by its name or else by its place, told without reading any. */
static const char *operand_for(const request *asked, const tsvm_method *method, size_t parameter,
                               bool by_place) {
    const char *named = value_by_name(asked, method, parameter);
    if (named || !by_place || parameter == SIZE_MAX)
        return named;
    size_t earlier = 0;
    for (size_t i = 0; i < parameter; i++)
        earlier += !is_named(asked, method, i);
    for (size_t i = 1, which; i < asked->operand_count; i++)
        if (!named_value(method, asked->operands[i], &which) && earlier-- == 0)
            return asked->operands[i];
    return NULL;
}

static tsvm_status *check_not_misnamed(const tsvm_method *method, const char *operand) {
    int length = 0;
    while (isalnum((unsigned char)operand[length]) || operand[length] == '_')
        length++;
    if (operand[length] != '=' || access(operand, F_OK) == 0)
        return NULL;
    return failure(TSVM_ERR_ARGUMENT, "there is no parameter '%.*s' in %s", length, operand,
                   tsvm_method_signature(method));
}

/* A --cast that names the parameter wins over one that names none. */
static tsvm_status *reading_for(const request *asked, const tsvm_method *method, size_t parameter,
                                reading *out) {
    *out = (reading){asked, tsvm_method_type_of_parameter(method, parameter), NO_CAST};
    bool named = false;
    for (size_t i = 0; i < asked->settings.count; i++) {
        if (asked->settings.items[i].goes_to != TO_CASTS)
            continue;
        const char *cast = asked->settings.items[i].text;
        size_t which = 0;
        tsvm_dtype dtype;
        const char *name = named_value(method, cast, &which);
        TRY(name ? NULL : check_not_misnamed(method, cast));
        TRY(parse_dtype_name(name ? name : cast, &dtype));
        if (name ? which == parameter : !named) {
            out->cast = dtype;
            named = name;
        }
    }
    return NULL;
}

static tsvm_status *set_argument(const request *asked, call *c, size_t parameter,
                                 const tsvm_value *value) {
    const char *name = tsvm_method_parameter_name(c->method, parameter);
    if (c->args.items[parameter])
        return failure(TSVM_ERR_ARGUMENT, "got two inputs for '%s'", name);
    reading how;
    TRY(reading_for(asked, c->method, parameter, &how));
    return about(name, conform(value, c->method, parameter, how.cast, &c->args.items[parameter]));
}

static bool parameter_of_item(const call *c, const tsvm_value *dict, size_t index, size_t *out) {
    const char *key = as_text(tsvm_value_key(dict, index));
    return find_parameter(c->method, key, strlen(key), out);
}

/* Whether an unnamed operand is a dict of arguments by name. */
static bool holds_arguments(const call *c, const tsvm_value *value, const tsvm_type *type) {
    size_t least = is_type(type, TSVM_DICT) ? 2 : 1;
    bool all = tsvm_value_kind(value) == TSVM_DICT && tsvm_value_count(value) >= least;
    for (size_t i = 0, parameter; all && i < tsvm_value_count(value); i++)
        all = parameter_of_item(c, value, i, &parameter);
    return all;
}

static bool can_take_dict(const tsvm_type *type) {
    static const tsvm_kind others[] = {TSVM_BOOL, TSVM_INT, TSVM_FLOAT, TSVM_STRING, TSVM_LIST};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (is_type(type, others[i]))
            return false;
    return true;
}

/* A dict that is no argument itself must have been meant as arguments by name. One stands for a
 * tensor if it is in the form that --json prints, or is a file of one array. */
static tsvm_status *check_keys(const call *c, const tsvm_value *value, const tsvm_type *type) {
    if (tsvm_value_kind(value) != TSVM_DICT)
        return NULL;
    bool lone = tsvm_value_count(value) == 1 &&
                (is_tensor(tsvm_value_item(value, 0)) || tsvm_value_find(value, "result"));
    bool printed = tsvm_value_find(value, "data") && *text_at(value, "dtype");
    if (is_type(type, TSVM_TENSOR) ? lone || printed : can_take_dict(type))
        return NULL;
    for (size_t i = 0, parameter; i < tsvm_value_count(value); i++) {
        if (parameter_of_item(c, value, i, &parameter))
            continue;
        char *key;
        TRY(path_of_item("", value, i, &key));
        tsvm_status *status =
            failure(TSVM_ERR_ARGUMENT,
                    "the key '%s' is no parameter of %s; FILE:KEY picks one item of a file", key,
                    tsvm_method_signature(c->method));
        free(key);
        return status;
    }
    return NULL;
}

static tsvm_status *add_operand(const request *asked, call *c, size_t parameter, const char *text,
                                enum origin origin) {
    reading how;
    tsvm_value *value = NULL;
    TRY(reading_for(asked, c->method, parameter, &how));
    how.audio = &c->audio;
    how.in_chunks = parameter == 0 && asked->flags[FLAG_CHUNK];
    if (origin == UNNAMED && !is_type(how.type, TSVM_STRING))
        TRY(check_not_misnamed(c->method, text));
    TRY(origin == JSON_LINE ? json_decode(text, &value) : read_input(text, &how, &value));
    bool spread = origin != NAMED && holds_arguments(c, value, how.type);
    tsvm_status *status = spread || origin == NAMED ? NULL : check_keys(c, value, how.type);
    if (!spread && !status)
        status = set_argument(asked, c, parameter, value);
    for (size_t i = 0; spread && !status && i < tsvm_value_count(value); i++) {
        parameter_of_item(c, value, i, &parameter);
        status = set_argument(asked, c, parameter, tsvm_value_item(value, i));
    }
    tsvm_value_free(value);
    return status;
}

/* Gives it to the first parameter that has no argument yet. */
static tsvm_status *add_unnamed(const request *asked, call *c, const char *text,
                                enum origin origin) {
    for (size_t i = 0; i < c->args.count; i++)
        if (!c->args.items[i])
            return add_operand(asked, c, i, text, origin);
    TRY(check_not_misnamed(c->method, text));
    return failure(TSVM_ERR_ARGUMENT,
                   "the inputs are too many for %s; --each makes a call for each",
                   tsvm_method_signature(c->method));
}

tsvm_status *call_from_operands(const session *opened, const each_input *only, call *out) {
    const request *asked = opened->asked;
    TRY(tsvm_module_method(opened->module, asked->flags[FLAG_METHOD], &out->method));
    out->from_operands = true;
    for (size_t i = 0; i < tsvm_method_parameter_count(out->method); i++)
        TRY(values_add(&out->args, NULL));
    size_t parameter = rate_parameter(out->method);
    TRY(choose_rate(asked, operand_for(asked, out->method, parameter, !only), out));
    for (size_t i = 1; i < asked->operand_count; i++) {
        const char *text = named_value(out->method, asked->operands[i], &parameter);
        if (text)
            TRY(add_operand(asked, out, parameter, text, NAMED));
    }
    for (size_t i = 1; i < asked->operand_count && !only; i++)
        if (!named_value(out->method, asked->operands[i], &parameter))
            TRY(add_unnamed(asked, out, asked->operands[i], UNNAMED));
    if (only)
        TRY(add_unnamed(asked, out, only->text, only->line ? JSON_LINE : UNNAMED));
    return settle_rate(out);
}

static bool mentions(const char *message, tsvm_dtype dtype) {
    const char *name = tsvm_dtype_name(dtype);
    return name && memmem(message, strcspn(message, "\n"), name, strlen(name));
}

/* The likeliest dtype that the message names beside the one that was given. */
static tsvm_dtype wanted_dtype(const char *message, tsvm_dtype given) {
    static const tsvm_dtype likeliest[] = {TSVM_FLOAT32,  TSVM_INT64,   TSVM_FLOAT64,
                                           TSVM_BFLOAT16, TSVM_FLOAT16, TSVM_BOOL8};
    for (size_t i = 0; i < COUNT_OF(likeliest); i++)
        if (likeliest[i] != given && mentions(message, likeliest[i]))
            return likeliest[i];
    return given == TSVM_FLOAT32 ? TSVM_INT64 : TSVM_FLOAT32;
}

/* The dtype that the archive has for a parameter that is a tensor, or else NO_CAST. */
static tsvm_dtype known_dtype(const tsvm_method *method, size_t parameter) {
    tsvm_value *spec;
    tsvm_status_free(tsvm_method_parameter_spec(method, parameter, &spec));
    const tsvm_value *code = spec ? tsvm_value_find(spec, "dtype_code") : NULL;
    tsvm_dtype dtype = code ? (tsvm_dtype)as_int(code) : NO_CAST;
    tsvm_value_free(spec);
    return dtype;
}

static tsvm_status *suggest_cast(const call *made, tsvm_status *status) {
    const char *message = tsvm_status_message(status);
    size_t blamed = SIZE_MAX;
    tsvm_dtype given = NO_CAST;
    for (size_t i = 0; tsvm_status_code(status) == TSVM_ERR_TYPE && i < made->args.count; i++) {
        const tsvm_value *tensor = find_tensor(made->args.items[i]);
        if (tensor && tsvm_value_dtype(tensor) != known_dtype(made->method, i) &&
            given != TSVM_FLOAT64 && mentions(message, tsvm_value_dtype(tensor)) &&
            (given == NO_CAST || tsvm_value_dtype(tensor) == TSVM_FLOAT64)) {
            blamed = i;
            given = tsvm_value_dtype(tensor);
        }
    }
    if (given == NO_CAST)
        return status;
    const char *name = tsvm_method_parameter_name(made->method, blamed);
    tsvm_dtype known = known_dtype(made->method, blamed);
    tsvm_status *longer =
        failure(TSVM_ERR_TYPE, "%s\nThe input '%s' is %s; --cast %s=%s converts it.", message, name,
                tsvm_dtype_name(given), name,
                tsvm_dtype_name(known == NO_CAST ? wanted_dtype(message, given) : known));
    tsvm_status_free(status);
    return longer;
}

/* Whether the input is a batch of pictures, and the model takes only another height or width. */
static bool needs_resizing(const tsvm_value *input, const tsvm_value *spec, int64_t size[2]) {
    const tsvm_value *dimensions = tsvm_value_find(spec, "dimensions");
    if (!is_tensor(input) || tsvm_value_rank(input) != 4 || !dimensions ||
        tsvm_value_count(dimensions) != 4)
        return false;
    for (size_t i = 0; i < 2; i++) {
        size[i] = int_at(tsvm_value_item(dimensions, 2 + i), "least");
        if (size[i] != int_at(tsvm_value_item(dimensions, 2 + i), "most"))
            return false;
    }
    return memcmp(size, tsvm_value_sizes(input) + 2, 2 * sizeof *size) != 0;
}

static tsvm_status *suggest_resize(const call *made, tsvm_status *status) {
    for (size_t i = 0; tsvm_status_code(status) == TSVM_ERR_SHAPE && i < made->args.count; i++) {
        tsvm_value *spec;
        int64_t size[2];
        tsvm_status_free(tsvm_method_parameter_spec(made->method, i, &spec));
        bool needed = spec && needs_resizing(made->args.items[i], spec, size);
        tsvm_value_free(spec);
        if (!needed)
            continue;
        tsvm_status *longer = failure(
            TSVM_ERR_SHAPE,
            "%s\nIf '%s' is a picture, --resize %" PRId64 "x%" PRId64 " gives it that size.",
            tsvm_status_message(status), tsvm_method_parameter_name(made->method, i), size[0],
            size[1]);
        tsvm_status_free(status);
        return longer;
    }
    return status;
}

tsvm_status *suggest_flag(const call *made, tsvm_status *status) {
    return suggest_resize(made, suggest_cast(made, status));
}
