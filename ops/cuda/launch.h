/* Launching kernels. A kernel takes one struct by value, and a header that C and CUDA share
 * declares it with TSVM_KERNEL, so that the compiler checks that struct on both sides. */
#pragma once

#include "ops/cuda/backend.h"

typedef struct {
    uint32_t blocks[3], threads;
} tsvm_grid;

/* For a kernel whose threads step through `count` items, or whose warps or blocks do. It may hold
 * fewer than that, and for no items it is empty, which launches nothing. */
tsvm_grid tsvm_grid_of_threads(const tsvm_queue *queue, int64_t count);
tsvm_grid tsvm_grid_of_warps(const tsvm_queue *queue, int64_t count);
tsvm_grid tsvm_grid_of_blocks(const tsvm_queue *queue, int64_t count);

/* Every launch passes through here. `name` must be static. */
tsvm_status *tsvm_launch(tsvm_queue *queue, tsvm_kernel_image image, const char *name,
                         tsvm_grid grid, const void *job);

/* Device memory for `count` items, which lasts until the running operator returns. `out` is the
 * address of any pointer. */
tsvm_status *tsvm_gpu_scratch(tsvm_queue *queue, int64_t count, size_t size, void *out);

/* Gives tsvm_launch_NAME, for the kernel NAME of kernels/FILE.cu. */
#define TSVM_KERNEL(file, name, job_type)                                                          \
    static inline tsvm_status *tsvm_launch_##name(tsvm_queue *queue, tsvm_grid grid,               \
                                                  const job_type *job) {                           \
        extern const unsigned char tsvm_kernels_##file[], tsvm_kernels_##file##_end[];             \
        tsvm_kernel_image image = {tsvm_kernels_##file, tsvm_kernels_##file##_end};                \
        return tsvm_launch(queue, image, #name, grid, job);                                        \
    }

/* Gives a tsvm_launch_NAME that chooses between NAME_f32 and NAME_f64. */
#define TSVM_REAL_KERNEL(file, name, job_type)                                                     \
    TSVM_KERNEL(file, name##_f32, job_type)                                                        \
    TSVM_KERNEL(file, name##_f64, job_type)                                                        \
    static inline tsvm_status *tsvm_launch_##name(tsvm_queue *queue, tsvm_dtype dtype,             \
                                                  tsvm_grid grid, const job_type *job) {           \
        return (dtype == TSVM_FLOAT32 ? tsvm_launch_##name##_f32                                   \
                                      : tsvm_launch_##name##_f64)(queue, grid, job);               \
    }

/* The same, with NAME_i64 as well. */
#define TSVM_NUMBER_KERNEL(file, name, job_type)                                                   \
    TSVM_KERNEL(file, name##_f32, job_type)                                                        \
    TSVM_KERNEL(file, name##_f64, job_type)                                                        \
    TSVM_KERNEL(file, name##_i64, job_type)                                                        \
    static inline tsvm_status *tsvm_launch_##name(tsvm_queue *queue, tsvm_dtype dtype,             \
                                                  tsvm_grid grid, const job_type *job) {           \
        return (dtype == TSVM_FLOAT32   ? tsvm_launch_##name##_f32                                 \
                : dtype == TSVM_FLOAT64 ? tsvm_launch_##name##_f64                                 \
                                        : tsvm_launch_##name##_i64)(queue, grid, job);             \
    }
