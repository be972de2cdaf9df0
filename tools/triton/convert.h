/* Errors, log lines and data types, between Triton's terms and tsvm's. */
#pragma once

#include "tools/support/status.h"
#include "tools/triton/triton_api.h"

#define TRY_TRITON(call) TRY(from_triton(call))

/* Each consumes its argument, and NULL stays NULL. */
tsvm_status *from_triton(TRITONSERVER_Error *error);
TRITONSERVER_Error *to_triton(tsvm_status *status);

/* Whether a call succeeded. Its error is dropped. */
bool succeeded(TRITONSERVER_Error *error);
/* For an error that no client can be told of. */
void log_error(TRITONSERVER_Error *error);
__attribute__((format(printf, 2, 3))) void log_line(TRITONSERVER_LogLevel level, const char *format,
                                                    ...);

typedef struct {
    const char *name; /* in a configuration */
    TRITONSERVER_DataType code;
    tsvm_dtype dtype; /* -1 for strings */
} data_type;

/* NULL where Triton has no such type. */
const data_type *data_type_named(const char *name);
const data_type *data_type_of(tsvm_dtype dtype);

static inline bool is_string(const data_type *type) {
    return type->code == TRITONSERVER_TYPE_BYTES;
}
