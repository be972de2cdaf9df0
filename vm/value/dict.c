/* Dicts: entries in order of insertion, and a table of buckets that indexes them. */
#include "vm/base/map.h"
#include "vm/base/portable.h"
#include "vm/value/containers.h"

static uint64_t hash_float(double number) {
    uint64_t bits = 0;
    if (number != 0) /* -0 equals 0 */
        memcpy(&bits, &number, sizeof bits);
    return tsvm_hash_word(bits);
}

/* Below this depth tuples go by identity, so that no key can overflow the stack. */
enum { DEEPEST_KEY = 8 };

static uint64_t hash_at(tsvm_value key, int depth) {
    switch (key.kind) {
    case TSVM_NONE:
        return 0;
    case TSVM_FLOAT:
        return hash_float(key.f);
    case TSVM_COMPLEX:
        return hash_float(key.z->real) + 31 * hash_float(key.z->imaginary);
    case TSVM_DEVICE:
        return tsvm_hash_word((uint64_t)key.device.index);
    case TSVM_STRING:
        return tsvm_hash_bytes(key.string->bytes, key.string->length);
    case TSVM_TUPLE: {
        uint64_t hash = key.list->count;
        for (size_t i = 0; i < key.list->count && depth < DEEPEST_KEY; i++)
            hash = tsvm_hash_word(hash ^ hash_at(key.list->items[i], depth + 1));
        return hash;
    }
    default:
        return tsvm_hash_word((uint64_t)key.i);
    }
}

static bool equal_at(tsvm_value a, tsvm_value b, int depth) {
    if (a.kind != b.kind)
        return false;
    switch (a.kind) {
    case TSVM_NONE:
        return true;
    case TSVM_FLOAT:
        return a.f == b.f;
    case TSVM_COMPLEX:
        return a.z->real == b.z->real && a.z->imaginary == b.z->imaginary;
    case TSVM_DEVICE:
        return tsvm_same_device(a.device, b.device);
    case TSVM_STRING:
        return a.string->length == b.string->length &&
               memcmp(a.string->bytes, b.string->bytes, a.string->length) == 0;
    case TSVM_TUPLE: {
        bool equal = a.list->count == b.list->count && depth < DEEPEST_KEY;
        for (size_t i = 0; equal && i < a.list->count; i++)
            equal = equal_at(a.list->items[i], b.list->items[i], depth + 1);
        return equal || a.list == b.list;
    }
    default:
        return a.i == b.i;
    }
}

uint64_t tsvm_key_hash(tsvm_value key) {
    return hash_at(key, 0);
}

bool tsvm_key_equal(tsvm_value a, tsvm_value b) {
    return equal_at(a, b, 0);
}

tsvm_status *tsvm_dict_new(tsvm_value *out) {
    tsvm_dict *dict;
    TSVM_TRY(tsvm_ref_new(TSVM_DICT, sizeof *dict, &dict));
    dict->entries = NULL;
    dict->buckets = NULL;
    dict->count = dict->capacity = dict->type_hash = 0;
    *out = tsvm_of_ref(&dict->ref);
    return NULL;
}

/* The key's bucket, or the empty one where it belongs. The capacity is a power of two. */
static uint32_t *probe(const tsvm_dict *dict, tsvm_value key) {
    for (size_t at = tsvm_key_hash(key);; at++) {
        uint32_t *bucket = &dict->buckets[at & (2 * dict->capacity - 1)];
        if (!*bucket || tsvm_key_equal(dict->entries[*bucket - 1].key, key))
            return bucket;
    }
}

void tsvm_dict_reindex(tsvm_dict *dict) {
    if (!dict->capacity)
        return;
    memset(dict->buckets, 0, 2 * dict->capacity * sizeof *dict->buckets);
    for (size_t i = 0; i < dict->count; i++)
        *probe(dict, dict->entries[i].key) = (uint32_t)i + 1;
}

tsvm_dict_entry *tsvm_dict_find(const tsvm_dict *dict, tsvm_value key) {
    uint32_t bucket = dict->count ? *probe(dict, key) : 0;
    return bucket ? &dict->entries[bucket - 1] : NULL;
}

static tsvm_status *grow(tsvm_dict *dict) {
    size_t capacity = dict->capacity ? 2 * dict->capacity : 4;
    if (capacity > INT32_MAX)
        return tsvm_error(TSVM_ERR_LIMIT, "a dict can't hold more than %zu items", dict->count);
    uint32_t *buckets;
    TSVM_TRY(tsvm_alloc(2 * capacity * sizeof *buckets, &buckets));
    tsvm_status *status =
        tsvm_grow(&dict->entries, &dict->capacity, capacity, sizeof *dict->entries);
    tsvm_free(status ? buckets : dict->buckets);
    if (status)
        return status;
    dict->buckets = buckets;
    tsvm_dict_reindex(dict);
    return NULL;
}

tsvm_status *tsvm_dict_set(tsvm_dict *dict, tsvm_value key, tsvm_value item) {
    tsvm_dict_entry *entry = tsvm_dict_find(dict, key);
    if (entry) {
        tsvm_release(key);
        tsvm_assign(&entry->item, item);
        return NULL;
    }
    tsvm_status *status = dict->count == dict->capacity ? grow(dict) : NULL;
    if (status) {
        tsvm_release(key);
        tsvm_release(item);
        return status;
    }
    dict->entries[dict->count++] = (tsvm_dict_entry){key, item};
    *probe(dict, key) = (uint32_t)dict->count;
    return NULL;
}

tsvm_status *tsvm_dict_set_named(tsvm_dict *dict, const char *key, tsvm_value item) {
    tsvm_value name;
    tsvm_status *status = tsvm_string_new(key, strlen(key), &name);
    if (!status)
        return tsvm_dict_set(dict, name, item);
    tsvm_release(item);
    return status;
}

void tsvm_dict_remove(tsvm_dict *dict, tsvm_dict_entry *entry) {
    tsvm_dict_entry removed = *entry;
    dict->count--;
    memmove(entry, entry + 1, (size_t)(dict->entries + dict->count - entry) * sizeof *entry);
    tsvm_dict_reindex(dict);
    tsvm_release(removed.key);
    tsvm_release(removed.item);
}

void tsvm_dict_clear(tsvm_dict *dict) {
    while (dict->count > 0) {
        tsvm_dict_entry removed = dict->entries[--dict->count];
        tsvm_release(removed.key);
        tsvm_release(removed.item);
    }
    tsvm_dict_reindex(dict);
}
