/* Positions in a volume: a batch, a channel, a depth, a height and a width. */
#pragma once

#include "ops/compute/primitives/dense.h"

TSVM_PORTABLE int64_t tsvm_ncdhw_count(const tsvm_ncdhw *volume) {
    const int64_t *size = volume->size;
    return size[0] * size[1] * size[2] * size[3] * size[4];
}

/* Of the element that comes at `index` in row-major order. */
TSVM_PORTABLE void tsvm_ncdhw_position(const tsvm_ncdhw *volume, int64_t index, int64_t *position) {
    for (int d = 4; d >= 0; d--) {
        position[d] = index % volume->size[d];
        index /= volume->size[d];
    }
}

/* Steps to the next element in that order. */
TSVM_PORTABLE void tsvm_ncdhw_advance(const tsvm_ncdhw *volume, int64_t *position) {
    for (int d = 4; d >= 0 && ++position[d] == volume->size[d]; d--)
        position[d] = 0;
}

TSVM_PORTABLE int64_t tsvm_ncdhw_offset(const tsvm_ncdhw *volume, const int64_t *position) {
    int64_t offset = 0;
    for (int d = 0; d < 5; d++)
        offset += position[d] * volume->stride[d];
    return offset;
}
