/* Small things that both halves of the simulator use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* The simulator does not outlive the host's memory. */
static inline void *must(void *block) {
    if (!block) {
        fputs("cudasim: out of host memory\n", stderr);
        abort();
    }
    return block;
}

static inline void *zeroed(size_t bytes) {
    return must(calloc(1, bytes ? bytes : 1));
}

/* Every bit is set, which is NaN in each floating type. */
static inline void *poisoned(size_t bytes) {
    return memset(must(malloc(bytes ? bytes : 1)), 0xFF, bytes);
}

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
    }

/* Doubles the array whenever its count reaches a power of two. */
static inline void *with_room(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : must(realloc(items, (count ? 2 * count : 1) * size));
}

#define APPEND(array, ...)                                                                         \
    do {                                                                                           \
        (array).items = with_room((array).items, (array).count, sizeof *(array).items);            \
        (array).items[(array).count] = (__VA_ARGS__);                                              \
        (array).count++;                                                                           \
    } while (0)
