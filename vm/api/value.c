/* The public API: values other than tensors. */
#include "vm/api/handles.h"
#include "vm/value/copy.h"
#include "vm/value/tensor.h"
#include "vm/value/type.h"

const char *tsvm_version(void) {
    return TSVM_VERSION;
}

tsvm_status *tsvm_check_given(const void *pointer, const char *name) {
    return pointer ? NULL : tsvm_error(TSVM_ERR_ARGUMENT, "`%s` must not be NULL", name);
}

tsvm_status *tsvm_clear_out(void *out) {
    TSVM_TRY(tsvm_check_given(out, "out"));
    memset(out, 0, sizeof(void *));
    return NULL;
}

tsvm_status *tsvm_handle_new(tsvm_value value, tsvm_value **out) {
    tsvm_status *status = tsvm_clear_out(out);
    if (!status)
        status = tsvm_alloc(sizeof **out, out);
    if (status)
        tsvm_release_exported(value);
    else
        **out = value;
    return status;
}

void tsvm_value_free(tsvm_value *value) {
    if (value)
        tsvm_release_exported(*value);
    tsvm_free(value);
}

tsvm_status *tsvm_value_new_none(tsvm_value **out) {
    return tsvm_handle_new(tsvm_none(), out);
}

tsvm_status *tsvm_value_new_bool(bool flag, tsvm_value **out) {
    return tsvm_handle_new(tsvm_of_bool(flag), out);
}

tsvm_status *tsvm_value_new_int(int64_t number, tsvm_value **out) {
    return tsvm_handle_new(tsvm_of_int(number), out);
}

tsvm_status *tsvm_value_new_float(double number, tsvm_value **out) {
    return tsvm_handle_new(tsvm_of_float(number), out);
}

tsvm_status *tsvm_value_new_complex(double real, double imaginary, tsvm_value **out) {
    tsvm_value value;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_complex_new(real, imaginary, &value));
    return tsvm_handle_new(value, out);
}

tsvm_status *tsvm_value_new_string(const char *bytes, size_t length, tsvm_value **out) {
    tsvm_value value;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(length ? tsvm_check_given(bytes, "bytes") : NULL);
    TSVM_TRY(tsvm_string_new(bytes, length, &value));
    return tsvm_handle_new(value, out);
}

tsvm_status *tsvm_value_new_device(const char *name, tsvm_value **out) {
    tsvm_device device;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(name, "name"));
    TSVM_TRY(tsvm_device_parse(name, &device));
    device.exact = true;
    return tsvm_handle_new(tsvm_of_device(device), out);
}

static tsvm_status *check_all_given(tsvm_value *const *values, size_t count, const char *name) {
    TSVM_TRY(count ? tsvm_check_given(values, name) : NULL);
    for (size_t i = 0; i < count; i++)
        if (!values[i])
            return tsvm_error(TSVM_ERR_ARGUMENT, "`%s[%zu]` must not be NULL", name, i);
    return NULL;
}

/* A new reference, for a container that the host is making. */
static tsvm_value as_item_of(tsvm_value container, const tsvm_value *item) {
    container.ref->may_cycle |= tsvm_is_counted(*item) && item->ref->may_cycle;
    return tsvm_retain(*item);
}

static tsvm_status *new_sequence(tsvm_kind kind, tsvm_value *const *items, size_t count,
                                 tsvm_value **out) {
    tsvm_value value;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(check_all_given(items, count, "items"));
    TSVM_TRY(kind == TSVM_LIST ? tsvm_list_new(count, &value) : tsvm_tuple_new(count, &value));
    for (size_t i = 0; i < count; i++)
        value.list->items[i] = as_item_of(value, items[i]);
    return tsvm_handle_new(value, out);
}

tsvm_status *tsvm_value_new_tuple(tsvm_value *const *items, size_t count, tsvm_value **out) {
    return new_sequence(TSVM_TUPLE, items, count, out);
}

tsvm_status *tsvm_value_new_list(tsvm_value *const *items, size_t count, tsvm_value **out) {
    return new_sequence(TSVM_LIST, items, count, out);
}

/* Takes `value`, and gives a handle to it unless `status` is a failure. */
static tsvm_status *finish_handle(tsvm_status *status, tsvm_value value, tsvm_value **out) {
    if (!status)
        return tsvm_handle_new(value, out);
    tsvm_release_exported(value);
    return status;
}

tsvm_status *tsvm_value_new_dict(tsvm_value *const *keys, tsvm_value *const *items, size_t count,
                                 tsvm_value **out) {
    tsvm_value value;
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(check_all_given(keys, count, "keys"));
    TSVM_TRY(check_all_given(items, count, "items"));
    TSVM_TRY(tsvm_dict_new(&value));
    tsvm_status *status = NULL;
    for (size_t i = 0; !status && i < count; i++)
        status = tsvm_dict_set(value.dict, as_item_of(value, keys[i]), as_item_of(value, items[i]));
    return finish_handle(status, value, out);
}

tsvm_status *tsvm_handle_export(tsvm_value value, tsvm_export_mode mode, tsvm_ref *keeper,
                                tsvm_value **out) {
    tsvm_status *status = tsvm_export(&value, (tsvm_export_request){mode, keeper});
    return finish_handle(status, value, out);
}

tsvm_status *tsvm_handle_copy(tsvm_value value, tsvm_ref *keeper, tsvm_value **out) {
    tsvm_value copy;
    TSVM_TRY(tsvm_copy_graph(value, TSVM_COPY_ALL, keeper, &copy));
    return tsvm_handle_export(copy, TSVM_EXPORT_WHOLE, keeper, out);
}

tsvm_status *tsvm_value_share(const tsvm_value *value, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(value, "value"));
    /* A custom operator's argument may be a constant of its module. */
    return tsvm_handle_export(tsvm_retain(*value), TSVM_EXPORT_SHARED, NULL, out);
}

tsvm_status *tsvm_value_clone(const tsvm_value *value, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(value, "value"));
    return tsvm_handle_copy(*value, NULL, out);
}

tsvm_kind tsvm_value_kind(const tsvm_value *value) {
    bool absent = !value || value->kind == TSVM_UNSET ||
                  (value->kind == TSVM_TENSOR && value->tensor->undefined);
    return absent ? TSVM_NONE : value->kind;
}

tsvm_status *tsvm_check_kind(const tsvm_value *value, tsvm_kind kind, const void *out) {
    TSVM_TRY(tsvm_check_given(value, "value"));
    if (tsvm_value_kind(value) != kind)
        return tsvm_error(TSVM_ERR_TYPE, "expected %s, got %s", tsvm_kind_name(kind),
                          tsvm_kind_name(tsvm_value_kind(value)));
    return tsvm_check_given(out, "out");
}

tsvm_status *tsvm_value_get_bool(const tsvm_value *value, bool *out) {
    TSVM_TRY(tsvm_check_kind(value, TSVM_BOOL, out));
    *out = value->i;
    return NULL;
}

tsvm_status *tsvm_value_get_int(const tsvm_value *value, int64_t *out) {
    TSVM_TRY(tsvm_check_kind(value, TSVM_INT, out));
    *out = value->i;
    return NULL;
}

tsvm_status *tsvm_value_get_float(const tsvm_value *value, double *out) {
    TSVM_TRY(tsvm_check_kind(value, TSVM_FLOAT, out));
    *out = value->f;
    return NULL;
}

tsvm_status *tsvm_value_get_complex(const tsvm_value *value, double *real, double *imaginary) {
    TSVM_TRY(tsvm_check_kind(value, TSVM_COMPLEX, real));
    TSVM_TRY(tsvm_check_given(imaginary, "imaginary"));
    *real = value->z->real;
    *imaginary = value->z->imaginary;
    return NULL;
}

tsvm_status *tsvm_value_get_string(const tsvm_value *value, const char **bytes, size_t *length) {
    TSVM_TRY(tsvm_check_kind(value, TSVM_STRING, bytes));
    *bytes = value->string->bytes;
    if (length)
        *length = value->string->length;
    return NULL;
}

size_t tsvm_value_count(const tsvm_value *value) {
    if (!value)
        return 0;
    if (value->kind == TSVM_TENSOR)
        return (size_t)tsvm_numel(value->tensor);
    size_t count;
    tsvm_children(*value, &count);
    return value->kind == TSVM_DICT ? count / 2 : count;
}

const tsvm_value *tsvm_value_item(const tsvm_value *value, size_t index) {
    if (index >= tsvm_value_count(value) || value->kind == TSVM_TENSOR)
        return NULL;
    size_t count;
    return value->kind == TSVM_DICT ? &tsvm_dict_entries(value->dict)[index].item
                                    : &tsvm_children(*value, &count)[index];
}

const tsvm_value *tsvm_value_key(const tsvm_value *value, size_t index) {
    if (index >= tsvm_value_count(value))
        return NULL;
    if (value->kind == TSVM_OBJECT)
        return &value->object->class_of->attributes.items[index].name;
    return value->kind == TSVM_DICT ? &tsvm_dict_entries(value->dict)[index].key : NULL;
}

const tsvm_value *tsvm_value_find(const tsvm_value *value, const char *key) {
    const tsvm_value *candidate;
    for (size_t i = 0; key && (candidate = tsvm_value_key(value, i)); i++)
        if (candidate->kind == TSVM_STRING && tsvm_string_is(candidate->string, key))
            return tsvm_value_item(value, i);
    return NULL;
}
