/* The public API: an instance's attributes. Several travel as one graph, so that what they share
 * stays shared. */
#include "vm/api/devices.h"
#include "vm/api/handles.h"
#include "vm/api/instance.h"
#include "vm/runtime/import.h"

static tsvm_status *find(const tsvm_instance *instance, const char *path, tsvm_value **slot,
                         const tsvm_type **type) {
    return tsvm_find_attribute(instance->state.list->items[0], path, slot, type);
}

static tsvm_status *get(const tsvm_instance *instance, const char *path, tsvm_value **out) {
    tsvm_value *slot;
    const tsvm_type *type;
    TSVM_TRY(find(instance, path, &slot, &type));
    return tsvm_handle_copy(*slot, instance->module->ref, out);
}

static tsvm_status *gather(const tsvm_instance *instance, const tsvm_value *rows,
                           tsvm_dict *state) {
    for (size_t i = 0; i < tsvm_value_count(rows); i++) {
        const tsvm_value *path = tsvm_value_find(tsvm_value_item(rows, i), "path");
        tsvm_value *slot;
        const tsvm_type *type;
        if (!path)
            return tsvm_error(TSVM_ERR_UNSUPPORTED,
                              "the model writes to constants in its code, which have no path");
        TSVM_TRY(find(instance, path->string->bytes, &slot, &type));
        TSVM_TRY(tsvm_dict_set(state, tsvm_retain(*path), tsvm_retain(*slot)));
    }
    return NULL;
}

static tsvm_status *get_state(const tsvm_instance *instance, tsvm_value **out) {
    tsvm_value *rows, state = tsvm_none();
    TSVM_TRY(tsvm_module_inspect(instance->module, "state", &rows));
    tsvm_status *status = tsvm_dict_new(&state);
    if (!status)
        status = gather(instance, rows, state.dict);
    if (!status)
        status = tsvm_handle_copy(state, instance->module->ref, out);
    tsvm_release(state);
    tsvm_value_free(rows);
    return status;
}

tsvm_status *tsvm_instance_get(tsvm_instance *instance, const char *path, tsvm_value **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_instance_claim(instance));
    tsvm_status *status = path ? get(instance, path, out) : get_state(instance, out);
    tsvm_unclaim(&instance->busy);
    return status;
}

static tsvm_status *check_settable(const tsvm_program *program, const char *path) {
    for (size_t i = 0; i < program->settable.count; i++)
        if (strcmp(program->settable.items[i], path) == 0)
            return NULL;
    return tsvm_error(TSVM_ERR_ARGUMENT,
                      "'%s' can be set only if the module is opened with the option settable=%s",
                      path, path);
}

/* The attributes to set: a dict of them, or else the one at `path`. */
typedef struct {
    const char *path;
    const tsvm_value *value;
    size_t count;
} settings;

static const char *path_at(const settings *s, size_t index) {
    return s->path ? s->path : tsvm_value_key(s->value, index)->string->bytes;
}

static tsvm_status *import_each(const tsvm_instance *instance, const settings *s, tsvm_value *out) {
    for (size_t i = 0; i < s->count; i++) {
        if (!s->path && tsvm_value_key(s->value, i)->kind != TSVM_STRING)
            return tsvm_error(TSVM_ERR_TYPE, "expected a dict whose keys are paths");
        const char *path = path_at(s, i);
        tsvm_value *slot, given = s->path ? *s->value : *tsvm_value_item(s->value, i);
        const tsvm_type *type;
        TSVM_TRY(find(instance, path, &slot, &type));
        TSVM_TRY(check_settable(&instance->module->program, path));
        TSVM_TRY(tsvm_status_prefix(tsvm_import(instance->module, given, type, &out[i]),
                                    "attribute '%s': ", path));
    }
    return NULL;
}

static tsvm_status *place_each(const tsvm_module *module, const settings *s, tsvm_value *tuple) {
    const char *first = NULL, *device;
    bool together = s->count > 0;
    for (size_t i = 0; i < s->count; i++) {
        TSVM_TRY(tsvm_module_device(module, path_at(s, i), &device));
        first = first ? first : device;
        together = together && strcmp(device, first) == 0;
    }
    if (together)
        return tsvm_place_attribute(module, path_at(s, 0), tuple);
    for (size_t i = 0; i < s->count; i++)
        TSVM_TRY(tsvm_place_attribute(module, path_at(s, i), &tuple->list->items[i]));
    return NULL;
}

static tsvm_status *set(tsvm_instance *instance, const char *path, const tsvm_value *value) {
    TSVM_TRY(tsvm_check_given(value, "value"));
    if (!path && value->kind != TSVM_DICT)
        return tsvm_error(TSVM_ERR_ARGUMENT, "expected a path, or else a dict of attributes");
    settings s = {path, value, path ? 1 : tsvm_value_count(value)};
    tsvm_value imported, copy, *slot;
    const tsvm_type *type;
    TSVM_TRY(tsvm_tuple_new(s.count, &imported));
    tsvm_status *status = import_each(instance, &s, imported.list->items);
    if (!status)
        status = tsvm_copy_graph(imported, TSVM_COPY_ALL, NULL, &copy);
    tsvm_release(imported);
    if (status)
        return status;
    for (size_t i = 0; !status && i < s.count; i++)
        status = tsvm_suspect(&instance->cycles, copy.list->items[i]);
    if (!status)
        status = place_each(instance->module, &s, &copy);
    for (size_t i = 0; !status && i < s.count; i++)
        if (!(status = find(instance, path_at(&s, i), &slot, &type)))
            tsvm_assign(slot, tsvm_retain(copy.list->items[i]));
    tsvm_release(copy);
    tsvm_collect_cycles(&instance->cycles);
    return status;
}

tsvm_status *tsvm_instance_set(tsvm_instance *instance, const char *path, const tsvm_value *value) {
    TSVM_TRY(tsvm_instance_claim(instance));
    tsvm_status *status = set(instance, path, value);
    tsvm_unclaim(&instance->busy);
    return status;
}
