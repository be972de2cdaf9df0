/* Errors, log lines and data types, between Triton's terms and tsvm's. */
#include "tools/triton/convert.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tsvm_status *from_triton(TRITONSERVER_Error *error) {
    if (!error)
        return NULL;
    bool is_invalid = TRITONSERVER_ErrorCode(error) == TRITONSERVER_ERROR_INVALID_ARG;
    tsvm_status *status = failure(is_invalid ? TSVM_ERR_ARGUMENT : TSVM_ERR_INTERNAL, "%s",
                                  TRITONSERVER_ErrorMessage(error));
    TRITONSERVER_ErrorDelete(error);
    return status;
}

static TRITONSERVER_Error_Code triton_code(tsvm_code code) {
    switch (code) {
    case TSVM_ERR_ARGUMENT:
    case TSVM_ERR_TYPE:
    case TSVM_ERR_SHAPE:
    case TSVM_ERR_INDEX:
    case TSVM_ERR_VALUE:
    case TSVM_ERR_RAISED:
        return TRITONSERVER_ERROR_INVALID_ARG;
    case TSVM_ERR_MEMORY:
    case TSVM_ERR_TIMEOUT:
        return TRITONSERVER_ERROR_UNAVAILABLE;
    case TSVM_ERR_UNSUPPORTED:
        return TRITONSERVER_ERROR_UNSUPPORTED;
    default:
        return TRITONSERVER_ERROR_INTERNAL;
    }
}

TRITONSERVER_Error *to_triton(tsvm_status *status) {
    if (!status)
        return NULL;
    TRITONSERVER_Error *error =
        TRITONSERVER_ErrorNew(triton_code(tsvm_status_code(status)), tsvm_status_message(status));
    tsvm_status_free(status);
    return error;
}

bool succeeded(TRITONSERVER_Error *error) {
    if (!error)
        return true;
    TRITONSERVER_ErrorDelete(error);
    return false;
}

void log_error(TRITONSERVER_Error *error) {
    if (!error)
        return;
    log_line(TRITONSERVER_LOG_WARN, "%s", TRITONSERVER_ErrorMessage(error));
    TRITONSERVER_ErrorDelete(error);
}

void log_line(TRITONSERVER_LogLevel level, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *line;
    int length = vasprintf(&line, format, args);
    va_end(args);
    if (length < 0)
        return;
    succeeded(TRITONSERVER_LogMessage(level, "tsvm", 0, line));
    free(line);
}

static const data_type data_types[] = {
    {"TYPE_BOOL", TRITONSERVER_TYPE_BOOL, TSVM_BOOL8},
    {"TYPE_UINT8", TRITONSERVER_TYPE_UINT8, TSVM_UINT8},
    {"TYPE_UINT16", TRITONSERVER_TYPE_UINT16, TSVM_UINT16},
    {"TYPE_UINT32", TRITONSERVER_TYPE_UINT32, TSVM_UINT32},
    {"TYPE_UINT64", TRITONSERVER_TYPE_UINT64, TSVM_UINT64},
    {"TYPE_INT8", TRITONSERVER_TYPE_INT8, TSVM_INT8},
    {"TYPE_INT16", TRITONSERVER_TYPE_INT16, TSVM_INT16},
    {"TYPE_INT32", TRITONSERVER_TYPE_INT32, TSVM_INT32},
    {"TYPE_INT64", TRITONSERVER_TYPE_INT64, TSVM_INT64},
    {"TYPE_FP16", TRITONSERVER_TYPE_FP16, TSVM_FLOAT16},
    {"TYPE_FP32", TRITONSERVER_TYPE_FP32, TSVM_FLOAT32},
    {"TYPE_FP64", TRITONSERVER_TYPE_FP64, TSVM_FLOAT64},
    {"TYPE_BF16", TRITONSERVER_TYPE_BF16, TSVM_BFLOAT16},
    {"TYPE_STRING", TRITONSERVER_TYPE_BYTES, -1},
};

const data_type *data_type_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(data_types); i++)
        if (strcmp(data_types[i].name, name) == 0)
            return &data_types[i];
    return NULL;
}

const data_type *data_type_of(tsvm_dtype dtype) {
    for (size_t i = 0; i < COUNT_OF(data_types); i++)
        if (data_types[i].dtype == dtype)
            return &data_types[i];
    return NULL;
}
