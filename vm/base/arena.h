/* Many small allocations that are freed together. All zeros is an empty arena. */
#pragma once

#include "vm/base/memory.h"

typedef struct {
    struct tsvm_arena_chunk *chunk;
    size_t used, size;
} tsvm_arena;

/* Zeroed and aligned to 8 bytes. `out` is the address of any pointer. */
tsvm_status *tsvm_arena_alloc(tsvm_arena *arena, size_t count, size_t size, void *out);
/* A copy of `length` bytes, with a zero byte after them. */
tsvm_status *tsvm_arena_string(tsvm_arena *arena, const char *bytes, size_t length,
                               const char **out);
void tsvm_arena_free(tsvm_arena *arena);
