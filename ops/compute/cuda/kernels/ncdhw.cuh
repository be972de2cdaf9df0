/* Gives each thread an element of a volume. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/portable/ncdhw.h"

/* As tsvm_ncdhw_position, but in the order of memory where the channels are innermost. */
DEVICE void position_in(const tsvm_ncdhw &volume, int64_t index, int64_t *position) {
    auto take = [&](int d) {
        int64_t size = volume.size[d], rest = size == 1 ? index : index / size;
        position[d] = index - rest * size;
        index = rest;
    };
    bool channels_last = volume.stride[1] == 1;
    if (channels_last)
        take(1);
    take(4), take(3), take(2);
    if (!channels_last)
        take(1);
    position[0] = index;
}
