/* Assertions on statuses. Both consume the status. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "tsvm.h"

#define OK(status) check_status((status), TSVM_OK, "", __FILE__, __LINE__)
/* The status must have that code, and its message must hold `mention`. */
#define FAILS(status, code, mention) check_status((status), (code), (mention), __FILE__, __LINE__)

static inline void check_status(tsvm_status *status, tsvm_code code, const char *mention,
                                const char *file, int line) {
    const char *message = tsvm_status_message(status);
    cr_assert(tsvm_status_code(status) == code && strstr(message, mention),
              "%s:%d: expected code %d and \"%s\", but got code %d and \"%s\"", file, line, code,
              mention, tsvm_status_code(status), message);
    tsvm_status_free(status);
}
