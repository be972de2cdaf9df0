/* Shows values to a person. */
#pragma once

#include <stdio.h>

#include "tools/runmodel/values.h"

/* A line or two for each tensor, and an indented line for each item of a container. */
tsvm_status *print_summary(FILE *stream, const tsvm_value *value);

typedef void element_printer(FILE *stream, const elements *all, size_t at);
/* All of a tensor's elements, in nested brackets. */
void print_grid(FILE *stream, const tsvm_value *tensor, const elements *all, element_printer *print,
                const char *comma);
