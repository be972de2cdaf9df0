/* Strings, lists, tuples, objects and opaque values. Dicts are in dict.c. */
#include "vm/value/containers.h"

#include <string.h>

#include "vm/value/type.h"

tsvm_status *tsvm_string_new(const char *bytes, size_t length, tsvm_value *out) {
    tsvm_string *string;
    size_t size = length > SIZE_MAX / 2 ? SIZE_MAX : sizeof *string + length + 1;
    TSVM_TRY(tsvm_ref_new(TSVM_STRING, size, &string));
    string->length = length;
    if (bytes)
        memcpy(string->bytes, bytes, length);
    string->bytes[length] = '\0';
    *out = tsvm_of_ref(&string->ref);
    return NULL;
}

tsvm_status *tsvm_string_from_text(tsvm_text *text, tsvm_value *out) {
    tsvm_status *status = tsvm_text_check(text);
    if (!status)
        status = tsvm_string_new(text->bytes, text->length, out);
    tsvm_text_free(text);
    return status;
}

bool tsvm_string_is(const tsvm_string *string, const char *literal) {
    return string->length == strlen(literal) && memcmp(string->bytes, literal, string->length) == 0;
}

static tsvm_status *sequence_new(tsvm_kind kind, size_t count, tsvm_value *out) {
    tsvm_list *list;
    TSVM_TRY(tsvm_ref_new(kind, sizeof *list, &list));
    list->items = NULL;
    list->count = list->capacity = count;
    list->type = NULL;
    tsvm_status *status = count ? tsvm_alloc_zeroed(count, sizeof(tsvm_value), &list->items) : NULL;
    if (status)
        tsvm_free(list);
    else
        *out = tsvm_of_ref(&list->ref);
    return status;
}

tsvm_status *tsvm_list_new(size_t count, tsvm_value *out) {
    return sequence_new(TSVM_LIST, count, out);
}

tsvm_status *tsvm_tuple_new(size_t count, tsvm_value *out) {
    return sequence_new(TSVM_TUPLE, count, out);
}

tsvm_status *tsvm_list_of_ints(const int64_t *numbers, size_t count, tsvm_value *out) {
    TSVM_TRY(tsvm_list_new(count, out));
    for (size_t i = 0; i < count; i++)
        out->list->items[i] = tsvm_of_int(numbers[i]);
    return NULL;
}

tsvm_status *tsvm_list_reserve(tsvm_list *list, size_t capacity) {
    return TSVM_RESERVE(list, capacity);
}

tsvm_status *tsvm_wrap_index(int64_t index, size_t count, const char *what, size_t *out) {
    *out = (size_t)index + (index < 0 ? count : 0);
    if (*out < count)
        return NULL;
    return tsvm_error(TSVM_ERR_INDEX, "%s index out of range: %" PRId64 " for a length of %zu",
                      what, index, count);
}

void tsvm_list_reverse(tsvm_list *list) {
    for (size_t i = 0; i < list->count / 2; i++) {
        tsvm_value first = list->items[i];
        list->items[i] = list->items[list->count - 1 - i];
        list->items[list->count - 1 - i] = first;
    }
}

tsvm_status *tsvm_list_append(tsvm_list *list, tsvm_value item) {
    tsvm_status *status = TSVM_PUSH(list, item);
    if (status)
        tsvm_release(item);
    return status;
}

tsvm_status *tsvm_object_new(const tsvm_class *class_of, tsvm_value *out) {
    size_t count = class_of->attributes.count;
    tsvm_object *object;
    TSVM_TRY(tsvm_ref_new(TSVM_OBJECT, sizeof *object + count * sizeof(tsvm_value), &object));
    object->class_of = class_of;
    object->keeper = NULL;
    object->count = count;
    for (size_t i = 0; i < count; i++)
        object->attributes[i] = (tsvm_value){.kind = TSVM_UNSET};
    *out = tsvm_of_ref(&object->ref);
    return NULL;
}

tsvm_status *tsvm_opaque_new(const tsvm_opaque_class *class_of, size_t bytes, tsvm_value *out) {
    tsvm_opaque *opaque;
    TSVM_TRY(tsvm_ref_new(TSVM_OPAQUE, sizeof *opaque + bytes, &opaque));
    opaque->class_of = class_of;
    memset(opaque->payload, 0, bytes);
    *out = tsvm_of_ref(&opaque->ref);
    return NULL;
}

void *tsvm_opaque_payload(tsvm_value value, const tsvm_opaque_class *class_of) {
    bool matches = value.kind == TSVM_OPAQUE && value.opaque->class_of == class_of;
    return matches ? value.opaque->payload : NULL;
}

tsvm_value *tsvm_children(tsvm_value value, size_t *count) {
    switch (value.kind) {
    case TSVM_TUPLE:
    case TSVM_LIST:
        *count = value.list->count;
        return value.list->items;
    case TSVM_DICT:
        *count = 2 * value.dict->count;
        return (tsvm_value *)tsvm_dict_entries(value.dict);
    case TSVM_OBJECT:
        *count = value.object->count;
        return value.object->attributes;
    default:
        *count = 0;
        return NULL;
    }
}
