/* The tools pass errors on as the library does, as statuses. */
#pragma once

#include "tsvm.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(expression)                                                                            \
    do {                                                                                           \
        tsvm_status *tried_ = (expression);                                                        \
        if (tried_)                                                                                \
            return tried_;                                                                         \
    } while (0)

typedef struct {
    void *bytes; /* from malloc */
    size_t size;
} buffer;

bool starts_with(buffer content, const char *prefix);

__attribute__((format(printf, 2, 3), returns_nonnull)) tsvm_status *
failure(tsvm_code code, const char *format, ...);
__attribute__((returns_nonnull)) tsvm_status *out_of_memory(void);
/* Consumes `status`, and puts "SUBJECT: " in front of its message; NULL stays NULL. */
tsvm_status *about(const char *subject, tsvm_status *status);
