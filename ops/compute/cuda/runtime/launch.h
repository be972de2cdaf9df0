/* Launching kernels. A kernel takes one struct by value, and a header that C and CUDA share
 * declares it with TSVM_KERNEL, so that the compiler checks that struct on both sides. */
#pragma once

#include "ops/compute/cuda/runtime/launchers.h"
#include "ops/compute/primitives/loop.h"

/* For a kernel whose threads step through `count` items, or whose warps or blocks do. It may hold
 * fewer than that, and for no items it is empty, which launches nothing. */
tsvm_grid tsvm_grid_of_threads(const tsvm_queue *queue, int64_t count);
tsvm_grid tsvm_grid_of_warps(const tsvm_queue *queue, int64_t count);
tsvm_grid tsvm_grid_of_blocks(const tsvm_queue *queue, int64_t count);

/* `name` must be static. A job is compared as bytes with the last call's, so what it does not use
 * is best left zero. */
tsvm_status *tsvm_launch(tsvm_queue *queue, tsvm_kernel_image image, const char *name,
                         tsvm_grid grid, const void *job, size_t bytes);

/* Device memory for `count` items, which lasts until the running operator returns. `out` is the
 * address of any pointer. */
tsvm_status *tsvm_gpu_scratch(tsvm_queue *queue, int64_t count, size_t size, void *out);

/* Zeroes what a loop does not use, which handlers leave as they find it. */
void tsvm_tidy_loop(tsvm_loop *loop);

/* Zeroes the padding after a field of a job, up to a multiple of 8 bytes. GCC 12's
 * __builtin_clear_padding would clear live fields of these structs too. */
#define TSVM_CLEAR_PADDING_AFTER(job, field)                                                       \
    tsvm_clear_padding(&(job), offsetof(__typeof__(job), field) + sizeof(job).field)
static inline void tsvm_clear_padding(void *job, size_t offset) {
    memset((char *)job + offset, 0, -offset % 8);
}

/* Gives tsvm_launch_NAME, for the kernel NAME of kernels/FILE.cu. */
#define TSVM_KERNEL(file, name, job_type)                                                          \
    static inline tsvm_status *tsvm_launch_##name(tsvm_queue *queue, tsvm_grid grid,               \
                                                  const job_type *job) {                           \
        extern const unsigned char tsvm_kernels_##file[], tsvm_kernels_##file##_end[];             \
        tsvm_kernel_image image = {tsvm_kernels_##file, tsvm_kernels_##file##_end};                \
        return tsvm_launch(queue, image, #name, grid, job, sizeof *job);                           \
    }

/* Gives a tsvm_launch_NAME that chooses among NAME_f32 and the like, for one of kernel.h's lists
 * of types. */
#define TSVM_TYPED_KERNEL(file, name, job_type, TYPES)                                             \
    TYPES(TSVM_KERNEL_OF_TYPE, file, name, job_type)                                               \
    static inline tsvm_status *tsvm_launch_##name(tsvm_queue *queue, tsvm_dtype dtype,             \
                                                  tsvm_grid grid, const job_type *job) {           \
        TYPES(TSVM_LAUNCH_IF_TYPE, name)                                                           \
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "%s has no kernel for %s", #name,                  \
                          tsvm_dtype_name(dtype));                                                 \
    }
#define TSVM_LAUNCH_IF_TYPE(suffix, its_dtype, type, name)                                         \
    if (dtype == (its_dtype))                                                                      \
        return tsvm_launch_##name##_##suffix(queue, grid, job);
