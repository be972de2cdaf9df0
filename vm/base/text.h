/* Building and reading text, the same in every locale. */
#pragma once

#include <stdarg.h>

#include "vm/base/memory.h"

/* All zeros is empty. A failure to grow is kept, and later additions do nothing, so only
 * tsvm_text_check needs a test. */
typedef struct {
    char *bytes;
    size_t length, capacity;
    tsvm_status *failure;
} tsvm_text;

void tsvm_text_add(tsvm_text *text, const void *bytes, size_t length);
TSVM_PRINTF(2) void tsvm_text_printf(tsvm_text *text, const char *format, ...);
/* As TorchScript's str() does: "3.", "0.10000000000000001", "inf". */
void tsvm_text_add_float(tsvm_text *text, double number);
/* Hands over the failure, if there was one. */
tsvm_status *tsvm_text_check(tsvm_text *text);
/* Zero-terminated, and never NULL. */
const char *tsvm_text_string(const tsvm_text *text);
void tsvm_text_free(tsvm_text *text);

/* vsnprintf and strtod in the C locale. */
int tsvm_vformat(char *buffer, size_t size, const char *format, va_list args);
double tsvm_parse_float(const char *string, char **end);
