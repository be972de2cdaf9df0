/* See bench.h. */
#include "tests/cudasim/tests/bench.h"

#include <zlib.h>

extern const unsigned char cudasim_test_kernels[], cudasim_test_kernels_end[];

bench bench_open(int ordinal) {
    static _Alignas(8) unsigned char image[8 << 20];
    z_stream gzip = {.next_in = (unsigned char *)cudasim_test_kernels,
                     .avail_in = cudasim_test_kernels_end - cudasim_test_kernels,
                     .next_out = image,
                     .avail_out = sizeof image};
    cr_assert_eq(inflateInit2(&gzip, 16 + MAX_WBITS), Z_OK);
    cr_assert_eq(inflate(&gzip, Z_FINISH), Z_STREAM_END);
    inflateEnd(&gzip);

    /* Tests leave the driver as it is, so this keeps what they made within reach. */
    static bench opened[2];
    bench *on = &opened[ordinal];
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&on->context, ordinal));
    OK(cuCtxSetCurrent(on->context));
    OK(cuModuleLoadData(&on->module, image));
    OK(cuStreamCreate(&on->stream, CU_STREAM_NON_BLOCKING));
    return *on;
}

void *bench_upload(const bench *on, const void *data, size_t bytes) {
    CUdeviceptr memory;
    OK(cuMemAlloc(&memory, bytes));
    if (data)
        OK(cuMemcpyHtoDAsync(memory, data, bytes, on->stream));
    OK(cuStreamSynchronize(on->stream));
    return (void *)memory;
}

void bench_download(const bench *on, void *target, const void *source, size_t bytes) {
    OK(cuMemcpyDtoHAsync(target, (CUdeviceptr)source, bytes, on->stream));
    OK(cuStreamSynchronize(on->stream));
}

CUresult bench_launch(const bench *on, const char *kernel, unsigned blocks, unsigned threads,
                      test_job job) {
    CUfunction function;
    return cuModuleGetFunction(&function, on->module, kernel)
               ?: cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 128, on->stream,
                                 (void *[]){&job}, NULL);
}
