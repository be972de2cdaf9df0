/* Completing a configuration. The archive describes the inputs, and two trial calls show the
 * outputs: one on zeros of the example's sizes, and one on ones with each free size doubled. */
#include "tools/triton/complete.h"

#include "tools/triton/gather.h"
#include "tools/triton/scatter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DIMENSIONS = 64, ANY_SIZE = -1 };

/* The server's own defaults would hold one sequence, and for one second. */
static const char sequence_batching[] = "{\"max_sequence_idle_microseconds\": 60000000,"
                                        " \"oldest\": {\"max_candidate_sequences\": 1024}}";

typedef struct {
    const data_type *type;
    size_t rank;
    int64_t sizes[MOST_DIMENSIONS];
} tensor_shape;

/* ---- Entries of `input` and `output` ------------------------------------------------------- */

static tsvm_status *put(json_object *object, const char *key, json_object *value) {
    if (value && (key ? json_object_object_add(object, key, value)
                      : json_object_array_add(object, value)) == 0)
        return NULL;
    json_object_put(value);
    return out_of_memory();
}

static tsvm_status *add_entry(json_object *config, const char *list, const char *name,
                              const tensor_shape *shape) {
    if (!shape->type)
        return failure(TSVM_ERR_UNSUPPORTED, "Triton has no type for '%s'", name);
    json_object *entry = json_object_new_object();
    TRY(put(config_member(config, list), NULL, entry));
    TRY(put(entry, "name", json_object_new_string(name)));
    TRY(put(entry, "data_type", json_object_new_string(shape->type->name)));
    json_object *dims = json_object_new_array();
    TRY(put(entry, "dims", dims));
    size_t first = config_number(config, "max_batch_size") > 0;
    for (size_t d = first; d < shape->rank; d++)
        TRY(put(dims, NULL, json_object_new_int64(shape->sizes[d])));
    if (shape->rank > first)
        return NULL;
    /* Triton wants at least one dimension, and only lets a batched tensor shed it. */
    TRY(put(dims, NULL, json_object_new_int64(1)));
    return first ? put(entry, "reshape", json_tokener_parse("{\"shape\": []}")) : NULL;
}

/* ---- Inputs -------------------------------------------------------------------------------- */

static int64_t number_of(const tsvm_value *value) {
    int64_t number = 0;
    tsvm_status_free(tsvm_value_get_int(value, &number));
    return number;
}

static const char *text_of(const tsvm_value *value) {
    const char *text = NULL;
    if (value)
        tsvm_status_free(tsvm_value_get_string(value, &text, NULL));
    return text;
}

static const data_type *type_of_scalar(const tsvm_value *value) {
    switch (tsvm_value_kind(value)) {
    case TSVM_BOOL:
        return data_type_of(TSVM_BOOL8);
    case TSVM_INT:
        return data_type_of(TSVM_INT64);
    case TSVM_FLOAT:
        return data_type_of(TSVM_FLOAT64);
    case TSVM_STRING:
        return data_type_named("TYPE_STRING");
    default:
        return NULL;
    }
}

/* The shape in a tensor's spec, with its free sizes multiplied, or ANY_SIZE where `factor` is. */
static tensor_shape shape_in_spec(const tsvm_value *spec, int64_t factor) {
    const tsvm_value *example = tsvm_value_find(spec, "value");
    if (example)
        return (tensor_shape){type_of_scalar(example)};
    const tsvm_value *sizes = tsvm_value_find(spec, "sizes");
    if (!sizes)
        return (tensor_shape){0};
    tensor_shape shape = {data_type_of((tsvm_dtype)number_of(tsvm_value_find(spec, "dtype_code")))};
    for (; shape.rank < tsvm_value_count(sizes) && shape.rank < MOST_DIMENSIONS; shape.rank++) {
        const tsvm_value *range = tsvm_value_item(tsvm_value_find(spec, "dimensions"), shape.rank);
        int64_t size = number_of(tsvm_value_item(sizes, shape.rank));
        int64_t most = number_of(tsvm_value_find(range, "most"));
        if (number_of(tsvm_value_find(range, "least")) != most)
            size = factor == ANY_SIZE ? ANY_SIZE : size <= most / factor ? size * factor : most;
        shape.sizes[shape.rank] = size;
    }
    return shape;
}

static tsvm_status *add_input(json_object *config, const char *name, const tsvm_value *spec) {
    tensor_shape shape = shape_in_spec(spec, ANY_SIZE);
    bool is_tensor = tsvm_value_find(spec, "sizes");
    if (is_tensor && config_number(config, "max_batch_size") > 1 &&
        (!shape.rank || shape.sizes[0] != ANY_SIZE))
        return failure(TSVM_ERR_SHAPE,
                       "max_batch_size needs a first dimension of '%s' that is dynamic", name);
    return add_entry(config, "input", name, &shape);
}

static tsvm_status *add_inputs(json_object *config, const tsvm_method *method,
                               const value_array *specs) {
    for (size_t i = 0; i < specs->count; i++) {
        const tsvm_value *items =
            takes_one_dict(method) ? tsvm_value_find(specs->items[i], "items") : NULL;
        if (!items && specs->items[i])
            TRY(add_input(config, tsvm_method_parameter_name(method, i), specs->items[i]));
        for (size_t k = 0; items && k < tsvm_value_count(items); k++) {
            const char *key = text_of(tsvm_value_key(items, k));
            if (!key)
                return failure(TSVM_ERR_UNSUPPORTED, "the keys of its dict are not strings");
            TRY(add_input(config, key, tsvm_value_item(items, k)));
        }
    }
    return NULL;
}

/* A spec stays NULL where the parameter needs no input. */
static tsvm_status *read_specs(const tsvm_method *method, value_array *specs) {
    TRY(values_init(specs, tsvm_method_parameter_count(method)));
    for (size_t i = 0; i < specs->count; i++) {
        TRY(tsvm_method_parameter_spec(method, i, &specs->items[i]));
        if (tsvm_value_kind(specs->items[i]) != TSVM_NONE)
            continue;
        if (!tsvm_method_parameter_has_default(method, i))
            return failure(TSVM_ERR_ARGUMENT, "the archive does not know the inputs of %s",
                           tsvm_method_signature(method));
        tsvm_value_free(specs->items[i]);
        specs->items[i] = NULL;
    }
    return NULL;
}

/* ---- Trial calls --------------------------------------------------------------------------- */

static tsvm_status *fill_with_ones(tsvm_value *tensor) {
    tsvm_value *ones;
    int64_t count = (int64_t)tsvm_value_count(tensor), stride = 0;
    uint8_t one = 1;
    TRY(tsvm_value_wrap_tensor(TSVM_UINT8, &count, &stride, 1, &one, NULL, NULL, &ones));
    tsvm_status *status =
        tsvm_value_read(ones, tsvm_value_dtype(tensor), tsvm_value_data(tensor), (size_t)count);
    tsvm_value_free(ones);
    return status;
}

static tsvm_status *make_example(const tsvm_value *spec, bool is_second, tsvm_value **out) {
    const tsvm_value *example = tsvm_value_find(spec, "value");
    if (example)
        return tsvm_value_share(example, out);
    tensor_shape shape = shape_in_spec(spec, is_second ? 2 : 1);
    if (!shape.type)
        return failure(TSVM_ERR_UNSUPPORTED, "an input is of a kind that Triton lacks");
    TRY(tsvm_value_new_tensor(shape.type->dtype, shape.sizes, shape.rank, NULL, out));
    return is_second ? fill_with_ones(*out) : NULL;
}

static tsvm_status *make_example_dict(const tsvm_value *items, bool is_second, tsvm_value **out) {
    size_t count = tsvm_value_count(items);
    value_array pairs;
    tsvm_status *status = values_init(&pairs, 2 * count);
    for (size_t i = 0; i < count && !status; i++) {
        status = tsvm_value_share(tsvm_value_key(items, i), &pairs.items[i]);
        if (!status)
            status = make_example(tsvm_value_item(items, i), is_second, &pairs.items[count + i]);
    }
    if (!status)
        status = tsvm_value_new_dict(pairs.items, pairs.items + count, count, out);
    values_free(&pairs);
    return status;
}

static tsvm_status *try_call(const shared_module *shared, const value_array *specs, bool is_second,
                             tsvm_value **out) {
    tsvm_context *context;
    TRY(tsvm_context_new(shared->module, NULL, &context));
    value_array args;
    tsvm_status *status = values_init(&args, specs->count);
    for (size_t i = 0; i < args.count && !status; i++) {
        const tsvm_value *spec = specs->items[i];
        if (!spec)
            continue;
        const tsvm_value *items =
            takes_one_dict(shared->method) ? tsvm_value_find(spec, "items") : NULL;
        status = items ? make_example_dict(items, is_second, &args.items[i])
                       : make_example(spec, is_second, &args.items[i]);
    }
    if (!status)
        status = tsvm_call(context, NULL, shared->method, args.items, args.count, out);
    values_free(&args);
    tsvm_context_free(context);
    return status;
}

/* ---- Outputs ------------------------------------------------------------------------------- */

/* A size is fixed only where both calls gave it. `second` may be NULL. */
static tensor_shape shape_of_output(const tsvm_value *first, const tsvm_value *second) {
    if (is_list_of_strings(first))
        return (tensor_shape){data_type_named("TYPE_STRING"), 1, {ANY_SIZE}};
    tensor_shape shape = {data_type_of(tsvm_value_dtype(first))};
    bool is_comparable = second && tsvm_value_rank(second) == tsvm_value_rank(first);
    for (; shape.rank < tsvm_value_rank(first) && shape.rank < MOST_DIMENSIONS; shape.rank++) {
        int64_t size = tsvm_value_sizes(first)[shape.rank];
        bool is_fixed = size && is_comparable && tsvm_value_sizes(second)[shape.rank] == size;
        shape.sizes[shape.rank] = is_fixed ? size : ANY_SIZE;
    }
    return shape;
}

static tsvm_status *add_outputs(json_object *config, const tsvm_value *first,
                                const tsvm_value *second) {
    const tsvm_value *part;
    for (size_t i = 0; (part = result_part(first, i)); i++) {
        if (tsvm_value_kind(part) != TSVM_TENSOR && !is_list_of_strings(part))
            continue;
        char numbered[32];
        snprintf(numbered, sizeof(numbered), "OUTPUT__%zu", i);
        const char *key = text_of(tsvm_value_key(first, i));
        tensor_shape shape = shape_of_output(part, second ? result_part(second, i) : NULL);
        TRY(add_entry(config, "output", key ? key : numbered, &shape));
    }
    return NULL;
}

static tsvm_status *discover_outputs(json_object *config, const shared_module *shared,
                                     const value_array *specs) {
    tsvm_value *first = NULL, *second = NULL;
    tsvm_status *status = try_call(shared, specs, false, &first);
    tsvm_status_free(try_call(shared, specs, true, &second));
    if (first || second) {
        tsvm_status_free(status);
        status = add_outputs(config, first ? first : second, first ? second : NULL);
    }
    tsvm_value_free(first);
    tsvm_value_free(second);
    return status;
}

static tsvm_status *complete(json_object *config, const shared_module *shared, value_array *specs) {
    TRY(read_specs(shared->method, specs));
    if (!config_count(config, "input")) {
        TRY(add_inputs(config, shared->method, specs));
        if (shared->keeps_state && !config_member(config, "sequence_batching") &&
            !config_member(config, "dynamic_batching"))
            TRY(put(config, "sequence_batching", json_tokener_parse(sequence_batching)));
    }
    return config_count(config, "output") ? NULL : discover_outputs(config, shared, specs);
}

tsvm_status *complete_config(TRITONBACKEND_Model *handle, served_model *model) {
    bool is_allowed;
    TRY_TRITON(TRITONBACKEND_ModelAutoCompleteConfig(handle, &is_allowed));
    if (!is_allowed ||
        (config_count(model->config, "input") && config_count(model->config, "output")))
        return NULL;
    shared_module *shared;
    TRY(model_acquire(model, "cpu", &shared));
    value_array specs;
    tsvm_status *status = complete(model->config, shared, &specs);
    values_free(&specs);
    model_release(model, shared);
    TRY(about("can't complete the configuration", status));
    return config_write(handle, model->config);
}
