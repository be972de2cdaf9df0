/* Making and passing on statuses. Bad input returns one; assert() is for our own bugs. */
#pragma once

#include <inttypes.h>

#include "tsvm.h"

#define TSVM_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define TSVM_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define TSVM_TRY(expression)                                                                       \
    do {                                                                                           \
        tsvm_status *tried_ = (expression);                                                        \
        if (__builtin_expect(tried_ != NULL, 0))                                                   \
            return tried_;                                                                         \
    } while (0)

/* Say what was expected and what came, in lower case with no full stop. Control characters are
 * escaped, so names from a file are safe to include. The VM adds the operator and source line. */
__attribute__((cold, returns_nonnull))
TSVM_PRINTF(2) tsvm_status *tsvm_error(tsvm_code code, const char *format, ...);
/* Needs no memory. */
__attribute__((cold, returns_nonnull)) tsvm_status *tsvm_out_of_memory(void);

/* Each consumes `status` and returns a longer one; NULL stays NULL. */
TSVM_PRINTF(2) tsvm_status *tsvm_status_prefix(tsvm_status *status, const char *format, ...);
/* Adds an indented line. */
TSVM_PRINTF(2) tsvm_status *tsvm_status_note(tsvm_status *status, const char *format, ...);

/* Consumes both, and returns the first that is a failure. */
static inline tsvm_status *tsvm_status_first(tsvm_status *earlier, tsvm_status *later) {
    if (!earlier)
        return later;
    tsvm_status_free(later);
    return earlier;
}

tsvm_status *tsvm_status_copy(const tsvm_status *status);
/* Whether the host or the machine ended the work (memory, time, interrupt), so that trying another
 * way would be wrong. */
bool tsvm_status_is_fatal(const tsvm_status *status);
