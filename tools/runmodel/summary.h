/* Shows values to a person. */
#pragma once

#include <stdio.h>

#include "tools/runmodel/errors.h"

/* Writes text from a file, with every control character but newline and tab as an escape. */
void print_safely(FILE *stream, const char *bytes, size_t length);
/* A line or two for each tensor, and an indented line for each item of a container. */
tsvm_status *print_summary(FILE *stream, const tsvm_value *value);
