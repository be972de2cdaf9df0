/* One GPU: its primary context and its loaded kernels. Threads share it, and it lasts as long as
 * the module that opened it or any memory on it. */
#pragma once

#include <pthread.h>

#include "ops/compute/cuda/runtime/driver.h"
#include "vm/value/containers.h"

/* The kernels of one .cu file, as tools/cmake/Cuda.cmake embeds them. */
typedef struct {
    const unsigned char *begin, *end;
} tsvm_kernel_image;

typedef struct {
    const unsigned char *image;
    void *fatbin; /* kept, since a driver that loads lazily may read it later */
    CUmodule module;
} tsvm_loaded_image;

typedef struct {
    tsvm_ref *ref;
    tsvm_driver driver;
    tsvm_device device;
    CUdevice handle;
    CUcontext context;
    /* For the copies that the host asks for between calls. */
    CUstream service_stream;
    int multiprocessors;

    /* Captures share it. What may wait for the whole device, and so spoil them, takes it alone. */
    pthread_rwlock_t capturing;

    pthread_mutex_t lock; /* over `images` */
    TSVM_ARRAY(tsvm_loaded_image) images;
} tsvm_gpu;

/* Released through its `ref`. The thread's binding stays as it was. */
tsvm_status *tsvm_gpu_open(tsvm_device device, tsvm_gpu **out);

/* Makes the GPU's context the thread's current one. */
tsvm_status *tsvm_gpu_bind(const tsvm_gpu *gpu);

/* Around work that may come on any thread, with any binding, and can't report a failure to bind:
 * the calls in between report it instead. */
CUcontext tsvm_gpu_borrow_thread(const tsvm_gpu *gpu);
void tsvm_gpu_return_thread(const tsvm_gpu *gpu, CUcontext previous);

/* Loads the image on first need. The GPU must be bound. */
tsvm_status *tsvm_gpu_find_kernel(tsvm_gpu *gpu, tsvm_kernel_image image, const char *name,
                                  CUfunction *out);
/* The fatbin, to be freed with tsvm_free. */
tsvm_status *tsvm_kernel_image_inflate(tsvm_kernel_image image, void **out);
