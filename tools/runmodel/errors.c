/* Renaming statuses. */
#include "tools/runmodel/errors.h"

tsvm_status *blame_flags(tsvm_status *status) {
    if (tsvm_status_code(status) != TSVM_ERR_ARGUMENT)
        return status;
    tsvm_status *usage = tsvm_status_new(ERR_USAGE, tsvm_status_message(status));
    tsvm_status_free(status);
    return usage;
}

const char *code_name(tsvm_code code) {
    static const char *const names[] = {
        [TSVM_OK] = "ok",
        [TSVM_ERR_ARGUMENT] = "argument",
        [TSVM_ERR_NOT_FOUND] = "not_found",
        [TSVM_ERR_IO] = "io",
        [TSVM_ERR_FORMAT] = "format",
        [TSVM_ERR_UNSUPPORTED] = "unsupported",
        [TSVM_ERR_TYPE] = "type",
        [TSVM_ERR_SHAPE] = "shape",
        [TSVM_ERR_INDEX] = "index",
        [TSVM_ERR_VALUE] = "value",
        [TSVM_ERR_RAISED] = "raised",
        [TSVM_ERR_MEMORY] = "memory",
        [TSVM_ERR_LIMIT] = "limit",
        [TSVM_ERR_TIMEOUT] = "timeout",
        [TSVM_ERR_INTERRUPTED] = "interrupted",
        [TSVM_ERR_BUSY] = "busy",
        [TSVM_ERR_DEVICE] = "device",
        [TSVM_ERR_INTERNAL] = "internal",
    };
    return (size_t)code < COUNT_OF(names) ? names[code] : "other";
}
