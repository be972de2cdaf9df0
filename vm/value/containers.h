/* Strings, lists, tuples, dicts, objects and opaque values. */
#pragma once

#include "vm/value/value.h"

/* Immutable bytes, with a zero byte after them. */
struct tsvm_string {
    tsvm_ref ref;
    size_t length;
    char bytes[];
};
/* With NULL `bytes`, the caller fills them in. */
tsvm_status *tsvm_string_new(const char *bytes, size_t length, tsvm_value *out);
/* Frees `text`, and reports its failure if it had one. */
tsvm_status *tsvm_string_from_text(tsvm_text *text, tsvm_value *out);
bool tsvm_string_is(const tsvm_string *string, const char *literal);

/* A list, or a tuple: the ref's kind says which. */
struct tsvm_list {
    tsvm_ref ref;
    tsvm_value *items;
    size_t count, capacity;
    /* A list's mark: the type that it was made as, or NULL. Lists are invariant, so it passes for
     * no other. The type belongs to a module, so the mark of a list from the host is never read. */
    const tsvm_type *type;
};
/* Each starts as `count` Nones. */
tsvm_status *tsvm_list_new(size_t count, tsvm_value *out);
tsvm_status *tsvm_tuple_new(size_t count, tsvm_value *out);
tsvm_status *tsvm_list_of_ints(const int64_t *numbers, size_t count, tsvm_value *out);
tsvm_status *tsvm_list_reserve(tsvm_list *list, size_t capacity);
void tsvm_list_reverse(tsvm_list *list);
/* Counts a negative index from the end. `what` names the sequence in the message. */
tsvm_status *tsvm_wrap_index(int64_t index, size_t count, const char *what, size_t *out);
/* Takes `item`. */
tsvm_status *tsvm_list_append(tsvm_list *list, tsvm_value item);

typedef struct {
    tsvm_value key, item;
} tsvm_dict_entry;

/* Keys are numbers, strings, devices, or tensors by identity. */
struct tsvm_dict {
    tsvm_ref ref;
    /* [first, end) are in the order of insertion, with a gap for each that was removed. To read
     * them all, use tsvm_dict_entries. */
    tsvm_dict_entry *entries;
    size_t count, first, end, capacity;
    uint32_t *buckets;     /* twice `capacity` of them: an entry's position plus one, or 0 */
    const tsvm_type *type; /* as a list's */
};
/* All `count` entries in one run. It closes the gaps, which moves entries; a dict that threads
 * share has none. */
tsvm_dict_entry *tsvm_dict_entries(tsvm_dict *dict);
tsvm_status *tsvm_dict_new(tsvm_value *out);
/* NULL where the key is missing. */
tsvm_dict_entry *tsvm_dict_find(const tsvm_dict *dict, tsvm_value key);
/* Takes `key` and `item`. */
tsvm_status *tsvm_dict_set(tsvm_dict *dict, tsvm_value key, tsvm_value item);
/* Takes `item`. */
tsvm_status *tsvm_dict_set_named(tsvm_dict *dict, const char *key, tsvm_value item);
void tsvm_dict_remove(tsvm_dict *dict, tsvm_dict_entry *entry);
void tsvm_dict_clear(tsvm_dict *dict);
/* After keys were replaced in place. */
void tsvm_dict_reindex(tsvm_dict *dict);
/* The hash and the equality that keys use. Tuples go by their items. */
uint64_t tsvm_key_hash(tsvm_value key);
bool tsvm_key_equal(tsvm_value a, tsvm_value b);

typedef struct tsvm_class tsvm_class;

/* A module, an instance of a class, or an enum's member, whose attributes are name and value. */
struct tsvm_object {
    tsvm_ref ref;
    const tsvm_class *class_of;
    /* Keeps the class alive once the host holds the object; else NULL. */
    tsvm_ref *keeper;
    size_t count;
    tsvm_value attributes[];
};
/* Every attribute starts as TSVM_UNSET. */
tsvm_status *tsvm_object_new(const tsvm_class *class_of, tsvm_value *out);

typedef struct {
    const char *name;
    /* Lets go of what the payload holds. May be NULL. */
    void (*finish)(void *payload);
} tsvm_opaque_class;

/* Anything else that must travel in a slot: packed weights, a future, a file mapping. */
struct tsvm_opaque {
    tsvm_ref ref;
    const tsvm_opaque_class *class_of;
    _Alignas(16) char payload[];
};
/* The payload starts as zeros. */
tsvm_status *tsvm_opaque_new(const tsvm_opaque_class *class_of, size_t bytes, tsvm_value *out);
/* NULL unless `value` is an opaque of that class. */
void *tsvm_opaque_payload(tsvm_value value, const tsvm_opaque_class *class_of);

/* The values that a list, tuple, dict or object holds, in one run; a dict's keys and items
 * alternate. Other kinds hold none. */
tsvm_value *tsvm_children(tsvm_value value, size_t *count);
