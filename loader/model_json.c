/* model.json is a protocol buffer in JSON: its 64-bit integers are strings, and whatever is empty
 * or unset is left out. */
#include "loader/model_json.h"

#include <errno.h>
#include <stdlib.h>

#include "serialize/json.h"
#include "serialize/unpickle.h"
#include "vm/operator/call.h"

enum { NEWEST_PROTO_VERSION = 5 };

typedef struct {
    tsvm_script *script;
    tsvm_map storages;  /* by record; the script holds them */
    tsvm_list *tensors; /* the program's globals */
    tsvm_list *pickled; /* the items of attributes.pkl, or NULL */
} reader;

/* ---- Fields -------------------------------------------------------------------------------- */

static tsvm_status *read_int(const json_object *value, const char *what, int64_t *out) {
    *out = 0;
    if (!json_object_is_type(value, json_type_string))
        return value ? tsvm_json_int(value, what, out) : NULL;
    const char *text;
    char *end;
    TSVM_TRY(tsvm_json_text(value, what, &text));
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (errno || end == text || *end)
        return tsvm_error(TSVM_ERR_FORMAT, "expected an integer for %s, but found '%.40s'", what,
                          text);
    return NULL;
}

static tsvm_status *get_int(const json_object *object, const char *key, int64_t *out) {
    return read_int(tsvm_json_find(object, key), key, out);
}

static tsvm_status *get_flag(const json_object *object, const char *key, bool *out) {
    const json_object *flag = tsvm_json_find(object, key);
    *out = false;
    return flag ? tsvm_json_bool(flag, key, out) : NULL;
}

static tsvm_status *get_list(const json_object *object, const char *key, json_object **out) {
    *out = tsvm_json_find(object, key);
    return *out ? tsvm_json_expect(*out, key, json_type_array) : NULL;
}

static tsvm_status *item_of(const tsvm_list *table, int64_t id, const char *what, tsvm_value *out) {
    size_t count = table ? table->count : 0;
    if (id < 0 || (uint64_t)id >= count)
        return tsvm_error(TSVM_ERR_FORMAT, "%s number %" PRId64 " is named, but there are %zu",
                          what, id, count);
    *out = table->items[id];
    return NULL;
}

/* ---- Tensors ------------------------------------------------------------------------------- */

static tsvm_status *read_dtype(const json_object *tensor, tsvm_dtype *out) {
    static const struct {
        const char *name;
        tsvm_dtype dtype;
    } types[] = {
        {"FLOAT", TSVM_FLOAT32}, {"DOUBLE", TSVM_FLOAT64}, {"FLOAT16", TSVM_FLOAT16},
        {"INT8", TSVM_INT8},     {"UINT8", TSVM_UINT8},    {"INT16", TSVM_INT16},
        {"INT32", TSVM_INT32},   {"INT64", TSVM_INT64},    {"BOOL", TSVM_BOOL8},
    };
    const char *name;
    bool quantized;
    TSVM_TRY(get_flag(tensor, "isQuantized", &quantized));
    TSVM_TRY(tsvm_json_get_text(tensor, "dataType", &name));
    for (size_t at = 0; !quantized && at < TSVM_COUNT_OF(types); at++) {
        *out = types[at].dtype;
        if (strcmp(name, types[at].name) == 0)
            return NULL;
    }
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "%stensors of type %.40s are not supported",
                      quantized ? "quantized " : "", name);
}

static tsvm_status *read_dims(const json_object *tensor, const char *key, tsvm_ints *out) {
    json_object *list;
    TSVM_TRY(get_list(tensor, key, &list));
    if (tsvm_json_count(list) > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "a tensor has rank %zu, but the limit is %d",
                          tsvm_json_count(list), TSVM_MAX_RANK);
    out->count = (int)tsvm_json_count(list);
    for (int d = 0; d < out->count; d++)
        TSVM_TRY(read_int(tsvm_json_item(list, (size_t)d), key, &out->at[d]));
    return NULL;
}

static tsvm_status *find_storage(reader *r, const json_object *tensor, tsvm_storage **out) {
    const char *record;
    TSVM_TRY(tsvm_json_get_text(tsvm_json_find(tensor, "data"), "key", &record));
    size_t size = strlen(record) + 1;
    *out = tsvm_map_get(&r->storages, record, size);
    if (*out)
        return NULL;
    TSVM_TRY(tsvm_zip_read(r->script->zip, record, out));
    TSVM_TRY(tsvm_script_hold(r->script, tsvm_of_ref(&(*out)->ref)));
    return tsvm_map_put(&r->storages, record, size, *out);
}

/* Its device only says where it once was. */
static tsvm_status *read_tensor(reader *r, const json_object *described) {
    tsvm_dtype dtype;
    tsvm_ints size, stride;
    int64_t offset;
    tsvm_storage *storage;
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_exec_poll(tsvm_load_exec(r->script->load)));
    TSVM_TRY(read_dtype(described, &dtype));
    TSVM_TRY(read_dims(described, "dims", &size));
    TSVM_TRY(read_dims(described, "strides", &stride));
    TSVM_TRY(get_int(described, "offset", &offset));
    if (size.count != stride.count)
        return tsvm_error(TSVM_ERR_FORMAT, "a tensor has %d sizes but %d strides", size.count,
                          stride.count);
    TSVM_TRY(find_storage(r, described, &storage));
    TSVM_TRY(tsvm_blame_file(
        tsvm_tensor_over(storage, dtype, size.count, size.at, stride.at, offset, &tensor)));
    return tsvm_list_append(r->tensors, tsvm_of_tensor(tensor));
}

/* The source names them as CONSTANTS.cN. */
static tsvm_status *read_tensors(reader *r, const json_object *model) {
    tsvm_script *script = r->script;
    json_object *tensors;
    TSVM_TRY(get_list(model, "tensors", &tensors));
    TSVM_TRY(tsvm_list_new(0, &script->program->globals));
    r->tensors = script->program->globals.list;
    for (size_t at = 0; at < tsvm_json_count(tensors); at++)
        TSVM_TRY(tsvm_status_note(read_tensor(r, tsvm_json_item(tensors, at)),
                                  "in tensor %zu of model.json", at));
    return tsvm_arena_alloc(&script->arena, r->tensors->count, sizeof *script->constant_types,
                            &script->constant_types);
}

/* ---- attributes.pkl ------------------------------------------------------------------------ */

static tsvm_status *tensor_from_id(const reader *r, tsvm_value id, tsvm_value *out) {
    TSVM_TRY(item_of(r->tensors, id.kind == TSVM_INT ? id.i : -1, "tensor", out));
    tsvm_retain(*out);
    return NULL;
}

static tsvm_status *build_object(void *user, const char *class_name, tsvm_value state,
                                 tsvm_value *out) {
    const reader *r = user;
    if (strcmp(class_name, "__main__.TensorID") == 0)
        return tensor_from_id(r, state, out);
    if (strcmp(class_name, "__main__.IntList") != 0)
        return tsvm_script_build_object(r->script, class_name, state, out);
    *out = tsvm_retain(state);
    return NULL;
}

static tsvm_status *call_global(void *user, const char *name, tsvm_value arguments,
                                tsvm_value *out) {
    if (strcmp(name, TSVM_TENSOR_FROM_ID) != 0 || arguments.kind != TSVM_TUPLE ||
        arguments.list->count != 1)
        return tsvm_error(TSVM_ERR_FORMAT, "%.200s can't be called with these arguments", name);
    return tensor_from_id(user, arguments.list->items[0], out);
}

static tsvm_status *read_pickled(reader *r) {
    tsvm_unpickle_classes classes = {r, build_object, call_global, .first_generation = true};
    tsvm_value items;
    TSVM_TRY(tsvm_unpickle_record(r->script->zip, "attributes", &classes, &items));
    TSVM_TRY(tsvm_script_hold(r->script, items));
    if (items.kind != TSVM_TUPLE && items.kind != TSVM_LIST)
        return tsvm_error(TSVM_ERR_FORMAT,
                          "expected a tuple or a list in attributes.pkl, but found %s",
                          tsvm_kind_name(items.kind));
    r->pickled = items.list;
    return NULL;
}

/* ---- Modules ------------------------------------------------------------------------------- */

/* Each has a class of its own. */
typedef struct {
    tsvm_declared_class *declared;
    tsvm_value attributes; /* a dict of those that have a value; the script holds it */
} module;

static tsvm_status *read_module(reader *r, const json_object *described, tsvm_value *out);

/* Borrows `value`, which is NULL for an attribute that __setstate__ sets. */
static tsvm_status *add_attribute(const module *m, const char *name, const tsvm_type *type,
                                  tsvm_attribute_role role, const tsvm_value *value) {
    tsvm_class *class_of = m->declared->class_of;
    if (tsvm_class_find_attribute(class_of, name, strlen(name)) >= 0)
        return tsvm_error(TSVM_ERR_FORMAT, "a module has two attributes named %.200s", name);
    TSVM_TRY(tsvm_class_add_attribute(class_of, name, strlen(name), type, role));
    tsvm_value key = class_of->attributes.items[class_of->attributes.count - 1].name;
    return value ? tsvm_dict_set(m->attributes.dict, tsvm_retain(key), tsvm_retain(*value)) : NULL;
}

static tsvm_status *add_parameter(reader *r, const module *m, const char *name,
                                  const json_object *described) {
    int64_t id;
    bool is_buffer;
    tsvm_value tensor;
    TSVM_TRY(get_int(described, "tensorId", &id));
    TSVM_TRY(get_flag(described, "isBuffer", &is_buffer));
    TSVM_TRY(id < 0 ? NULL : item_of(r->tensors, id, "tensor", &tensor));
    return add_attribute(m, name, tsvm_type_of_kind(TSVM_TYPE_TENSOR),
                         is_buffer ? TSVM_ROLE_BUFFER : TSVM_ROLE_PARAMETER,
                         id < 0 ? NULL : &tensor);
}

static tsvm_status *parse_type(tsvm_script *script, const char *text, const tsvm_type **out) {
    tsvm_source source = {.bytes = text, .size = (uint32_t)strnlen(text, INT32_MAX)};
    tsvm_source_location unused;
    const tsvm_syntax *block;
    TSVM_TRY(tsvm_parse_body((tsvm_source_span){&source, 0, source.size}, &script->arena, &unused,
                             &block));
    if (block->count != 1)
        return tsvm_error(TSVM_ERR_FORMAT, "expected a type, but found '%.200s'", text);
    return tsvm_script_type(script, block->items[0], out);
}

static tsvm_status *add_pickled(reader *r, const module *m, const char *name,
                                const json_object *described) {
    /* PyTorch 1.1 lists each buffer here too. */
    if (tsvm_class_find_attribute(m->declared->class_of, name, strlen(name)) >= 0)
        return NULL;
    int64_t id;
    const char *text;
    const tsvm_type *type;
    tsvm_value value;
    TSVM_TRY(get_int(described, "id", &id));
    TSVM_TRY(tsvm_json_get_text(described, "type", &text));
    TSVM_TRY(parse_type(r->script, text, &type));
    TSVM_TRY(id < 0 ? NULL : item_of(r->pickled, id, "pickled value", &value));
    return add_attribute(m, name, type, TSVM_ROLE_PLAIN, id < 0 ? NULL : &value);
}

static tsvm_status *add_submodule(reader *r, const module *m, const char *name,
                                  const json_object *described) {
    tsvm_value child;
    TSVM_TRY(tsvm_script_descend(r->script));
    TSVM_TRY(read_module(r, described, &child));
    TSVM_TRY(tsvm_script_hold(r->script, child));
    r->script->depth--;
    return add_attribute(m, name, child.object->class_of->type, TSVM_ROLE_PLAIN, &child);
}

typedef tsvm_status *add_fn(reader *r, const module *m, const char *name,
                            const json_object *described);

static tsvm_status *add_each(reader *r, const module *m, const json_object *described,
                             const char *key, add_fn *add) {
    json_object *list;
    TSVM_TRY(get_list(described, key, &list));
    for (size_t at = 0; at < tsvm_json_count(list); at++) {
        const json_object *item = tsvm_json_item(list, at);
        const char *name;
        TSVM_TRY(tsvm_json_get_text(item, "name", &name));
        TSVM_TRY(tsvm_status_note(add(r, m, name, item), "in '%.200s', among the %s of model.json",
                                  name, key));
    }
    return NULL;
}

static tsvm_status *add_methods(tsvm_script *script, const module *m,
                                const json_object *described) {
    const json_object *arena = tsvm_json_find(described, "torchscriptArena");
    const char *record;
    const tsvm_source *source;
    if (!arena)
        return NULL;
    TSVM_TRY(tsvm_json_get_text(arena, "key", &record));
    TSVM_TRY(tsvm_script_source(script, record, &source));
    return tsvm_script_add_methods(script, m->declared,
                                   (tsvm_source_span){source, 0, source->size});
}

static tsvm_status *read_module(reader *r, const json_object *described, tsvm_value *out) {
    tsvm_script *script = r->script;
    module m;
    const char *name;
    TSVM_TRY(tsvm_json_get_text(described, "name", &name));
    TSVM_TRY(tsvm_script_new_class(script, tsvm_name_of(name), TSVM_CLASS_MODULE, &m.declared));
    TSVM_TRY(tsvm_dict_new(&m.attributes));
    TSVM_TRY(tsvm_script_hold(script, m.attributes));
    TSVM_TRY(add_each(r, &m, described, "parameters", add_parameter));
    TSVM_TRY(add_each(r, &m, described, "submodules", add_submodule));
    TSVM_TRY(add_each(r, &m, described, "attributes", add_pickled));
    TSVM_TRY(add_methods(script, &m, described));

    const json_object *state_id = tsvm_json_find(described, "getStateAttributeId");
    int64_t id;
    tsvm_value state;
    TSVM_TRY(read_int(state_id, "getStateAttributeId", &id));
    TSVM_TRY(state_id ? item_of(r->pickled, id, "pickled value", &state) : NULL);
    return tsvm_script_new_object(script, m.declared->class_of, &m.attributes,
                                  state_id ? &state : NULL, out);
}

static tsvm_status *read_model(reader *r, const json_object *model) {
    int64_t version;
    json_object *root;
    TSVM_TRY(tsvm_status_prefix(get_int(model, "protoVersion", &version), "model.json: "));
    TSVM_TRY(tsvm_status_prefix(tsvm_json_get(model, "mainModule", json_type_object, &root),
                                "model.json: "));
    if (version < 0 || version > NEWEST_PROTO_VERSION)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "model.json has protoVersion %" PRId64 ", but tsvm reads those up to %d",
                          version, NEWEST_PROTO_VERSION);
    TSVM_TRY(read_tensors(r, model));
    TSVM_TRY(version > 1 ? read_pickled(r) : NULL);
    tsvm_value object;
    TSVM_TRY(read_module(r, root, &object));
    r->script->program->root = object;
    return NULL;
}

tsvm_status *tsvm_read_model_json(tsvm_script *script) {
    tsvm_storage *text;
    TSVM_TRY(tsvm_zip_read(script->zip, "model.json", &text));
    tsvm_json json = {0};
    tsvm_status *status =
        tsvm_status_prefix(tsvm_json_parse(text->data, text->bytes, &json), "model.json: ");
    tsvm_ref_release(&text->ref);
    reader r = {script};
    if (!status)
        status = read_model(&r, json.root);
    tsvm_map_free(&r.storages);
    tsvm_json_free(&json);
    return status;
}
