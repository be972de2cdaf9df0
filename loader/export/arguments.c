/* The JSON's arguments: literals, names, and lists of either. */
#include <json-c/linkhash.h>

#include "loader/export/translator.h"

typedef tsvm_status *literal_reader(const json_object *json, tsvm_value *out);

tsvm_status *tsvm_read_union(const json_object *json, const char **key, json_object **value) {
    if (!json_object_is_type(json, json_type_object) || json_object_object_length(json) != 1)
        return tsvm_error(TSVM_ERR_FORMAT, "expected an object with one key");
    const struct lh_entry *entry = json_object_get_object(json)->head;
    *key = lh_entry_k(entry);
    *value = lh_entry_v(entry);
    return NULL;
}

/* TSVM_NO_DTYPE where tsvm lacks it. */
static tsvm_dtype dtype_of_number(int64_t number) {
    static const tsvm_dtype early[] = {
        TSVM_NO_DTYPE,  TSVM_UINT8,      TSVM_INT8,    TSVM_INT16,   TSVM_INT32,
        TSVM_INT64,     TSVM_FLOAT16,    TSVM_FLOAT32, TSVM_FLOAT64, TSVM_NO_DTYPE,
        TSVM_COMPLEX64, TSVM_COMPLEX128, TSVM_BOOL8,   TSVM_BFLOAT16};
    enum { FIRST_LATER = 28 };
    static const tsvm_dtype later[] = {
        TSVM_UINT16,          TSVM_FLOAT8_E4M3FN,  TSVM_FLOAT8_E5M2, TSVM_FLOAT8_E4M3FNUZ,
        TSVM_FLOAT8_E5M2FNUZ, TSVM_FLOAT8_E8M0FNU, TSVM_UINT32,      TSVM_UINT64};
    if ((uint64_t)number - FIRST_LATER < TSVM_COUNT_OF(later))
        return later[number - FIRST_LATER];
    return (uint64_t)number < TSVM_COUNT_OF(early) ? early[number] : TSVM_NO_DTYPE;
}

tsvm_status *tsvm_read_dtype(const json_object *json, tsvm_dtype *out) {
    int64_t number;
    TSVM_TRY(tsvm_json_int(json, "dtype", &number));
    *out = dtype_of_number(number);
    if (*out != TSVM_NO_DTYPE)
        return NULL;
    return number == 9 ? tsvm_error(TSVM_ERR_UNSUPPORTED, "the dtype complex32 is not supported")
                       : tsvm_error(TSVM_ERR_UNSUPPORTED,
                                    "the dtype numbered %" PRId64 " is not supported", number);
}

/* ---- Literals ------------------------------------------------------------------------------ */

static tsvm_status *read_none(const json_object *json, tsvm_value *out) {
    (void)json;
    *out = tsvm_none();
    return NULL;
}

static tsvm_status *read_bool(const json_object *json, tsvm_value *out) {
    bool flag;
    TSVM_TRY(tsvm_json_bool(json, "as_bool", &flag));
    *out = tsvm_of_bool(flag);
    return NULL;
}

static tsvm_status *read_int(const json_object *json, tsvm_value *out) {
    *out = tsvm_of_int(0);
    return tsvm_json_int(json, "as_int", &out->i);
}

/* From PyTorch 2.7 on, a float that is not finite is a string. */
static tsvm_status *read_float(const json_object *json, tsvm_value *out) {
    static const struct {
        const char *word;
        double number;
    } words[] = {{"Infinity", INFINITY}, {"-Infinity", -INFINITY}, {"NaN", NAN}};
    const char *text = "";
    if (json_object_is_type(json, json_type_string))
        TSVM_TRY(tsvm_json_text(json, "as_float", &text));
    for (size_t at = 0; at < TSVM_COUNT_OF(words); at++) {
        *out = tsvm_of_float(words[at].number);
        if (strcmp(text, words[at].word) == 0)
            return NULL;
    }
    return tsvm_json_float(json, "as_float", &out->f);
}

static tsvm_status *read_complex(const json_object *json, tsvm_value *out) {
    tsvm_value real, imaginary;
    TSVM_TRY(read_float(tsvm_json_find(json, "real"), &real));
    TSVM_TRY(read_float(tsvm_json_find(json, "imag"), &imaginary));
    return tsvm_complex_new(real.f, imaginary.f, out);
}

static tsvm_status *read_string(const json_object *json, tsvm_value *out) {
    const char *text;
    TSVM_TRY(tsvm_json_text(json, "as_string", &text));
    return tsvm_string_new(text, strlen(text), out);
}

/* As in a trace, the device that the author happened to use stands for the module's. */
static tsvm_status *read_device(const json_object *json, tsvm_value *out) {
    const char *type;
    TSVM_TRY(tsvm_json_get_text(json, "type", &type));
    if (strcmp(type, "meta") == 0)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "the meta device is not supported");
    *out = tsvm_of_device((tsvm_device){0});
    return tsvm_device_parse(strcmp(type, "cpu") == 0 ? "cpu" : "cuda", &out->device);
}

static tsvm_status *read_scalar_type(const json_object *json, tsvm_value *out) {
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_read_dtype(json, &dtype));
    *out = tsvm_of_int(dtype);
    return NULL;
}

static tsvm_status *read_layout(const json_object *json, tsvm_value *out) {
    enum { STRIDED = 7 };
    TSVM_TRY(read_int(json, out));
    if (out->i != STRIDED)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "sparse and mkldnn tensors are not supported");
    out->i = 0;
    return NULL;
}

/* The archive counts contiguous, channels-last, its 3-D form and preserve from 1. */
static tsvm_status *read_memory_format(const json_object *json, tsvm_value *out) {
    static const int formats[] = {0, 2, 3, 1};
    TSVM_TRY(read_int(json, out));
    if (out->i < 1 || out->i > (int64_t)TSVM_COUNT_OF(formats))
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the memory format numbered %" PRId64 " is not supported", out->i);
    out->i = formats[out->i - 1];
    return NULL;
}

static tsvm_status *read_list(const json_object *json, literal_reader *read_item, tsvm_value *out) {
    TSVM_TRY(tsvm_json_expect(json, "a list", json_type_array));
    TSVM_TRY(tsvm_list_new(tsvm_json_count(json), out));
    tsvm_status *status = NULL;
    for (size_t at = 0; !status && at < out->list->count; at++)
        status = read_item(tsvm_json_item(json, at), &out->list->items[at]);
    if (status)
        tsvm_assign(out, tsvm_none());
    return status;
}

static tsvm_status *read_ints(const json_object *json, tsvm_value *out) {
    return read_list(json, read_int, out);
}

static tsvm_status *read_floats(const json_object *json, tsvm_value *out) {
    return read_list(json, read_float, out);
}

/* ---- Kinds of argument --------------------------------------------------------------------- */

typedef struct {
    const char *key;
    tsvm_type_kind type; /* of the innermost items */
    int list_depth;
    /* Reads the literal, or each item of a list. NULL where they are names or unions. */
    literal_reader *read;
} argument_kind;

static const argument_kind kinds[] = {
    {"as_tensor", TSVM_TYPE_TENSOR},
    {"as_int", TSVM_TYPE_INT, 0, read_int},
    {"as_ints", TSVM_TYPE_INT, 1, read_int},
    {"as_float", TSVM_TYPE_FLOAT, 0, read_float},
    {"as_bool", TSVM_TYPE_BOOL, 0, read_bool},
    {"as_none", TSVM_TYPE_NONE, 0, read_none},
    {"as_tensors", TSVM_TYPE_TENSOR, 1},
    {"as_optional_tensor", TSVM_TYPE_TENSOR},
    {"as_optional_tensors", TSVM_TYPE_TENSOR, 1},
    {"as_sym_int", TSVM_TYPE_INT},
    {"as_sym_ints", TSVM_TYPE_INT, 1},
    {"as_sym_bool", TSVM_TYPE_BOOL},
    {"as_sym_bools", TSVM_TYPE_BOOL, 1},
    {"as_sym_float", TSVM_TYPE_FLOAT},
    {"as_sym_floats", TSVM_TYPE_FLOAT, 1},
    {"as_floats", TSVM_TYPE_FLOAT, 1, read_float},
    {"as_bools", TSVM_TYPE_BOOL, 1, read_bool},
    {"as_string", TSVM_TYPE_STRING, 0, read_string},
    {"as_strings", TSVM_TYPE_STRING, 1, read_string},
    {"as_int_lists", TSVM_TYPE_INT, 2, read_ints},
    {"as_float_lists", TSVM_TYPE_FLOAT, 2, read_floats},
    {"as_complex", TSVM_TYPE_COMPLEX, 0, read_complex},
    {"as_device", TSVM_TYPE_DEVICE, 0, read_device},
    {"as_scalar_type", TSVM_TYPE_INT, 0, read_scalar_type},
    {"as_layout", TSVM_TYPE_INT, 0, read_layout},
    {"as_memory_format", TSVM_TYPE_INT, 0, read_memory_format},
};

static tsvm_status *classify(const json_object *argument, const argument_kind **kind,
                             json_object **payload) {
    const char *key = "";
    TSVM_TRY(tsvm_read_union(argument, &key, payload));
    for (*kind = kinds; *kind < kinds + TSVM_COUNT_OF(kinds); ++*kind)
        if (strcmp(key, (*kind)->key) == 0)
            return (*kind)->list_depth ? tsvm_json_expect(*payload, key, json_type_array) : NULL;
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "an argument of the kind %.100s is not supported", key);
}

/* A name is {"name": ...} or {"as_name": ...}. An optional tensor wraps its in one more union, and
 * before PyTorch 2.5 had a bare string there. */
static const char *name_in(const json_object *item) {
    json_object *wrapped = tsvm_json_find(item, "as_tensor"),
                *name = tsvm_json_find(wrapped ? wrapped : item, "name");
    name = name ? name : wrapped ? wrapped : tsvm_json_find(item, "as_name");
    return json_object_is_type(name, json_type_string) ? json_object_get_string(name) : NULL;
}

const char *tsvm_argument_name(const json_object *argument) {
    if (!json_object_is_type(argument, json_type_object) ||
        json_object_object_length(argument) != 1)
        return NULL;
    return name_in(lh_entry_v(json_object_get_object(argument)->head));
}

tsvm_status *tsvm_read_literal(const json_object *argument, tsvm_value *out) {
    const argument_kind *kind;
    json_object *payload;
    TSVM_TRY(classify(argument, &kind, &payload));
    if (!kind->read && !kind->list_depth)
        TSVM_TRY(classify(payload, &kind, &payload));
    if (!kind->read || kind->list_depth)
        return tsvm_error(TSVM_ERR_FORMAT, "expected a literal, but found %s", kind->key);
    return kind->read(payload, out);
}

static const json_object *recorded_by_name(const tsvm_translator *t, const char *name) {
    return name ? tsvm_json_find(tsvm_json_find(t->scope->graph, "tensor_values"), name) : NULL;
}

const json_object *tsvm_recorded_tensor(const tsvm_translator *t, const json_object *argument) {
    return recorded_by_name(t, tsvm_argument_name(argument));
}

/* ---- Uses ---------------------------------------------------------------------------------- */

static tsvm_status *translate_item(tsvm_translator *t, const json_object *item, tsvm_ssa **out) {
    const char *name = name_in(item);
    if (name) {
        *out = tsvm_map_get(&t->scope->names, name, strlen(name));
        if (!*out && tsvm_map_get(&t->subclasses, name, strlen(name)))
            return tsvm_error(
                TSVM_ERR_UNSUPPORTED,
                "'%.200s' is a tensor subclass, whose operators only Python has; export the model after run_decompositions()",
                name);
        return *out ? NULL
                    : tsvm_error(TSVM_ERR_FORMAT, "'%.200s' is used before it is defined", name);
    }
    tsvm_value literal;
    TSVM_TRY(tsvm_read_literal(item, &literal));
    return tsvm_add_plain_constant(&t->at, literal, out);
}

static tsvm_status *translate_list(tsvm_translator *t, const json_object *list, tsvm_ssa **out) {
    tsvm_ssa_list items;
    const tsvm_type *type = tsvm_type_of_kind(TSVM_TYPE_NEVER);
    TSVM_TRY(tsvm_new_ssa_list(t, tsvm_json_count(list), &items));
    for (size_t at = 0; at < items.count; at++) {
        TSVM_TRY(translate_item(t, tsvm_json_item(list, at), &items.items[at]));
        TSVM_TRY(tsvm_type_join(&t->program->arena, type, items.items[at]->type, &type));
    }
    TSVM_TRY(tsvm_list_type(t, type, &type));
    return tsvm_build_value(t, TSVM_NODE_LIST, items, type, out);
}

tsvm_status *tsvm_translate_argument(tsvm_translator *t, const json_object *argument,
                                     tsvm_ssa **out) {
    const argument_kind *kind;
    json_object *payload;
    TSVM_TRY(classify(argument, &kind, &payload));
    if (kind->list_depth == 0)
        return translate_item(t, kind->read ? argument : payload, out);
    /* An empty list is of no particular kind, whatever its key says. */
    if (!kind->read || tsvm_json_count(payload) == 0)
        return translate_list(t, payload, out);
    const tsvm_type *type = tsvm_type_of_kind(kind->type);
    for (int depth = 0; depth < kind->list_depth; depth++)
        TSVM_TRY(tsvm_list_type(t, type, &type));
    tsvm_value list;
    TSVM_TRY(read_list(payload, kind->read, &list));
    return tsvm_add_constant(&t->at, list, type, out);
}

/* ---- Definitions --------------------------------------------------------------------------- */

/* A value that is passed to a subgraph gets a second name, and keeps its first description. */
static tsvm_status *describe_tensor(tsvm_translator *t, const char *name, tsvm_ssa *value) {
    const json_object *recorded = recorded_by_name(t, name);
    const json_object *sizes = tsvm_json_find(recorded, "sizes");
    if (!sizes || tsvm_json_count(sizes) > TSVM_MAX_RANK || value->rank_plus_one)
        return NULL;
    value->rank_plus_one = (int8_t)(tsvm_json_count(sizes) + 1);
    if (!t->ignores_dtypes)
        value->dtype_plus_one =
            (int8_t)(dtype_of_number(json_object_get_int64(tsvm_json_find(recorded, "dtype"))) + 1);
    return tsvm_map_put(&t->recorded, value, TSVM_BY_ADDRESS, (void *)recorded);
}

static tsvm_status *bind_item(tsvm_translator *t, const json_object *item, tsvm_type_kind kind,
                              tsvm_ssa *value) {
    const char *name = name_in(item);
    if (!name)
        return NULL;
    if (!value)
        TSVM_TRY(tsvm_build_value(t, TSVM_NODE_PLACEHOLDER, (tsvm_ssa_list){0},
                                  tsvm_type_of_kind(kind), &value));
    if (value->type->kind >= TSVM_TYPE_LIST)
        return tsvm_error(TSVM_ERR_FORMAT, "'%.200s' names %s", name,
                          tsvm_show_type(value->type).text);
    /* The kind of an output types what a schema leaves open, as with item(). */
    if (kind != TSVM_TYPE_TENSOR)
        TSVM_TRY(tsvm_build_number(t, value, kind, &value));
    else if (value->type->kind == TSVM_TYPE_OPTIONAL)
        TSVM_TRY(tsvm_build_value(t, TSVM_NODE_CAST, TSVM_VALUES(value), tsvm_type_of_kind(kind),
                                  &value));
    if (value->type->kind == TSVM_TYPE_TENSOR)
        TSVM_TRY(describe_tensor(t, name, value));
    return tsvm_map_put(&t->scope->names, name, strlen(name), value);
}

tsvm_status *tsvm_bind_names(tsvm_translator *t, const json_object *argument, tsvm_ssa *value) {
    const argument_kind *kind;
    json_object *payload;
    TSVM_TRY(classify(argument, &kind, &payload));
    if (kind->read)
        return NULL;
    if (kind->list_depth == 0)
        return bind_item(t, payload, kind->type, value);
    tsvm_ssa_list items;
    size_t count = tsvm_json_count(payload);
    /* Up to PyTorch 2.6, the lone result of a subgraph is written as a list. */
    if (value && value->type->kind == TSVM_TYPE_TENSOR && count == 1)
        items = (tsvm_ssa_list){&value, 1};
    else
        TSVM_TRY(value ? tsvm_build_unpack(t, value, count, &items)
                       : tsvm_new_ssa_list(t, count, &items));
    for (size_t at = 0; at < count; at++)
        TSVM_TRY(bind_item(t, tsvm_json_item(payload, at), kind->type, items.items[at]));
    return NULL;
}
