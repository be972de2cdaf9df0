/* runmodel passes errors on as the library does, as statuses. */
#pragma once

#include "tsvm.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(expression)                                                                            \
    do {                                                                                           \
        tsvm_status *tried_ = (expression);                                                        \
        if (tried_)                                                                                \
            return tried_;                                                                         \
    } while (0)

/* A code beside the library's: the command line itself is wrong. */
enum { ERR_USAGE = 1000 };

__attribute__((format(printf, 2, 3), returns_nonnull)) tsvm_status *
failure(tsvm_code code, const char *format, ...);
__attribute__((returns_nonnull)) tsvm_status *out_of_memory(void);
/* Consumes `status`, and puts "SUBJECT: " in front of its message; NULL stays NULL. */
tsvm_status *about(const char *subject, tsvm_status *status);
/* Consumes `status`. The library's complaint about an option becomes one about usage. */
tsvm_status *blame_flags(tsvm_status *status);
/* One word for a code, such as "unsupported". */
const char *code_name(tsvm_code code);
