/* Opens a GPU, binds it, and loads kernels onto it. */
#include "ops/compute/cuda/runtime/gpu.h"

#include <zlib.h>

#include "vm/base/fork.h"

enum { LEAST_CAPABILITY = 75 };

tsvm_status *tsvm_gpu_bind(const tsvm_gpu *gpu) {
    return TSVM_CU(&gpu->driver, cuCtxSetCurrent, gpu->context);
}

tsvm_status *tsvm_gpu_check_process(const tsvm_gpu *gpu) {
    return gpu->fork_generation == tsvm_fork_generation()
               ? NULL
               : tsvm_status_new(TSVM_ERR_DEVICE, TSVM_FORK_ADVICE);
}

tsvm_thread_state tsvm_gpu_borrow_thread(const tsvm_gpu *gpu) {
    tsvm_thread_state previous = {NULL, CU_STREAM_CAPTURE_MODE_RELAXED};
    gpu->driver.cuThreadExchangeStreamCaptureMode(&previous.capture_mode);
    gpu->driver.cuCtxGetCurrent(&previous.context);
    gpu->driver.cuCtxSetCurrent(gpu->context);
    return previous;
}

void tsvm_gpu_return_thread(const tsvm_gpu *gpu, tsvm_thread_state previous) {
    gpu->driver.cuCtxSetCurrent(previous.context);
    gpu->driver.cuThreadExchangeStreamCaptureMode(&previous.capture_mode);
}

static void close_gpu(void *payload) {
    tsvm_gpu *gpu = payload;
    if (gpu->context) {
        tsvm_thread_state previous = tsvm_gpu_borrow_thread(gpu);
        for (size_t i = 0; i < gpu->images.count; i++)
            gpu->driver.cuModuleUnload(gpu->images.items[i].module);
        if (gpu->service_stream)
            gpu->driver.cuStreamDestroy(gpu->service_stream);
        tsvm_gpu_return_thread(gpu, previous);
        gpu->driver.cuDevicePrimaryCtxRelease(gpu->handle);
    }
    for (size_t i = 0; i < gpu->images.count; i++)
        tsvm_free(gpu->images.items[i].fatbin);
    tsvm_free(gpu->images.items);
    pthread_mutex_destroy(&gpu->lock);
}

static tsvm_status *ask(const tsvm_gpu *gpu, CUdevice_attribute attribute, int *out) {
    return TSVM_CU(&gpu->driver, cuDeviceGetAttribute, out, attribute, gpu->handle);
}

static tsvm_status *find_device(tsvm_gpu *gpu) {
    int count, major, minor;
    TSVM_TRY(TSVM_CU(&gpu->driver, cuDeviceGetCount, &count));
    if (gpu->device.index >= count)
        return tsvm_error(TSVM_ERR_DEVICE, "the driver shows %d GPU%s", count,
                          count == 1 ? "" : "s");
    TSVM_TRY(TSVM_CU(&gpu->driver, cuDeviceGet, &gpu->handle, gpu->device.index));
    TSVM_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    TSVM_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    gpu->capability = 10 * major + minor;
    if (gpu->capability < LEAST_CAPABILITY)
        return tsvm_error(TSVM_ERR_DEVICE, "expected compute capability 7.5 or later, got %d.%d",
                          major, minor);
    return ask(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &gpu->multiprocessors);
}

static tsvm_status *start(tsvm_gpu *gpu) {
    TSVM_TRY(tsvm_driver_open(&gpu->driver));
    TSVM_TRY(find_device(gpu));
    CUcontext context;
    TSVM_TRY(TSVM_CU(&gpu->driver, cuDevicePrimaryCtxRetain, &context, gpu->handle));
    gpu->context = context;
    tsvm_thread_state previous = tsvm_gpu_borrow_thread(gpu);
    CUstream stream;
    tsvm_status *status = TSVM_CU(&gpu->driver, cuStreamCreate, &stream, CU_STREAM_DEFAULT);
    gpu->service_stream = status ? NULL : stream;
    tsvm_gpu_return_thread(gpu, previous);
    return status;
}

tsvm_status *tsvm_gpu_open(tsvm_device device, tsvm_gpu **out) {
    static const tsvm_opaque_class gpu_class = {"GPU", close_gpu};
    tsvm_value value;
    TSVM_TRY(tsvm_opaque_new(&gpu_class, sizeof(tsvm_gpu), &value));
    tsvm_gpu *gpu = tsvm_opaque_payload(value, &gpu_class);
    gpu->ref = value.ref;
    gpu->device = (tsvm_device){TSVM_CUDA, device.index};
    pthread_mutex_init(&gpu->lock, NULL);
    gpu->fork_generation = tsvm_fork_generation();
    tsvm_status *status = start(gpu);
    if (status) {
        tsvm_release(value);
        return tsvm_status_prefix(status, "can't use %s: ", tsvm_device_name(device));
    }
    *out = gpu;
    return NULL;
}

tsvm_status *tsvm_kernel_image_inflate(tsvm_kernel_image image, void **out) {
    /* gzip ends with the length of its contents, least byte first. */
    const unsigned char *length = image.end - 4;
    uInt bytes = length[0] | length[1] << 8 | length[2] << 16 | (uInt)length[3] << 24;
    TSVM_TRY(tsvm_alloc(bytes, out));
    z_stream stream = {.next_in = (Bytef *)image.begin,
                       .avail_in = (uInt)(image.end - image.begin),
                       .next_out = *out,
                       .avail_out = bytes};
    bool whole =
        inflateInit2(&stream, 16 + MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    if (whole)
        return NULL;
    tsvm_free(*out);
    return tsvm_out_of_memory();
}

static tsvm_status *load_image(tsvm_gpu *gpu, tsvm_kernel_image image, CUmodule *out) {
    for (size_t i = 0; i < gpu->images.count; i++) {
        *out = gpu->images.items[i].module;
        if (gpu->images.items[i].image == image.begin)
            return NULL;
    }
    TSVM_TRY(TSVM_RESERVE(&gpu->images, gpu->images.count + 1));
    void *fatbin;
    TSVM_TRY(tsvm_kernel_image_inflate(image, &fatbin));
    tsvm_status *status = TSVM_CU(&gpu->driver, cuModuleLoadData, out, fatbin);
    if (status)
        tsvm_free(fatbin);
    else
        gpu->images.items[gpu->images.count++] = (tsvm_loaded_image){image.begin, fatbin, *out};
    return status;
}

tsvm_status *tsvm_gpu_find_kernel(tsvm_gpu *gpu, tsvm_kernel_image image, const char *name,
                                  CUfunction *out) {
    CUmodule module;
    /* Kernels belong to the module, and so not to the heap of the call that first needs them. */
    tsvm_heap *heap = tsvm_heap_enter(NULL);
    pthread_mutex_lock(&gpu->lock);
    tsvm_status *status = load_image(gpu, image, &module);
    pthread_mutex_unlock(&gpu->lock);
    tsvm_heap_enter(heap);
    return status ? status : TSVM_CU(&gpu->driver, cuModuleGetFunction, out, module, name);
}
