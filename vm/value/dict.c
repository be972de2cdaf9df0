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
enum { SMALLEST_CAPACITY = 4 };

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
    dict->type = NULL;
    dict->count = dict->first = dict->end = dict->capacity = 0;
    *out = tsvm_of_ref(&dict->ref);
    return NULL;
}

static bool is_gap(const tsvm_dict_entry *entry) {
    return entry->key.kind == TSVM_UNSET;
}

/* The key's bucket, or else the one where it belongs, which is empty or indexes a gap. The capacity
 * is a power of two. */
static uint32_t *probe(const tsvm_dict *dict, tsvm_value key) {
    uint32_t *reusable = NULL;
    for (size_t at = tsvm_key_hash(key);; at++) {
        uint32_t *bucket = &dict->buckets[at & (2 * dict->capacity - 1)];
        if (!*bucket)
            return reusable ? reusable : bucket;
        const tsvm_dict_entry *entry = &dict->entries[*bucket - 1];
        if (is_gap(entry))
            reusable = reusable ? reusable : bucket;
        else if (tsvm_key_equal(entry->key, key))
            return bucket;
    }
}

void tsvm_dict_reindex(tsvm_dict *dict) {
    if (!dict->capacity)
        return;
    size_t kept = 0;
    for (size_t i = dict->first; i < dict->end; i++)
        if (!is_gap(&dict->entries[i]))
            dict->entries[kept++] = dict->entries[i];
    dict->first = 0;
    dict->end = kept;
    /* So that this costs what the dict holds now, and not the most that it ever held. */
    while (dict->capacity > SMALLEST_CAPACITY && dict->capacity > 4 * kept)
        dict->capacity /= 2;
    memset(dict->buckets, 0, 2 * dict->capacity * sizeof *dict->buckets);
    for (size_t i = 0; i < kept; i++)
        *probe(dict, dict->entries[i].key) = (uint32_t)i + 1;
}

tsvm_dict_entry *tsvm_dict_entries(tsvm_dict *dict) {
    if (dict->end != dict->count)
        tsvm_dict_reindex(dict);
    return dict->entries;
}

tsvm_dict_entry *tsvm_dict_find(const tsvm_dict *dict, tsvm_value key) {
    uint32_t bucket = dict->count ? *probe(dict, key) : 0;
    return bucket && !is_gap(&dict->entries[bucket - 1]) ? &dict->entries[bucket - 1] : NULL;
}

static tsvm_status *grow(tsvm_dict *dict) {
    size_t capacity = dict->capacity ? 2 * dict->capacity : SMALLEST_CAPACITY;
    if (capacity > INT32_MAX)
        return tsvm_error(TSVM_ERR_LIMIT, "a dict can't hold more than %zu items", dict->count);
    uint32_t *buckets;
    TSVM_TRY(tsvm_alloc(2 * capacity * sizeof *buckets, &buckets));
    tsvm_status *status =
        tsvm_grow(&dict->entries, &dict->capacity, capacity, sizeof *dict->entries);
    tsvm_free(status ? buckets : dict->buckets);
    if (!status)
        dict->buckets = buckets;
    return status;
}

/* Frees at least half of the capacity, so that insertions take constant time on average. */
static tsvm_status *make_space(tsvm_dict *dict) {
    if (2 * dict->count >= dict->capacity)
        TSVM_TRY(grow(dict));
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
    tsvm_status *status = dict->end == dict->capacity ? make_space(dict) : NULL;
    if (status) {
        tsvm_release(key);
        tsvm_release(item);
        return status;
    }
    dict->entries[dict->end++] = (tsvm_dict_entry){key, item};
    dict->count++;
    *probe(dict, key) = (uint32_t)dict->end;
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
    entry->key.kind = TSVM_UNSET;
    dict->count--;
    while (dict->first < dict->end && is_gap(&dict->entries[dict->first]))
        dict->first++;
    tsvm_release(removed.key);
    tsvm_release(removed.item);
}

void tsvm_dict_clear(tsvm_dict *dict) {
    while (dict->count > 0)
        tsvm_dict_remove(dict, &dict->entries[dict->first]);
    tsvm_dict_reindex(dict);
}
