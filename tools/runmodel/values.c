/* A growing list of values that it owns. */
#include "tools/runmodel/values.h"

#include <stdlib.h>
#include <string.h>

tsvm_status *values_add(values *list, tsvm_value *value) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 8;
        tsvm_value **items = realloc(list->items, capacity * sizeof *items);
        if (!items) {
            tsvm_value_free(value);
            return out_of_memory();
        }
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = value;
    return NULL;
}

tsvm_status *values_add_text(values *list, const char *text) {
    tsvm_value *string;
    TRY(tsvm_value_new_string(text, strlen(text), &string));
    return values_add(list, string);
}

void values_free(values *list) {
    for (size_t i = 0; i < list->count; i++)
        tsvm_value_free(list->items[i]);
    free(list->items);
    *list = (values){0};
}
