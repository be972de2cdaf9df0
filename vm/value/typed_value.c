/* Where values meet static types. */
#include "vm/value/future.h"
#include "vm/value/tensor.h"

/* Its value and its keeper are released as a container's are. */
static void finish_future(void *payload) {
    tsvm_status_free(((tsvm_future *)payload)->error);
}

const tsvm_opaque_class tsvm_future_class = {"future", finish_future};

tsvm_status *tsvm_future_new(const tsvm_type *type, tsvm_value *out, tsvm_future **future) {
    TSVM_TRY(tsvm_opaque_new(&tsvm_future_class, sizeof **future, out));
    *future = tsvm_opaque_payload(*out, &tsvm_future_class);
    (*future)->type = type;
    return NULL;
}

/* Where a list or a dict has its mark; else NULL. */
static const tsvm_type **mark_of(tsvm_value value) {
    if (value.kind == TSVM_LIST)
        return &value.list->type;
    return value.kind == TSVM_DICT ? &value.dict->type : NULL;
}

static bool has_type(tsvm_value value, const tsvm_type *type, bool heed_marks);

static bool children_have_types(tsvm_value value, const tsvm_type *type, bool heed_marks) {
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    const tsvm_type **mark = mark_of(value);
    if (mark ? heed_marks && *mark && !tsvm_type_equal(*mark, type) : count != type->count)
        return false;
    /* A list has one item type, and a dict's two alternate as its children do. */
    for (size_t i = 0; i < count; i++)
        if (!has_type(children[i], type->items[i % type->count], heed_marks))
            return false;
    return true;
}

static bool has_type(tsvm_value value, const tsvm_type *type, bool heed_marks) {
    static const tsvm_kind kinds[] = {
        [TSVM_TYPE_NONE] = TSVM_NONE,       [TSVM_TYPE_BOOL] = TSVM_BOOL,
        [TSVM_TYPE_INT] = TSVM_INT,         [TSVM_TYPE_FLOAT] = TSVM_FLOAT,
        [TSVM_TYPE_COMPLEX] = TSVM_COMPLEX, [TSVM_TYPE_STRING] = TSVM_STRING,
        [TSVM_TYPE_DEVICE] = TSVM_DEVICE,   [TSVM_TYPE_TENSOR] = TSVM_TENSOR,
        [TSVM_TYPE_OPAQUE] = TSVM_OPAQUE,   [TSVM_TYPE_LIST] = TSVM_LIST,
        [TSVM_TYPE_DICT] = TSVM_DICT,       [TSVM_TYPE_TUPLE] = TSVM_TUPLE,
    };
    switch (type->kind) {
    case TSVM_TYPE_NEVER:
        return false;
    case TSVM_TYPE_ANY:
    case TSVM_TYPE_VARIABLE:
        return value.kind != TSVM_UNSET;
    case TSVM_TYPE_NUMBER:
        return tsvm_is_number(value);
    case TSVM_TYPE_OPTIONAL:
        return value.kind == TSVM_NONE || has_type(value, type->items[0], heed_marks);
    case TSVM_TYPE_UNION:
        for (size_t i = 0; i < type->count; i++)
            if (has_type(value, type->items[i], heed_marks))
                return true;
        return false;
    case TSVM_TYPE_LIST:
    case TSVM_TYPE_DICT:
    case TSVM_TYPE_TUPLE:
        return value.kind == kinds[type->kind] && children_have_types(value, type, heed_marks);
    case TSVM_TYPE_FUTURE:
    case TSVM_TYPE_AWAIT: {
        const tsvm_future *future = tsvm_opaque_payload(value, &tsvm_future_class);
        return future && tsvm_is_subtype(future->type, type);
    }
    case TSVM_TYPE_ANY_ENUM:
    case TSVM_TYPE_CLASS:
        return value.kind == TSVM_OBJECT && tsvm_is_subtype(value.object->class_of->type, type);
    default:
        return value.kind == kinds[type->kind];
    }
}

bool tsvm_value_has_type(tsvm_value value, const tsvm_type *type) {
    return has_type(value, type, true);
}

bool tsvm_value_fits_type(tsvm_value value, const tsvm_type *type) {
    return has_type(value, type, false);
}

void tsvm_mark_type(tsvm_value value, const tsvm_type *type) {
    if (type->kind == TSVM_TYPE_OPTIONAL)
        type = type->items[0];
    for (size_t i = 0; type->kind == TSVM_TYPE_UNION && i < type->count; i++)
        if (tsvm_value_has_type(value, type->items[i]))
            type = type->items[i];
    bool list = type->kind == TSVM_TYPE_LIST && value.kind == TSVM_LIST;
    bool dict = type->kind == TSVM_TYPE_DICT && value.kind == TSVM_DICT;
    if (!(list || dict || (type->kind == TSVM_TYPE_TUPLE && value.kind == TSVM_TUPLE)) ||
        value.ref->sealed)
        return;
    const tsvm_type **mark = mark_of(value);
    if (mark && *mark && tsvm_type_equal(*mark, type))
        return;
    if (mark)
        *mark = type;
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    for (size_t i = 0; i < count; i++)
        tsvm_mark_type(children[i], type->items[i % type->count]);
}

static tsvm_status *placeholder_tuple(const tsvm_type *type, tsvm_value *out) {
    tsvm_value tuple;
    TSVM_TRY(tsvm_tuple_new(type->count, &tuple));
    tsvm_status *status = NULL;
    for (size_t i = 0; i < type->count && !status; i++)
        status = tsvm_placeholder(type->items[i], &tuple.list->items[i]);
    if (status)
        tsvm_release(tuple);
    else
        *out = tuple;
    return status;
}

tsvm_status *tsvm_undefined_tensor(tsvm_value *out) {
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_tensor_new(TSVM_FLOAT32, 1, (int64_t[]){0}, NULL, &tensor));
    tensor->undefined = true;
    *out = tsvm_of_tensor(tensor);
    return NULL;
}

tsvm_status *tsvm_placeholder(const tsvm_type *type, tsvm_value *out) {
    static const tsvm_opaque_class nothing = {"placeholder", NULL};
    switch (type->kind) {
    case TSVM_TYPE_BOOL:
        *out = tsvm_of_bool(false);
        return NULL;
    case TSVM_TYPE_INT:
    case TSVM_TYPE_NUMBER:
        *out = tsvm_of_int(0);
        return NULL;
    case TSVM_TYPE_FLOAT:
        *out = tsvm_of_float(0);
        return NULL;
    case TSVM_TYPE_DEVICE:
        *out = tsvm_of_device((tsvm_device){0});
        return NULL;
    case TSVM_TYPE_COMPLEX:
        return tsvm_complex_new(0, 0, out);
    case TSVM_TYPE_STRING:
        return tsvm_string_new("", 0, out);
    case TSVM_TYPE_TENSOR:
        return tsvm_undefined_tensor(out);
    case TSVM_TYPE_UNION:
        return tsvm_placeholder(type->items[0], out);
    case TSVM_TYPE_LIST:
        return tsvm_list_new(0, out);
    case TSVM_TYPE_DICT:
        return tsvm_dict_new(out);
    case TSVM_TYPE_TUPLE:
        return placeholder_tuple(type, out);
    case TSVM_TYPE_CLASS:
        return tsvm_object_new(type->class_of, out);
    case TSVM_TYPE_OPAQUE:
    case TSVM_TYPE_FUTURE:
    case TSVM_TYPE_AWAIT:
        return tsvm_opaque_new(&nothing, 0, out);
    case TSVM_TYPE_NEVER:
    case TSVM_TYPE_ANY_ENUM:
        return tsvm_error(TSVM_ERR_FORMAT, "there is no placeholder of type %s", type->name);
    default:
        *out = tsvm_none();
        return NULL;
    }
}
