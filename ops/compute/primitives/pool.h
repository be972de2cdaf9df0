/* Maximum and average pooling. */
#pragma once

#include "ops/compute/primitives/dense.h"

/* The output is not empty. Both volumes have any strides, and the arrays go by depth, height and
 * width. */
typedef struct tsvm_pool {
    /* int64, or floating: see tsvm_primitive_dtype. The CPU also takes the maximum of uint8 or
     * int8, where the channels are contiguous and there are no indices. */
    tsvm_dtype dtype;
    bool average;  /* else the maximum, which any NaN wins */
    bool adaptive; /* the windows follow from the sizes, and the four arrays are not read */
    bool count_padding;
    int64_t divisor; /* 0 for the size of each window */
    int64_t kernel[3], stride[3], padding[3], dilation[3];
    tsvm_ncdhw input, out;
    /* May be NULL. Laid out as the output: where in its plane each maximum was. */
    int64_t *indices;
} tsvm_pool;

/* Along one axis, the `count` positions inside the input that an output position covers. */
typedef struct {
    int64_t first, count, step;
    int64_t weight; /* what the axis contributes to an average's divisor */
} tsvm_window;

TSVM_PORTABLE tsvm_window tsvm_pool_window(const tsvm_pool *job, int axis, int64_t position) {
    int64_t extent = job->input.size[2 + axis];
    tsvm_window window;
    if (job->adaptive) {
        int64_t made = job->out.size[2 + axis];
        window.first = position * extent / made;
        window.count = window.weight = tsvm_ceil_div((position + 1) * extent, made) - window.first;
        window.step = 1;
        return window;
    }
    int64_t step = job->dilation[axis], first = position * job->stride[axis] - job->padding[axis];
    int64_t end = first + (job->kernel[axis] - 1) * step + 1;
    window.step = step;
    window.first = first >= 0 ? first : step == 1 ? 0 : first + tsvm_round_up(-first, step);
    int64_t inside = tsvm_max(tsvm_min(end, extent) - window.first, 0);
    window.count = step == 1 ? inside : tsvm_ceil_div(inside, step);
    window.weight =
        job->count_padding ? tsvm_min(end, extent + job->padding[axis]) - first : window.count;
    return window;
}
