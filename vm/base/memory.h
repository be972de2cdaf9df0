/* All memory comes from here, so that it can be pooled, counted, limited and made to fail.
 *
 * A load or a call enters a heap, and whatever its thread allocates meanwhile belongs to that heap.
 * With none entered, as on worker threads, memory comes straight from the system. Any thread may
 * free any block at any time, even after its heap is closed. */
#pragma once

#include "vm/base/status.h"

/* `out` is the address of any pointer. Blocks of 256 bytes or more are aligned to 64 bytes, and
 * smaller ones to 16. Zero bytes still gives a block. */
tsvm_status *tsvm_alloc(size_t bytes, void *out);
/* The product is checked for overflow. */
tsvm_status *tsvm_alloc_zeroed(size_t count, size_t size, void *out);
void tsvm_free(void *block);
/* Asks for the pages of a range that is about to be filled, which takes half the time of a fault
 * for each. */
void tsvm_populate(void *start, size_t bytes);

typedef struct tsvm_heap tsvm_heap;

/* A heap keeps freed blocks for reuse, up to a multiple of its peak: small ones always, and large
 * ones with `pools_large`. `limit` bounds the bytes that it holds; 0 is no limit. */
tsvm_status *tsvm_heap_new(bool pools_large, size_t limit, tsvm_heap **out);
void tsvm_heap_close(tsvm_heap *heap);
/* Returns the heap that was entered before, to be entered again afterwards. Either may be NULL. */
tsvm_heap *tsvm_heap_enter(tsvm_heap *heap);
/* Only while no other thread has the heap entered. */
void tsvm_heap_trim(tsvm_heap *heap);

typedef struct {
    size_t in_use, pooled, peak; /* bytes */
    size_t system_allocations;
} tsvm_heap_figures;
tsvm_heap_figures tsvm_heap_measure(const tsvm_heap *heap);

/* A growable array; all zeros is an empty one. Free it with tsvm_free(array.items). */
#define TSVM_ARRAY(type)                                                                           \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Both are expressions that give a status, and evaluate `array` more than once. */
#define TSVM_RESERVE(array, wanted)                                                                \
    ((wanted) <= (array)->capacity                                                                 \
         ? NULL                                                                                    \
         : tsvm_grow(&(array)->items, &(array)->capacity, (wanted), sizeof *(array)->items))
#define TSVM_PUSH(array, ...)                                                                      \
    __extension__({                                                                                \
        tsvm_status *reserved_ = TSVM_RESERVE(array, (array)->count + 1);                          \
        if (!reserved_) {                                                                          \
            (array)->items[(array)->count] = (__VA_ARGS__);                                        \
            (array)->count++;                                                                      \
        }                                                                                          \
        reserved_;                                                                                 \
    })

tsvm_status *tsvm_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
