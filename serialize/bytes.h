/* Little-endian integers at any address. */
#pragma once

#include "vm/base/text.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "weights are mapped as they lie in the file, which is little-endian");

static inline uint64_t tsvm_get_little(const uint8_t *bytes, size_t width) {
    uint64_t number = 0;
    __builtin_memcpy(&number, bytes, width);
    return number;
}

static inline void tsvm_text_add_little(tsvm_text *text, uint64_t number, size_t width) {
    tsvm_text_add(text, &number, width);
}
