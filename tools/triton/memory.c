/* Copying to and from the server's buffers, through CUDA's driver where they are on a GPU. */
#include "tools/triton/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

typedef struct {
    void *to;
    const void *from;
    size_t size;
    bool is_to_buffer;
} transfer;

/* Each function gives a CUresult, which is 0 for success. */
static struct {
    bool is_loaded;
    int (*get_device)(int *device, int ordinal);
    int (*retain_context)(void **context, int device);
    int (*release_context)(int device);
    int (*get_current)(void **context);
    int (*set_current)(void *context);
    int (*copy_to_host)(void *to, uint64_t from, size_t size);
    int (*copy_to_device)(uint64_t to, const void *from, size_t size);
    int (*wait_for_stream)(void *stream);
} driver;

/* A server that has a buffer on a GPU has started the driver already. */
static void load_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return;
    driver.get_device = dlsym(library, "cuDeviceGet");
    driver.retain_context = dlsym(library, "cuDevicePrimaryCtxRetain");
    driver.release_context = dlsym(library, "cuDevicePrimaryCtxRelease_v2");
    driver.get_current = dlsym(library, "cuCtxGetCurrent");
    driver.set_current = dlsym(library, "cuCtxSetCurrent");
    driver.copy_to_host = dlsym(library, "cuMemcpyDtoH_v2");
    driver.copy_to_device = dlsym(library, "cuMemcpyHtoD_v2");
    driver.wait_for_stream = dlsym(library, "cuStreamSynchronize");
    driver.is_loaded = driver.get_device && driver.retain_context && driver.release_context &&
                       driver.get_current && driver.set_current && driver.copy_to_host &&
                       driver.copy_to_device && driver.wait_for_stream;
}

static int copy_in_context(void *context, transfer t) {
    void *before;
    int result = driver.get_current(&before);
    if (!result)
        result = driver.set_current(context);
    if (result)
        return result;
    result = t.is_to_buffer ? driver.copy_to_device((uintptr_t)t.to, t.from, t.size)
                            : driver.copy_to_host(t.to, (uintptr_t)t.from, t.size);
    /* A copy from pageable memory may return before its last bytes have arrived. */
    if (!result && t.is_to_buffer)
        result = driver.wait_for_stream(NULL);
    driver.set_current(before);
    return result;
}

static tsvm_status *copy_with_gpu(transfer t, int ordinal) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    if (!driver.is_loaded)
        return failure(TSVM_ERR_DEVICE, "a buffer is on a GPU, and libcuda.so.1 can't be loaded");
    int device;
    void *context;
    int result = driver.get_device(&device, ordinal);
    if (!result)
        result = driver.retain_context(&context, device);
    if (!result) {
        result = copy_in_context(context, t);
        driver.release_context(device);
    }
    if (result)
        return failure(TSVM_ERR_DEVICE, "can't copy a buffer on cuda:%d: CUDA error %d", ordinal,
                       result);
    return NULL;
}

static tsvm_status *copy(transfer t, memory_location location) {
    if (t.size == 0)
        return NULL;
    /* The server may give no buffer, and no error, where it is out of memory. */
    if (!t.to || !t.from)
        return out_of_memory();
    if (location.type == TRITONSERVER_MEMORY_GPU)
        return copy_with_gpu(t, (int)location.device);
    memcpy(t.to, t.from, t.size);
    return NULL;
}

tsvm_status *copy_from_buffer(void *to, const void *from, size_t size, memory_location location) {
    return copy((transfer){to, from, size, false}, location);
}

tsvm_status *copy_to_buffer(void *to, const void *from, size_t size, memory_location location) {
    return copy((transfer){to, from, size, true}, location);
}
