/* Arenas: chunks that double in size, up to a bound. */
#include "vm/base/arena.h"

#include <string.h>

struct tsvm_arena_chunk {
    struct tsvm_arena_chunk *previous;
    char bytes[];
};

enum { FIRST_CHUNK = 1 << 10, LARGEST_CHUNK = 64 << 10, ALIGNMENT = 8 };

tsvm_status *tsvm_arena_alloc(tsvm_arena *arena, size_t count, size_t size, void *out) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return tsvm_out_of_memory();
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->chunk || bytes > arena->size - arena->used) {
        size_t capacity =
            arena->size < LARGEST_CHUNK ? 2 * arena->size + FIRST_CHUNK : LARGEST_CHUNK;
        if (capacity < bytes)
            capacity = bytes;
        struct tsvm_arena_chunk *chunk;
        TSVM_TRY(tsvm_alloc(sizeof *chunk + capacity, &chunk));
        chunk->previous = arena->chunk;
        *arena = (tsvm_arena){chunk, 0, capacity};
    }
    void *block = memset(arena->chunk->bytes + arena->used, 0, bytes);
    arena->used += bytes;
    memcpy(out, &block, sizeof block);
    return NULL;
}

tsvm_status *tsvm_arena_string(tsvm_arena *arena, const char *bytes, size_t length,
                               const char **out) {
    char *copy;
    TSVM_TRY(tsvm_arena_alloc(arena, length + 1, 1, &copy));
    if (length)
        memcpy(copy, bytes, length);
    *out = copy;
    return NULL;
}

void tsvm_arena_free(tsvm_arena *arena) {
    for (struct tsvm_arena_chunk *chunk = arena->chunk, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        tsvm_free(chunk);
    }
    *arena = (tsvm_arena){0};
}
