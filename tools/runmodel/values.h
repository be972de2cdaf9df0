/* A growing list of values that it owns. All zeros is an empty one. */
#pragma once

#include "tools/runmodel/errors.h"

typedef struct {
    tsvm_value **items;
    size_t count, capacity;
} values;

/* Takes `value`, even on failure. */
tsvm_status *values_add(values *list, tsvm_value *value);
tsvm_status *values_add_text(values *list, const char *text);
void values_free(values *list);
