/* A method and its arguments, from a file of recorded calls or from the command line. */
#include "tools/runmodel/inputs/call.h"

#include <stdlib.h>

#include "tools/runmodel/inputs/arguments.h"
#include "tools/runmodel/inputs/generate.h"
#include "tools/runmodel/inputs/gradients.h"

void call_free(call *prepared) {
    values_free(&prepared->args);
    values_free(&prepared->names);
    audio_close(prepared->audio.live);
    prepared->audio.live = NULL;
}

static bool is_record(const tsvm_value *value) {
    const tsvm_value *method = tsvm_value_find(value, "method");
    const tsvm_value *kwargs = tsvm_value_find(value, "kwargs");
    bool sound = method && tsvm_value_kind(method) == TSVM_STRING &&
                 is_sequence(tsvm_value_find(value, "args")) &&
                 (!kwargs || tsvm_value_kind(kwargs) == TSVM_DICT);
    for (size_t i = 0; sound && kwargs && i < tsvm_value_count(kwargs); i++)
        sound = tsvm_value_kind(tsvm_value_key(kwargs, i)) == TSVM_STRING;
    return sound;
}

tsvm_status *load_recorded_calls(const char *path, tsvm_value **out) {
    TRY(tsvm_value_load(path, out));
    bool sound = is_sequence(*out);
    for (size_t i = 0; sound && i < tsvm_value_count(*out); i++)
        sound = is_record(tsvm_value_item(*out, i));
    if (sound)
        return NULL;
    tsvm_value_free(*out);
    *out = NULL;
    return failure(
        TSVM_ERR_FORMAT,
        "%s: expected a list of {\"method\": str, \"args\": tuple}, each perhaps with \"kwargs\": dict",
        path);
}

tsvm_status *call_from_record(const session *opened, const tsvm_value *record, call *out) {
    const char *name;
    TRY(tsvm_value_get_string(tsvm_value_find(record, "method"), &name, NULL));
    TRY(tsvm_module_method(opened->module, name, &out->method));
    const tsvm_value *args = tsvm_value_find(record, "args");
    for (size_t i = 0; i < tsvm_value_count(args); i++)
        TRY(values_add_shared(&out->args, tsvm_value_item(args, i)));
    const tsvm_value *kwargs = tsvm_value_find(record, "kwargs");
    for (size_t i = 0; kwargs && i < tsvm_value_count(kwargs); i++) {
        TRY(values_add_shared(&out->args, tsvm_value_item(kwargs, i)));
        TRY(values_add_shared(&out->names, tsvm_value_key(kwargs, i)));
    }
    return NULL;
}

/* Those that were not given and have no default, where the archive describes them. */
static tsvm_status *generate_missing(const request *asked, call *c) {
    for (size_t i = 0; i < c->args.count; i++) {
        if (c->args.items[i] || tsvm_method_parameter_has_default(c->method, i))
            continue;
        tsvm_value *spec;
        TRY(tsvm_method_parameter_spec(c->method, i, &spec));
        tsvm_status *status =
            is_container(spec)
                ? generate_argument(asked, spec, &c->args.items[i])
                : failure(
                      TSVM_ERR_ARGUMENT,
                      "the argument '%s' is missing, and the file does not describe it; give an input such as random:1x3x224x224",
                      tsvm_method_parameter_name(c->method, i));
        tsvm_value_free(spec);
        TRY(status);
    }
    return NULL;
}

tsvm_status *call_to_repeat(const session *opened, call *out) {
    const request *asked = opened->asked;
    const char *path = asked->flags[FLAG_CALLS];
    if (!path) {
        TRY(call_from_operands(opened, NULL, out));
        TRY(generate_missing(asked, out));
        return ask_for_gradients(asked, out);
    }
    if (asked->operand_count > 1 || asked->flags[FLAG_METHOD])
        return failure(ERR_USAGE, "--calls names the method and the inputs, so give no others");
    tsvm_value *records;
    TRY(load_recorded_calls(path, &records));
    const tsvm_value *first = tsvm_value_item(records, 0);
    tsvm_status *status = first ? call_from_record(opened, first, out)
                                : failure(TSVM_ERR_FORMAT, "%s holds no call", path);
    tsvm_value_free(records);
    return status ? status : ask_for_gradients(asked, out);
}

static tsvm_status *call_by_name(tsvm_context *context, const call *prepared, tsvm_value **out) {
    size_t count = prepared->args.count, first = count - prepared->names.count;
    const char **names = calloc(count, sizeof *names);
    if (!names)
        return out_of_memory();
    for (size_t i = first; i < count; i++)
        names[i] = as_text(prepared->names.items[i - first]);
    tsvm_status *status = tsvm_call_with_keywords(context, prepared->instance, prepared->method,
                                                  prepared->args.items, names, count, out);
    free(names);
    return status;
}

tsvm_status *call_make(tsvm_context *context, const call *prepared, tsvm_value **out) {
    *out = NULL;
    TRY(check_interrupt());
    if (prepared->takes_gradients)
        return call_for_gradients(context, prepared, out);
    /* A record is held to Python's rules for keywords, and operands are not. */
    bool needs_name =
        tsvm_method_parameter_is_keyword_only(prepared->method, prepared->args.count - 1);
    if (prepared->names.count > 0 || (needs_name && !prepared->from_operands))
        return call_by_name(context, prepared, out);
    tsvm_status *status = tsvm_call(context, prepared->instance, prepared->method,
                                    prepared->args.items, prepared->args.count, out);
    return status && prepared->from_operands ? suggest_flag(prepared, status) : status;
}

tsvm_status *call_and_copy(tsvm_context *context, const call *prepared, tsvm_value **out) {
    tsvm_value *result;
    TRY(call_make(context, prepared, &result));
    tsvm_status *status = tsvm_value_clone(result, out);
    tsvm_value_free(result);
    return status;
}
