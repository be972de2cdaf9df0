/* Open addressing with linear probing, kept at most half full. */
#include "vm/base/map.h"

#include <string.h>

typedef struct tsvm_map_entry {
    const void *key;
    size_t length;
    uint64_t hash; /* never 0 in an entry that is in use */
    void *item;
} entry;

uint64_t tsvm_hash_word(uint64_t word) {
    word = (word ^ word >> 32) * 0x9E3779B97F4A7C15U;
    word = (word ^ word >> 29) * 0xD6E8FEB86659FD93U;
    return word ^ word >> 32;
}

uint64_t tsvm_hash_bytes(const void *bytes, size_t length) {
    const unsigned char *at = bytes;
    uint64_t hash = length, word;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = tsvm_hash_word(hash ^ word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | *at++;
    return tsvm_hash_word(hash ^ word << 8);
}

static entry entry_for(const void *key, size_t length, void *item) {
    uint64_t hash =
        length == TSVM_BY_ADDRESS ? tsvm_hash_word((uintptr_t)key) : tsvm_hash_bytes(key, length);
    return (entry){key, length, hash | 1ULL << 63, item};
}

static bool same_key(const entry *a, const entry *b) {
    if (a->hash != b->hash || a->length != b->length)
        return false;
    return a->key == b->key || a->length == 0 ||
           (a->length != TSVM_BY_ADDRESS && memcmp(a->key, b->key, a->length) == 0);
}

/* The entry with that key, or the empty one where it belongs. */
static entry *probe(const tsvm_map *map, const entry *wanted) {
    for (size_t at = wanted->hash;; at++) {
        entry *found = &map->entries[at & (map->capacity - 1)];
        if (!found->hash || same_key(found, wanted))
            return found;
    }
}

void *tsvm_map_get(const tsvm_map *map, const void *key, size_t length) {
    entry wanted = entry_for(key, length, NULL);
    return map->count ? probe(map, &wanted)->item : NULL;
}

static tsvm_status *grow(tsvm_map *map) {
    tsvm_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    TSVM_TRY(tsvm_alloc_zeroed(grown.capacity, sizeof(entry), &grown.entries));
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].hash)
            *probe(&grown, &map->entries[i]) = map->entries[i];
    tsvm_free(map->entries);
    *map = grown;
    return NULL;
}

tsvm_status *tsvm_map_put(tsvm_map *map, const void *key, size_t length, void *item) {
    if (2 * map->count >= map->capacity)
        TSVM_TRY(grow(map));
    entry added = entry_for(key, length, item), *found = probe(map, &added);
    map->count += !found->hash;
    *found = added;
    return NULL;
}

void tsvm_map_free(tsvm_map *map) {
    tsvm_free(map->entries);
    *map = (tsvm_map){0};
}
