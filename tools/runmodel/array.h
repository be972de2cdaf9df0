/* Growing arrays. All zeros is an empty one, and free(array.items) frees it. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/errors.h"

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* An expression that gives a status. It evaluates `array` more than once. */
#define APPEND(array, ...)                                                                         \
    ((array)->count < (array)->capacity ||                                                         \
             grow(&(array)->items, &(array)->capacity, sizeof *(array)->items)                     \
         ? ((array)->items[(array)->count++] = (__VA_ARGS__), (tsvm_status *)NULL)                 \
         : out_of_memory())

static inline bool grow(void *address_of_items, size_t *capacity, size_t item_size) {
    void *items;
    memcpy(&items, address_of_items, sizeof items);
    items = reallocarray(items, 2 * *capacity + 8, item_size);
    if (!items)
        return false;
    memcpy(address_of_items, &items, sizeof items);
    *capacity = 2 * *capacity + 8;
    return true;
}
