/* Checks and converts what the host passes. */
#include "vm/runtime/import.h"

#include "vm/value/future.h"

/* On failure `out` may hold a part of the value. */
static tsvm_status *convert(const tsvm_module *module, tsvm_value value, const tsvm_type *type,
                            int depth, tsvm_value *out);

static tsvm_status *mismatch(tsvm_value value, const tsvm_type *type) {
    if (value.kind == TSVM_TUPLE || value.kind == TSVM_LIST)
        return tsvm_error(TSVM_ERR_TYPE, "expected %s, got a %s of %zu", tsvm_show_type(type).text,
                          tsvm_kind_name(value.kind), value.list->count);
    return tsvm_error(TSVM_ERR_TYPE, "expected %s, got %s", tsvm_show_type(type).text,
                      value.kind == TSVM_OPAQUE ? value.opaque->class_of->name
                                                : tsvm_kind_name(value.kind));
}

/* The type of child `at` of a container, where `type` may be Any. */
static const tsvm_type *child_type(const tsvm_type *type, size_t at) {
    return type->count ? type->items[at % type->count] : type;
}

static tsvm_status *convert_sequence(const tsvm_module *module, tsvm_value value,
                                     const tsvm_type *type, int depth, tsvm_value *out) {
    size_t count = value.list->count;
    if (type->kind == TSVM_TYPE_TUPLE && count != type->count)
        return mismatch(value, type);
    bool any = type->kind == TSVM_TYPE_ANY;
    bool list = any ? value.kind == TSVM_LIST : type->kind == TSVM_TYPE_LIST;
    TSVM_TRY(list ? tsvm_list_new(count, out) : tsvm_tuple_new(count, out));
    out->list->type = any ? NULL : type;
    for (size_t i = 0; i < count; i++) {
        tsvm_status *status = convert(module, value.list->items[i], child_type(type, i), depth + 1,
                                      &out->list->items[i]);
        if (status)
            return any ? status : tsvm_status_prefix(status, "item %zu: ", i);
    }
    return NULL;
}

static tsvm_status *convert_dict(const tsvm_module *module, tsvm_dict *dict, const tsvm_type *type,
                                 int depth, tsvm_value *out) {
    TSVM_TRY(tsvm_dict_new(out));
    out->dict->type = type->kind == TSVM_TYPE_ANY ? NULL : type;
    const tsvm_dict_entry *entries = tsvm_dict_entries(dict);
    for (size_t i = 0; i < dict->count; i++) {
        tsvm_value key = tsvm_none(), item = tsvm_none();
        tsvm_status *status = convert(module, entries[i].key, child_type(type, 0), depth + 1, &key);
        if (!status)
            status = convert(module, entries[i].item, child_type(type, 1), depth + 1, &item);
        if (status) {
            tsvm_release(key);
            tsvm_release(item);
            return tsvm_status_prefix(status, "entry %zu: ", i);
        }
        TSVM_TRY(tsvm_dict_set(out->dict, key, item));
    }
    return NULL;
}

/* A member that fits as it is comes before one that needs a conversion. */
static tsvm_status *convert_union(const tsvm_module *module, tsvm_value value,
                                  const tsvm_type *type, int depth, tsvm_value *out) {
    for (size_t i = 0; i < type->count; i++)
        if (tsvm_value_fits_type(value, type->items[i]))
            return convert(module, value, type->items[i], depth, out);
    for (size_t i = 0; i < type->count; i++) {
        tsvm_status *status = convert(module, value, type->items[i], depth, out);
        if (!status || tsvm_status_is_fatal(status))
            return status;
        tsvm_status_free(status);
        tsvm_assign(out, tsvm_none());
    }
    return mismatch(value, type);
}

static bool has_class(const tsvm_program *program, const tsvm_class *class_of) {
    for (size_t i = 0; i < program->classes.count; i++)
        if (program->classes.items[i] == class_of)
            return true;
    return false;
}

static tsvm_status *check_belongs(const tsvm_module *module, tsvm_value value) {
    tsvm_ref **keeper = tsvm_keeper_of(value);
    /* What a custom operator shares of its arguments has no keeper. */
    if (keeper && *keeper != module->ref &&
        !(value.kind == TSVM_OBJECT && has_class(&module->program, value.object->class_of)))
        return tsvm_error(TSVM_ERR_TYPE, "the %s comes from another module",
                          value.kind == TSVM_OBJECT ? "object" : "future");
    if (value.kind == TSVM_TENSOR && value.tensor->storage->backend && !module->settings.backend)
        return tsvm_error(TSVM_ERR_DEVICE, "the tensor is on %s, but the module is on the CPU",
                          tsvm_device_name(tsvm_device_of(value.tensor)));
    return NULL;
}

static tsvm_status *convert(const tsvm_module *module, tsvm_value value, const tsvm_type *type,
                            int depth, tsvm_value *out) {
    if (depth > TSVM_MAX_NESTING)
        return tsvm_nested_too_deep();
    if (type->kind == TSVM_TYPE_OPTIONAL && value.kind != TSVM_NONE)
        type = type->items[0];
    if (type->kind == TSVM_TYPE_UNION)
        return convert_union(module, value, type, depth, out);
    bool any = type->kind == TSVM_TYPE_ANY;
    if ((value.kind == TSVM_LIST || value.kind == TSVM_TUPLE) &&
        (any || type->kind == TSVM_TYPE_LIST || type->kind == TSVM_TYPE_TUPLE))
        return convert_sequence(module, value, type, depth, out);
    if (value.kind == TSVM_DICT && (any || type->kind == TSVM_TYPE_DICT))
        return convert_dict(module, value.dict, type, depth, out);
    bool real = value.kind == TSVM_INT || value.kind == TSVM_FLOAT;
    if (real && type->kind == TSVM_TYPE_COMPLEX)
        return tsvm_complex_new(tsvm_number_to_float(value), 0, out);
    if (real && type->kind == TSVM_TYPE_FLOAT)
        value = tsvm_of_float(tsvm_number_to_float(value));
    if (value.kind == TSVM_STRING && type->kind == TSVM_TYPE_DEVICE) {
        tsvm_device device;
        TSVM_TRY(tsvm_device_parse(value.string->bytes, &device));
        device.exact = true;
        value = tsvm_of_device(device);
    }
    TSVM_TRY(check_belongs(module, value));
    if (!tsvm_value_fits_type(value, type))
        return mismatch(value, type);
    *out = tsvm_retain(value);
    return NULL;
}

tsvm_status *tsvm_import(const tsvm_module *module, tsvm_value value, const tsvm_type *type,
                         tsvm_value *out) {
    *out = tsvm_none();
    tsvm_status *status = convert(module, value, type, 0, out);
    if (status)
        tsvm_assign(out, tsvm_none());
    return status;
}

static tsvm_status *import_argument(const tsvm_method *method, const tsvm_parameter *parameter,
                                    const tsvm_value *given, tsvm_value *out) {
    if (given)
        return tsvm_status_prefix(tsvm_import(method->module, *given, parameter->type, out),
                                  "argument '%s': ", parameter->name);
    if (!parameter->has_default)
        return tsvm_error(TSVM_ERR_ARGUMENT, "the argument '%s' is missing", parameter->name);
    return tsvm_copy_graph(parameter->default_value, TSVM_COPY_ON_WRITE, NULL, out);
}

tsvm_status *tsvm_import_arguments(const tsvm_method *method, tsvm_value *const *args, size_t count,
                                   tsvm_value *out) {
    const tsvm_function *function = method->function;
    size_t most = function->parameter_count - 1;
    tsvm_value tuple;
    TSVM_TRY(tsvm_tuple_new(function->parameter_count, &tuple));
    tsvm_status *status = NULL;
    if (count > most)
        status = tsvm_error(TSVM_ERR_ARGUMENT, "expected at most %zu argument%s, got %zu", most,
                            most == 1 ? "" : "s", count);
    for (size_t i = 0; !status && i < most; i++)
        status = import_argument(method, &function->parameters[i + 1], i < count ? args[i] : NULL,
                                 &tuple.list->items[i + 1]);
    if (status) {
        tsvm_release(tuple);
        return tsvm_status_note(status, "in a call of %s", method->signature);
    }
    *out = tuple;
    return NULL;
}

static bool holds_object(tsvm_value value) {
    if (tsvm_has_mutable_identity(value))
        return true;
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    for (size_t i = 0; i < count; i++)
        if (children[i].kind >= TSVM_TUPLE && holds_object(children[i]))
            return true;
    return false;
}

bool tsvm_call_can_keep(const tsvm_method *method, tsvm_value arguments) {
    return method->module->state_may_keep || holds_object(arguments);
}
