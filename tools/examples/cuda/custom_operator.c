/* A custom operator with its own CUDA kernel, which works on whichever GPU its argument is on.
 *
 *     example_cuda_operator MODEL.pt cuda:1
 *
 * The model's forward takes one tensor, and calls torch.ops.example.scale(x, factor). */
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "scale_ptx.h"
#include "tsvm.h"

enum { MAX_GPUS = 16, THREADS = 256 };

/* A kernel belongs to one GPU, so it is loaded on each as that is first used. */
typedef struct {
    pthread_mutex_t lock;
    CUcontext contexts[MAX_GPUS];
    CUmodule modules[MAX_GPUS];
} kernels;

/* tsvm has bound the device of the operator's arguments, so this never chooses one. */
static CUresult find_kernel(kernels *loaded, CUfunction *out) {
    CUdevice gpu;
    CUresult result = cuCtxGetDevice(&gpu);
    if (result != CUDA_SUCCESS)
        return result;
    pthread_mutex_lock(&loaded->lock);
    if (!loaded->modules[gpu] && (result = cuCtxGetCurrent(&loaded->contexts[gpu])) == CUDA_SUCCESS)
        result = cuModuleLoadData(&loaded->modules[gpu], scale_ptx);
    if (result == CUDA_SUCCESS)
        result = cuModuleGetFunction(out, loaded->modules[gpu], "scale");
    pthread_mutex_unlock(&loaded->lock);
    return result;
}

/* While the tsvm module is still open, since that keeps each GPU's context alive. */
static void unload_kernels(kernels *loaded) {
    for (int gpu = 0; gpu < MAX_GPUS; gpu++)
        if (loaded->modules[gpu] && cuCtxSetCurrent(loaded->contexts[gpu]) == CUDA_SUCCESS)
            cuModuleUnload(loaded->modules[gpu]);
    cuCtxSetCurrent(NULL);
}

static bool is_contiguous(const tsvm_value *x) {
    int64_t step = 1;
    for (size_t d = tsvm_value_rank(x); d-- > 0; step *= tsvm_value_sizes(x)[d])
        if (tsvm_value_sizes(x)[d] > 1 && tsvm_value_strides(x)[d] != step)
            return false;
    return true;
}

static tsvm_status *scale(void *user, tsvm_custom_call *call, const tsvm_value *const *args,
                          size_t arg_count, tsvm_value **out) {
    (void)arg_count;
    const tsvm_value *x = args[0];
    if (tsvm_value_dtype(x) != TSVM_FLOAT32 || !is_contiguous(x))
        return tsvm_status_new(TSVM_ERR_TYPE, "expected a contiguous float32 tensor");
    double wide_factor;
    void *stream;
    tsvm_status *status;
    if ((status = tsvm_value_get_float(args[1], &wide_factor)) ||
        (status = tsvm_custom_call_stream(call, &stream)) ||
        (status = tsvm_custom_call_new_tensor(call, TSVM_FLOAT32, tsvm_value_sizes(x),
                                              tsvm_value_rank(x), out)))
        return status;

    void *target = tsvm_value_data(*out), *source = tsvm_value_data(x);
    float factor = (float)wide_factor;
    long long count = (long long)tsvm_value_count(x);
    void *parameters[] = {&target, &source, &factor, &count};
    CUfunction kernel;
    CUresult result = find_kernel(user, &kernel);
    /* Nothing waits for the kernel: what follows it is on the same stream. */
    if (result == CUDA_SUCCESS && count > 0)
        result = cuLaunchKernel(kernel, (count + THREADS - 1) / THREADS, 1, 1, THREADS, 1, 1, 0,
                                stream, parameters, NULL);
    return result == CUDA_SUCCESS ? NULL : tsvm_status_new(TSVM_ERR_DEVICE, "the launch failed");
}

static void check(tsvm_status *status) {
    if (!status)
        return;
    fprintf(stderr, "%s\n", tsvm_status_message(status));
    tsvm_status_free(status);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s MODEL.pt cuda:N\n", argv[0]);
        return 2;
    }
    kernels loaded = {PTHREAD_MUTEX_INITIALIZER};
    char device[64];
    snprintf(device, sizeof device, "device=%s", argv[2]);

    tsvm_loader *loader;
    tsvm_module *module;
    tsvm_context *context;
    const tsvm_method *forward;
    check(tsvm_loader_new(&loader));
    check(tsvm_loader_add_operator(loader, "example::scale(Tensor x, float factor) -> Tensor",
                                   scale, &loaded));
    check(tsvm_loader_open(loader, argv[1], (const char *[]){device, NULL}, &module));
    check(tsvm_module_method(module, NULL, &forward));
    check(tsvm_context_new(module, NULL, &context));

    float numbers[] = {1, 2, 3};
    tsvm_value *input, *result;
    check(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){3}, 1, numbers, &input));
    check(tsvm_call(context, NULL, forward, &input, 1, &result));
    check(tsvm_value_read(result, TSVM_FLOAT32, numbers, 3));
    printf("%g %g %g on %s\n", numbers[0], numbers[1], numbers[2], tsvm_value_device(result));

    tsvm_value_free(result);
    tsvm_value_free(input);
    tsvm_context_free(context);
    unload_kernels(&loaded);
    tsvm_module_free(module);
    tsvm_loader_free(loader);
    return 0;
}
