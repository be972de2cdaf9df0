/* A tensor as a descriptor holds it. */
#pragma once

#include "tsvm.h"
#include "vm/base/limits.h"
#include "vm/base/portable.h"

typedef struct {
    void *data;
    tsvm_dtype dtype;
    int32_t rank;
    int64_t size[TSVM_MAX_RANK], stride[TSVM_MAX_RANK];
} tsvm_view;

/* Where the element at a row-major position lies, in elements from `data`. */
TSVM_PORTABLE int64_t tsvm_view_offset(const tsvm_view *view, int64_t position) {
    int64_t offset = 0;
    for (int d = view->rank - 1; d >= 0; d--) {
        offset += position % view->size[d] * view->stride[d];
        position /= view->size[d];
    }
    return offset;
}
