/* Makes the objects and enums that the pickles name, and checks them against their classes. */
#include "loader/script/native_classes.h"
#include "serialize/unpickle.h"

static bool may_be_none(const tsvm_type *type) {
    return tsvm_is_subtype(tsvm_type_of_kind(TSVM_TYPE_NONE), type);
}

static tsvm_status *expect_type(tsvm_script *script, tsvm_value value, const tsvm_type *type,
                                const char *class_name, const char *what) {
    bool fits;
    TSVM_TRY(tsvm_script_give_type(script, value, type, &fits));
    if (fits)
        return NULL;
    const tsvm_type *found;
    TSVM_TRY(tsvm_script_type_of(script, value, &found));
    return tsvm_error(TSVM_ERR_FORMAT, "%.200s declares %.200s as %s, but %s was saved", class_name,
                      what, tsvm_show_type(type).text, tsvm_show_type(found).text);
}

static tsvm_status *set_attributes(tsvm_script *script, tsvm_object *object, tsvm_value state) {
    const tsvm_class *class_of = object->class_of;
    if (state.kind != TSVM_DICT)
        return tsvm_error(TSVM_ERR_FORMAT, "expected a dict as the state of %.200s, but found %s",
                          class_of->name, tsvm_kind_name(state.kind));
    for (size_t slot = 0; slot < object->count; slot++) {
        const tsvm_attribute *attribute = &class_of->attributes.items[slot];
        const tsvm_dict_entry *entry = tsvm_dict_find(state.dict, attribute->name);
        if (!entry)
            continue;
        TSVM_TRY(expect_type(script, entry->item, attribute->type, class_of->name,
                             attribute->name.string->bytes));
        object->attributes[slot] = tsvm_retain(entry->item);
    }
    return NULL;
}

static tsvm_status *run_setstate(tsvm_script *script, tsvm_value object, tsvm_value state) {
    const tsvm_class *class_of = object.object->class_of;
    tsvm_function *function;
    TSVM_TRY(tsvm_script_method(script, class_of->type, tsvm_name_of("__setstate__"), &function));
    if (function->parameter_count != 2)
        return tsvm_error(TSVM_ERR_FORMAT, "%.200s.__setstate__ must take one argument",
                          class_of->name);
    TSVM_TRY(expect_type(script, state, function->parameters[1].type, class_of->name, "its state"));
    TSVM_TRY(tsvm_script_compile(script));
    tsvm_value result;
    tsvm_status *status =
        tsvm_load_call(script->load, function, (tsvm_value[]){object, state}, &result);
    if (status)
        return tsvm_status_note(status, "while %.200s.__setstate__ ran at load", class_of->name);
    tsvm_release(result);
    return NULL;
}

static tsvm_status *restore(tsvm_script *script, tsvm_value value, const tsvm_value *attributes,
                            const tsvm_value *state) {
    tsvm_object *object = value.object;
    const tsvm_class *class_of = object->class_of;
    if (attributes)
        TSVM_TRY(set_attributes(script, object, *attributes));
    if (state)
        TSVM_TRY(run_setstate(script, value, *state));

    for (size_t slot = 0; slot < object->count; slot++) {
        const tsvm_attribute *attribute = &class_of->attributes.items[slot];
        if (object->attributes[slot].kind != TSVM_UNSET)
            continue;
        if (!may_be_none(attribute->type))
            return tsvm_error(TSVM_ERR_FORMAT, "the saved state of %.200s lacks %.200s",
                              class_of->name, attribute->name.string->bytes);
        object->attributes[slot] = tsvm_none();
    }
    return NULL;
}

tsvm_status *tsvm_script_new_object(tsvm_script *script, const tsvm_class *class_of,
                                    const tsvm_value *attributes, const tsvm_value *state,
                                    tsvm_value *out) {
    tsvm_value object;
    TSVM_TRY(tsvm_script_visit(script, class_of->attributes.count));
    TSVM_TRY(tsvm_object_new(class_of, &object));
    tsvm_status *status = restore(script, object, attributes, state);
    if (status)
        tsvm_release(object);
    else
        *out = object;
    return status;
}

tsvm_status *tsvm_script_build_object(void *user, const char *class_name, tsvm_value state,
                                      tsvm_value *out) {
    tsvm_script *script = user;
    const tsvm_type *type;
    TSVM_TRY(tsvm_exec_poll(tsvm_load_exec(script->load)));
    TSVM_TRY(tsvm_script_class_type(script, tsvm_name_of(class_name), &type));
    if (tsvm_is_native_class(tsvm_name_of(class_name))) {
        TSVM_TRY(tsvm_restore_native_state(script, tsvm_name_of(class_name), &state));
        TSVM_TRY(expect_type(script, state, type, class_name, "its state"));
        *out = tsvm_retain(state);
        return NULL;
    }
    if (!tsvm_type_has_objects(type))
        return tsvm_error(TSVM_ERR_FORMAT, "%.200s was saved as an object, which it can't be",
                          class_name);
    bool has_setstate = tsvm_script_member(script, type, tsvm_name_of("__setstate__"));
    return tsvm_script_new_object(script, type->class_of, has_setstate ? NULL : &state,
                                  has_setstate ? &state : NULL, out);
}

static tsvm_status *build_enum(void *user, const char *class_name, tsvm_value value,
                               tsvm_value *out) {
    tsvm_script *script = user;
    const tsvm_type *type;
    TSVM_TRY(tsvm_script_class_type(script, tsvm_name_of(class_name), &type));
    const tsvm_declared_class *declared = tsvm_script_class(script, type);
    if (!declared || declared->class_of->kind != TSVM_CLASS_ENUM)
        return tsvm_error(TSVM_ERR_FORMAT, "%.200s was saved as an enum, which it is not",
                          class_name);
    TSVM_TRY(expect_type(script, value, declared->class_of->attributes.items[1].type, class_name,
                         "its values"));
    const tsvm_dict_entry *entry = tsvm_dict_find(declared->by_value.dict, value);
    if (!entry)
        return tsvm_error(TSVM_ERR_FORMAT, "the enum %.200s has no member with the saved value",
                          class_name);
    *out = tsvm_retain(entry->item);
    return NULL;
}

tsvm_status *tsvm_script_unpickle(tsvm_script *script, const char *name, tsvm_value *out) {
    tsvm_unpickle_classes classes = {script, tsvm_script_build_object, build_enum};
    return tsvm_unpickle_record(script->zip, name, &classes, out);
}
