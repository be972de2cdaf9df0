/* One output element of a pooling, for the kernels to be held against. */
#pragma once

#include "ops/compute/portable/ncdhw.h"
#include "ops/compute/portable/pool.h"

/* Of float32 or int64. `position` is a batch, a channel, a depth, a height and a width. */
static inline void pool_element(const tsvm_pool *job, const int64_t *position) {
    tsvm_window windows[3];
    for (int axis = 0; axis < 3; axis++)
        windows[axis] = tsvm_pool_window(job, axis, position[2 + axis]);
    int64_t plane = position[0] * job->input.stride[0] + position[1] * job->input.stride[1];
    int64_t at = tsvm_ncdhw_offset(&job->out, position);
    if (job->dtype == TSVM_FLOAT32)
        tsvm_pool_windows_f32(job, (const float *)job->input.data + plane, windows, at);
    else
        tsvm_pool_windows_i64(job, (const int64_t *)job->input.data + plane, windows, at);
}
