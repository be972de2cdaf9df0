/* The public API: types. */
#include "vm/value/type.h"

tsvm_kind tsvm_type_kind_of(const tsvm_type *type) {
    switch (type ? type->kind : TSVM_TYPE_ANY) {
    case TSVM_TYPE_NONE:
        return TSVM_NONE;
    case TSVM_TYPE_BOOL:
        return TSVM_BOOL;
    case TSVM_TYPE_INT:
        return TSVM_INT;
    case TSVM_TYPE_FLOAT:
        return TSVM_FLOAT;
    case TSVM_TYPE_COMPLEX:
        return TSVM_COMPLEX;
    case TSVM_TYPE_NUMBER:
        return TSVM_NUMBER;
    case TSVM_TYPE_STRING:
        return TSVM_STRING;
    case TSVM_TYPE_DEVICE:
        return TSVM_DEVICE;
    case TSVM_TYPE_TENSOR:
        return TSVM_TENSOR;
    case TSVM_TYPE_OPTIONAL:
        return TSVM_OPTIONAL;
    case TSVM_TYPE_UNION:
        return TSVM_UNION;
    case TSVM_TYPE_LIST:
        return TSVM_LIST;
    case TSVM_TYPE_DICT:
        return TSVM_DICT;
    case TSVM_TYPE_TUPLE:
        return TSVM_TUPLE;
    case TSVM_TYPE_ANY_ENUM:
    case TSVM_TYPE_CLASS:
        return TSVM_OBJECT;
    case TSVM_TYPE_OPAQUE:
    case TSVM_TYPE_FUTURE:
    case TSVM_TYPE_AWAIT:
        return TSVM_OPAQUE;
    default:
        return TSVM_ANY;
    }
}

size_t tsvm_type_count(const tsvm_type *type) {
    if (!type)
        return 0;
    return type->kind == TSVM_TYPE_CLASS ? type->class_of->attributes.count : type->count;
}

const tsvm_type *tsvm_type_item(const tsvm_type *type, size_t index) {
    if (index >= tsvm_type_count(type))
        return NULL;
    return type->kind == TSVM_TYPE_CLASS ? type->class_of->attributes.items[index].type
                                         : type->items[index];
}

const char *tsvm_type_field_name(const tsvm_type *type, size_t index) {
    return type && type->class_of && index < type->class_of->attributes.count
               ? type->class_of->attributes.items[index].name.string->bytes
               : NULL;
}

const char *tsvm_type_class_name(const tsvm_type *type) {
    return type && type->class_of ? type->class_of->name : NULL;
}
