/* Maximum pooling of bytes, a pixel at a time. */
#include "ops/compute/cpu/integer/max_pool.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/cpu/integer/kernels.h"
#include "vm/device/pace.h"

typedef struct {
    const tsvm_pool *job;
    const tsvm_level_kernels *kernels;
} plan;

/* An item is a row of the output. */
static void pool_rows(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const plan *p = context;
    const tsvm_pool *job = p->job;
    const int64_t *size = job->out.size, *to = job->out.stride, *from = job->input.stride;
    tsvm_byte_window window = {.channels = size[1], .is_signed = job->dtype == TSVM_INT8};
    for (int64_t row = begin; row < end; row++) {
        int64_t image = row / size[3] / size[2], at[3] = {row / size[3] % size[2], row % size[3]};
        const uint8_t *line = (const uint8_t *)job->input.data + image * from[0];
        for (int axis = 0; axis < 2; axis++) {
            tsvm_window span = tsvm_pool_window(job, axis, at[axis]);
            line += span.count > 0 ? span.first * from[2 + axis] : 0;
            window.count[axis] = span.count;
            window.stride[axis] = span.step * from[2 + axis];
        }
        for (int64_t x = 0; x < size[4]; x++) {
            tsvm_window span = tsvm_pool_window(job, 2, x);
            window.first = line + (span.count > 0 ? span.first * from[4] : 0);
            window.count[2] = span.count;
            window.stride[2] = span.step * from[4];
            window.out = (uint8_t *)job->out.data + image * to[0] + at[0] * to[2] + at[1] * to[3] +
                         x * to[4];
            p->kernels->take_maxima(&window);
        }
    }
}

void tsvm_max_pool_bytes(tsvm_exec *exec, const tsvm_pool *job, int64_t window) {
    const int64_t *size = job->out.size;
    tsvm_stoppable_for(exec, size[0] * size[2] * size[3],
                       tsvm_grain_for(window * size[4] * (size[1] / 4 + 8)), pool_rows,
                       &(plan){job, TSVM_SIMD_PICK(exec, tsvm_level_rows)});
}
