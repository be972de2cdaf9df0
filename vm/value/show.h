/* Values as text, for a caller that can read tensors' elements. */
#pragma once

#include "vm/value/value.h"

typedef struct {
    tsvm_status *(*add)(void *user, tsvm_text *text, const tsvm_tensor *tensor);
    /* Asked after each item of a container, with the bytes that it added. */
    tsvm_status *(*pace)(void *user, int64_t bytes);
    void *user;
} tsvm_tensor_printer;

/* As tsvm_text_add_value, with each tensor left to `printer`. The text keeps a failure. */
void tsvm_text_add_value_with(tsvm_text *text, tsvm_value value,
                              const tsvm_tensor_printer *printer);
