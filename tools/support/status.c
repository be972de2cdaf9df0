/* Making statuses. */
#include "tools/support/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tsvm_status *out_of_memory(void) {
    return tsvm_status_new(TSVM_ERR_MEMORY, "out of memory");
}

tsvm_status *failure(tsvm_code code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *message;
    int length = vasprintf(&message, format, args);
    va_end(args);
    if (length < 0)
        return out_of_memory();
    tsvm_status *status = tsvm_status_new(code, message);
    free(message);
    return status;
}

tsvm_status *about(const char *subject, tsvm_status *status) {
    if (!status)
        return NULL;
    tsvm_status *longer =
        failure(tsvm_status_code(status), "%s: %s", subject, tsvm_status_message(status));
    tsvm_status_free(status);
    return longer;
}

bool starts_with(buffer content, const char *prefix) {
    return content.size >= strlen(prefix) && memcmp(content.bytes, prefix, strlen(prefix)) == 0;
}
