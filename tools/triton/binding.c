/* Matching a configuration's names to a method's parameters and results. */
#include "tools/triton/binding.h"

#include <stdlib.h>
#include <string.h>

#define NO_INDEX SIZE_MAX

/* The INDEX of "name__INDEX". */
static size_t index_in_name(const char *name) {
    const char *mark = strstr(name, "__");
    if (!mark || !mark[2] || mark[2 + strspn(mark + 2, "0123456789")])
        return NO_INDEX;
    return strtoul(mark + 2, NULL, 10);
}

static size_t parameter_named(const tsvm_method *method, const char *name) {
    for (size_t i = 0; i < tsvm_method_parameter_count(method); i++)
        if (strcmp(tsvm_method_parameter_name(method, i), name) == 0)
            return i;
    return NO_INDEX;
}

bool takes_one_dict(const tsvm_method *method) {
    return tsvm_method_parameter_count(method) == 1 &&
           tsvm_type_kind_of(tsvm_method_type_of_parameter(method, 0)) == TSVM_DICT;
}

static tsvm_status *read_type(json_object *entry, const char *name, const data_type **out) {
    const char *text = config_text(entry, "data_type");
    *out = data_type_named(text);
    return *out ? NULL : failure(TSVM_ERR_UNSUPPORTED, "'%s' has the unknown type %s", name, text);
}

/* ---- Inputs -------------------------------------------------------------------------------- */

static tsvm_status *add_input(binding *bound, bound_input input) {
    bound_input *inputs = reallocarray(bound->inputs, bound->input_count + 1, sizeof(input));
    if (!inputs)
        return out_of_memory();
    if (!input.source)
        input.source = input.name;
    bound->inputs = inputs;
    inputs[bound->input_count++] = input;
    return NULL;
}

static tsvm_status *add_client_input(binding *bound, json_object *entry) {
    bound_input input = {
        .name = config_text(entry, "name"),
        .origin = config_number(entry, "allow_ragged_batch") ? JOINED_RAGGED : JOINED_ROWS,
        .is_optional = config_number(entry, "optional"),
    };
    TRY(read_type(entry, input.name, &input.type));
    return add_input(bound, input);
}

static tsvm_status *add_batch_inputs(binding *bound, json_object *entry) {
    static const char *const kinds[] = {
        [ELEMENT_COUNT] = "BATCH_ELEMENT_COUNT",
        [ACCUMULATED_ELEMENT_COUNT] = "BATCH_ACCUMULATED_ELEMENT_COUNT",
        [ACCUMULATED_ELEMENT_COUNT_WITH_ZERO] = "BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO",
        [MAX_ELEMENT_COUNT_AS_SHAPE] = "BATCH_MAX_ELEMENT_COUNT_AS_SHAPE",
        [ITEM_SHAPE] = "BATCH_ITEM_SHAPE",
        [ITEM_SHAPE_FLATTEN] = "BATCH_ITEM_SHAPE_FLATTEN",
    };
    const char *kind = config_text(entry, "kind");
    bound_input input = {.origin = ELEMENT_COUNT,
                         .source = config_item_text(entry, "source_input", 0)};
    while (strcmp(kinds[input.origin], kind) != 0)
        if (++input.origin == COUNT_OF(kinds))
            return failure(TSVM_ERR_UNSUPPORTED, "a batch_input has the unknown kind %s", kind);
    for (size_t i = 0; i < config_count(entry, "target_name"); i++) {
        input.name = config_item_text(entry, "target_name", i);
        TRY(read_type(entry, input.name, &input.type));
        TRY(add_input(bound, input));
    }
    return NULL;
}

/* A control that is true or false has the type of the pair of values that it lists. */
static tsvm_status *add_control(binding *bound, json_object *entry) {
    json_object *control = config_item(entry, "control", 0);
    bound_input input = {.name = config_text(entry, "name")};
    if (config_count(control, "fp32_false_true"))
        input.type = data_type_of(TSVM_FLOAT32);
    else if (config_count(control, "int32_false_true"))
        input.type = data_type_of(TSVM_INT32);
    else if (config_count(control, "bool_false_true"))
        input.type = data_type_of(TSVM_BOOL8);
    else
        TRY(read_type(control, input.name, &input.type));
    return add_input(bound, input);
}

/* The client's inputs choose the rule, and batch inputs follow it. */
static tsvm_status *add_request_inputs(binding *bound, json_object *config) {
    for (size_t i = 0; i < config_count(config, "input"); i++)
        TRY(add_client_input(bound, config_item(config, "input", i)));
    bool by_name = true, by_index = true;
    for (size_t i = 0; i < bound->input_count; i++) {
        by_name &= parameter_named(bound->method, bound->inputs[i].name) != NO_INDEX;
        by_index &= index_in_name(bound->inputs[i].name) != NO_INDEX;
    }
    for (size_t i = 0; i < config_count(config, "batch_input"); i++)
        TRY(add_batch_inputs(bound, config_item(config, "batch_input", i)));
    for (size_t i = 0; i < bound->input_count; i++) {
        const char *name = bound->inputs[i].name;
        bound->inputs[i].parameter = by_name    ? parameter_named(bound->method, name)
                                     : by_index ? index_in_name(name)
                                                : i;
    }
    return NULL;
}

static tsvm_status *add_sequence_inputs(binding *bound, json_object *sequences) {
    size_t first = bound->input_count;
    for (size_t i = 0; i < config_count(sequences, "control_input"); i++)
        TRY(add_control(bound, config_item(sequences, "control_input", i)));
    for (size_t i = 0; i < config_count(sequences, "state"); i++) {
        json_object *entry = config_item(sequences, "state", i);
        bound_input input = {.name = config_text(entry, "input_name")};
        TRY(read_type(entry, input.name, &input.type));
        TRY(add_input(bound, input));
    }
    for (size_t i = first; i < bound->input_count; i++) {
        bound_input *input = &bound->inputs[i];
        input->parameter = index_in_name(input->name);
        if (input->parameter == NO_INDEX)
            input->parameter = parameter_named(bound->method, input->name);
    }
    return NULL;
}

static bool is_floating(tsvm_dtype dtype) {
    return dtype == TSVM_FLOAT16 || dtype == TSVM_BFLOAT16 || dtype == TSVM_FLOAT32 ||
           dtype == TSVM_FLOAT64;
}

/* What an input becomes for a parameter of that type; None where it can't be passed. */
static tsvm_kind kind_for(const data_type *given, const tsvm_type *wanted) {
    if (tsvm_type_kind_of(wanted) == TSVM_OPTIONAL)
        wanted = tsvm_type_item(wanted, 0);
    tsvm_kind kind = tsvm_type_kind_of(wanted);
    if (kind == TSVM_ANY || kind == TSVM_UNION)
        return is_string(given) ? TSVM_LIST : TSVM_TENSOR;
    if (is_string(given))
        return kind == TSVM_LIST || kind == TSVM_STRING ? kind : TSVM_NONE;
    if (kind == TSVM_NUMBER)
        return is_floating(given->dtype) ? TSVM_FLOAT : TSVM_INT;
    if (kind == TSVM_INT || kind == TSVM_BOOL)
        return is_floating(given->dtype) ? TSVM_NONE : kind;
    return kind == TSVM_TENSOR || kind == TSVM_FLOAT ? kind : TSVM_NONE;
}

static tsvm_status *choose_kind(const binding *bound, bound_input *input) {
    const tsvm_method *method = bound->method;
    if (bound->takes_dict)
        input->parameter = 0;
    if (input->parameter >= tsvm_method_parameter_count(method))
        return failure(TSVM_ERR_ARGUMENT, "the input '%s' matches no parameter of %s", input->name,
                       tsvm_method_signature(method));
    const tsvm_type *wanted = tsvm_method_type_of_parameter(method, input->parameter);
    input->kind = kind_for(input->type, bound->takes_dict ? tsvm_type_item(wanted, 1) : wanted);
    if (input->kind == TSVM_NONE)
        return failure(TSVM_ERR_TYPE, "the input '%s' is %s, which '%s: %s' can't take",
                       input->name, input->type->name,
                       tsvm_method_parameter_name(method, input->parameter),
                       tsvm_method_parameter_type(method, input->parameter));
    return NULL;
}

static tsvm_status *check_parameter(const binding *bound, size_t parameter) {
    const tsvm_method *method = bound->method;
    const char *name = tsvm_method_parameter_name(method, parameter), *taken_by = NULL;
    for (size_t i = 0; i < bound->input_count; i++) {
        const bound_input *input = &bound->inputs[i];
        if (input->parameter != parameter)
            continue;
        if (taken_by)
            return failure(TSVM_ERR_ARGUMENT,
                           "the inputs '%s' and '%s' both go to the parameter '%s'", taken_by,
                           input->name, name);
        taken_by = input->name;
    }
    if (taken_by || tsvm_method_parameter_has_default(method, parameter) ||
        tsvm_type_kind_of(tsvm_method_type_of_parameter(method, parameter)) == TSVM_OPTIONAL)
        return NULL;
    return failure(TSVM_ERR_ARGUMENT, "the configuration has no input for '%s' of %s", name,
                   tsvm_method_signature(method));
}

tsvm_status *binding_restore_rank_0(binding *bound) {
    for (size_t i = 0; i < bound->input_count && !bound->is_batched; i++) {
        bound_input *input = &bound->inputs[i];
        tsvm_value *whole;
        TRY(tsvm_method_parameter_spec(bound->method, input->parameter, &whole));
        const tsvm_value *items = tsvm_value_find(whole, "items");
        const tsvm_value *spec = items ? tsvm_value_find(items, input->name) : whole;
        const tsvm_value *sizes = spec ? tsvm_value_find(spec, "sizes") : NULL;
        input->has_rank_0 = sizes && tsvm_value_count(sizes) == 0;
        tsvm_value_free(whole);
    }
    return NULL;
}

/* ---- Outputs ------------------------------------------------------------------------------- */

static const char *scattered_like(json_object *config, const char *name) {
    for (size_t i = 0; i < config_count(config, "batch_output"); i++) {
        json_object *entry = config_item(config, "batch_output", i);
        for (size_t t = 0; t < config_count(entry, "target_name"); t++)
            if (strcmp(config_item_text(entry, "target_name", t), name) == 0)
                return config_item_text(entry, "source_input", 0);
    }
    return NULL;
}

static tsvm_status *bind_outputs(binding *bound, json_object *config) {
    json_object *sequences = config_member(config, "sequence_batching");
    size_t sent = config_count(config, "output");
    if (!sent)
        return failure(TSVM_ERR_ARGUMENT, "the configuration has no output");
    bound->output_count = sent + config_count(sequences, "state");
    if (!(bound->outputs = calloc(bound->output_count, sizeof(*bound->outputs))))
        return out_of_memory();

    bool by_index = true;
    for (size_t i = 0; i < sent; i++)
        by_index &=
            index_in_name(config_text(config_item(config, "output", i), "name")) != NO_INDEX;
    bool gives_dict = tsvm_type_kind_of(tsvm_method_type_of_result(bound->method)) == TSVM_DICT;
    for (size_t i = 0; i < bound->output_count; i++) {
        bound_output *output = &bound->outputs[i];
        output->is_state = i >= sent;
        json_object *entry = output->is_state ? config_item(sequences, "state", i - sent)
                                              : config_item(config, "output", i);
        json_object *reshape = config_member(entry, "reshape");
        output->name = config_text(entry, output->is_state ? "output_name" : "name");
        output->index = by_index || output->is_state ? index_in_name(output->name) : i;
        output->rank = reshape ? config_count(reshape, "shape") : config_count(entry, "dims");
        output->shape_like = scattered_like(config, output->name);
        TRY(read_type(entry, output->name, &output->type));
        if (output->index == NO_INDEX && !gives_dict)
            return failure(TSVM_ERR_ARGUMENT, "the state '%s' must be named as NAME__INDEX",
                           output->name);
    }
    return NULL;
}

tsvm_status *binding_init(json_object *config, const tsvm_method *method, binding *out) {
    out->method = method;
    out->is_batched = config_number(config, "max_batch_size") > 0;
    out->takes_dict = takes_one_dict(method);
    TRY(add_request_inputs(out, config));
    TRY(add_sequence_inputs(out, config_member(config, "sequence_batching")));
    for (size_t i = 0; i < out->input_count; i++)
        TRY(choose_kind(out, &out->inputs[i]));
    for (size_t i = 0; !out->takes_dict && i < tsvm_method_parameter_count(method); i++)
        TRY(check_parameter(out, i));
    return bind_outputs(out, config);
}

void binding_free(binding *bound) {
    free(bound->inputs);
    free(bound->outputs);
}
