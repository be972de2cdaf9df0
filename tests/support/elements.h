/* Reaching one element of a strided tensor. */
#pragma once

#include "vm/value/tensor.h"

/* The element at a row-major position. */
static inline void *element_address(const tsvm_tensor *tensor, int64_t position) {
    int64_t offset = 0;
    for (int d = tensor->rank - 1; d >= 0; d--) {
        offset += position % tensor->size[d] * tensor->stride[d];
        position /= tensor->size[d];
    }
    return (char *)tsvm_data(tensor) + (size_t)offset * tsvm_element_size(tensor->dtype);
}
