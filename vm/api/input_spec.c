/* The public API: what an archive knows of an input, as a value. */
#include "vm/api/handles.h"
#include "vm/runtime/module.h"

/* Each function here fills a dict that its caller owns, so none has anything to clean up. */

static tsvm_status *put_text(tsvm_dict *dict, const char *key, const char *text) {
    tsvm_value string;
    TSVM_TRY(tsvm_string_new(text, strlen(text), &string));
    return tsvm_dict_set_named(dict, key, string);
}

static tsvm_status *put_list(tsvm_dict *dict, const char *key, tsvm_value *out) {
    TSVM_TRY(tsvm_list_new(0, out));
    return tsvm_dict_set_named(dict, key, *out);
}

static tsvm_status *put_dimensions(tsvm_dict *dict, const tsvm_input_spec *spec) {
    tsvm_value list, row;
    TSVM_TRY(put_list(dict, "dimensions", &list));
    for (size_t d = 0; d < spec->count; d++) {
        const tsvm_size_spec *size = &spec->sizes[d];
        TSVM_TRY(tsvm_dict_new(&row));
        TSVM_TRY(tsvm_list_append(list.list, row));
        TSVM_TRY(tsvm_dict_set_named(row.dict, "least", tsvm_of_int(size->least)));
        TSVM_TRY(tsvm_dict_set_named(row.dict, "most", tsvm_of_int(size->most)));
        TSVM_TRY(size->symbol ? put_text(row.dict, "symbol", size->symbol) : NULL);
    }
    return NULL;
}

static tsvm_status *describe_tensor(tsvm_dict *dict, const tsvm_input_spec *spec) {
    tsvm_value sizes;
    TSVM_TRY(put_text(dict, "dtype", tsvm_dtype_name(spec->dtype)));
    TSVM_TRY(tsvm_dict_set_named(dict, "dtype_code", tsvm_of_int(spec->dtype)));
    TSVM_TRY(put_list(dict, "sizes", &sizes));
    for (size_t d = 0; d < spec->count; d++)
        TSVM_TRY(tsvm_list_append(sizes.list, tsvm_of_int(spec->sizes[d].example)));
    return put_dimensions(dict, spec);
}

static tsvm_status *describe(tsvm_dict *dict, const tsvm_input_spec *spec);

static tsvm_status *describe_container(tsvm_dict *dict, const tsvm_input_spec *spec) {
    tsvm_value items, item;
    TSVM_TRY(spec->kind == TSVM_DICT   ? tsvm_dict_new(&items)
             : spec->kind == TSVM_LIST ? tsvm_list_new(spec->count, &items)
                                       : tsvm_tuple_new(spec->count, &items));
    TSVM_TRY(tsvm_dict_set_named(dict, "items", items));
    for (size_t i = 0; i < spec->count; i++) {
        TSVM_TRY(tsvm_dict_new(&item));
        if (spec->kind == TSVM_DICT)
            TSVM_TRY(tsvm_dict_set(items.dict, tsvm_retain(spec->items[i].key), item));
        else
            items.list->items[i] = item;
        TSVM_TRY(describe(item.dict, &spec->items[i]));
    }
    return NULL;
}

static tsvm_status *describe(tsvm_dict *dict, const tsvm_input_spec *spec) {
    if (spec->kind == TSVM_TENSOR)
        return describe_tensor(dict, spec);
    if (tsvm_input_spec_is_container(spec))
        return describe_container(dict, spec);
    bool symbolic = spec->count > 0;
    TSVM_TRY(tsvm_dict_set_named(
        dict, "value", symbolic ? tsvm_of_int(spec->sizes[0].example) : tsvm_retain(spec->value)));
    TSVM_TRY(tsvm_dict_set_named(dict, "fixed", tsvm_of_bool(spec->is_fixed)));
    return symbolic ? put_dimensions(dict, spec) : NULL;
}

tsvm_status *tsvm_method_parameter_spec(const tsvm_method *method, size_t index, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(method, "method"));
    if (index >= tsvm_method_parameter_count(method))
        return tsvm_error(TSVM_ERR_NOT_FOUND, "there is no parameter %zu in %s", index,
                          method->signature);
    const tsvm_input_spec *spec = method->function->parameters[index + 1].spec;
    if (!spec)
        return tsvm_handle_new(tsvm_none(), out);
    tsvm_value dict;
    TSVM_TRY(tsvm_dict_new(&dict));
    tsvm_status *status = describe(dict.dict, spec);
    /* A string in it may also be a sealed constant, which must not outlive the module. */
    if (!status)
        status = tsvm_handle_copy(dict, method->module->ref, out);
    tsvm_release(dict);
    return status;
}
