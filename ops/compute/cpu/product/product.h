/* The blocked matrix product that serves both gemm and convolutions. */
#pragma once

#include "ops/compute/cpu/product/activation.h"
#include "ops/compute/cpu/product/strip.h"

/* Rows that are windows on an image: one for each point of a grid, in row-major order. */
typedef struct {
    int64_t size[4], stride[4];
    int64_t taps; /* each row is this many runs of k / taps elements */
    const int64_t *tap_offsets;
} tsvm_windows;

typedef struct {
    /* A convolution's groups are batch[1], and each has its own packed weights. */
    const tsvm_gemm *gemm;
    const tsvm_product_kernels *kernels;
    /* Where they are given, they replace the strides of the rows and columns of `a`. */
    const tsvm_windows *windows;
    /* For `a`, whose columns must be contiguous channels. May be NULL. */
    const tsvm_prologue *prologue;
    int64_t group_channels; /* between two groups' biases, or scales */
} tsvm_product;

/* No size may be 0, except k. */
tsvm_status *tsvm_cpu_product(tsvm_exec *exec, const tsvm_product *product);

/* Multiplications that are worth waking a worker for: about 10 microseconds. */
enum { TSVM_DENSE_GRAIN = 1 << 19 };

/* Multiplications between two chances to stop: about a millisecond. */
#define TSVM_DENSE_STRETCH 0x1p25

/* How many items make a grain, given the multiplications or their equivalent in each. */
static inline int64_t tsvm_dense_grain(double work_per_item) {
    return (int64_t)(TSVM_DENSE_GRAIN / (work_per_item + 1)) + 1;
}

/* As tsvm_parallel_for, with at least `least` items to a piece. The host may stop it between
 * items. */
tsvm_status *tsvm_dense_for(tsvm_exec *exec, int64_t count, double work_per_item, int64_t least,
                            tsvm_task_fn *task, const void *job);

/* The size of the fewest equal parts of `total` that are multiples of `unit`, and no larger than
 * `limit` is when it is rounded up to one. */
static inline int64_t tsvm_even_part(int64_t total, int64_t limit, int64_t unit) {
    if (total <= limit)
        return total;
    return tsvm_round_up(tsvm_ceil_div(total, tsvm_ceil_div(total, limit)), unit);
}

/* NULL stays NULL. */
static inline void *tsvm_offset_by(const void *pointer, int64_t bytes) {
    return pointer ? (char *)pointer + bytes : NULL;
}
