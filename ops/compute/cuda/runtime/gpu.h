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
    /* For the copies that the host asks for between calls. It is a blocking stream, so it follows
     * the default stream. An event on it does too, and unlike one on the default stream it neither
     * waits for the host's other streams nor spoils their captures. */
    CUstream service_stream;
    int multiprocessors;
    int capability;           /* as 75 for 7.5 */
    unsigned fork_generation; /* of the process that opened it */

    pthread_mutex_t lock; /* over `images` */
    TSVM_ARRAY(tsvm_loaded_image) images;
} tsvm_gpu;

/* Released through its `ref`. The thread's binding stays as it was. */
tsvm_status *tsvm_gpu_open(tsvm_device device, tsvm_gpu **out);

/* Makes the GPU's context the thread's current one. */
tsvm_status *tsvm_gpu_bind(const tsvm_gpu *gpu);

/* Fails in the child of a fork, where the driver is of no use. */
tsvm_status *tsvm_gpu_check_process(const tsvm_gpu *gpu);

/* What the driver keeps for each thread. */
typedef struct {
    CUcontext context;
    CUstreamCaptureMode capture_mode;
} tsvm_thread_state;

/* Around all work on a host's thread. It binds the GPU, and relaxes the capture mode, in which
 * allocating and waiting are allowed while the host captures a graph. A failure to bind is reported
 * by the calls in between. */
tsvm_thread_state tsvm_gpu_borrow_thread(const tsvm_gpu *gpu);
void tsvm_gpu_return_thread(const tsvm_gpu *gpu, tsvm_thread_state previous);

/* Loads the image on first need. The GPU must be bound. */
tsvm_status *tsvm_gpu_find_kernel(tsvm_gpu *gpu, tsvm_kernel_image image, const char *name,
                                  CUfunction *out);
/* The fatbin, to be freed with tsvm_free. */
tsvm_status *tsvm_kernel_image_inflate(tsvm_kernel_image image, void **out);
