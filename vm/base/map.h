/* A hash table from names, or from addresses, to pointers. All zeros is an empty one. */
#pragma once

#include "vm/base/memory.h"

typedef struct {
    struct tsvm_map_entry *entries;
    size_t count, capacity;
} tsvm_map;

/* Keys are borrowed, and must outlive the map. A missing key gives NULL. */
void *tsvm_map_get(const tsvm_map *map, const void *key, size_t length);
tsvm_status *tsvm_map_put(tsvm_map *map, const void *key, size_t length, void *item);
void tsvm_map_free(tsvm_map *map);

/* As a `length`, makes the address itself the key. */
#define TSVM_BY_ADDRESS SIZE_MAX

uint64_t tsvm_hash_bytes(const void *bytes, size_t length);
uint64_t tsvm_hash_word(uint64_t word);
