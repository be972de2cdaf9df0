/* The CUDA driver, found with dlopen so that one build also runs where there is none. */
#pragma once

#include <cuda.h>

#include "ops/compute/cuda/runtime/library.h"

/* cuda.h renames many of these to their current versions, as cuMemAlloc to cuMemAlloc_v2. The plain
 * names are exported too, with older signatures, so a name must always pass through its macro. */
#define TSVM_DRIVER_FUNCTIONS(X)                                                                   \
    X(cuInit)                                                                                      \
    X(cuDriverGetVersion)                                                                          \
    X(cuGetErrorName)                                                                              \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetId)                                                                                  \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuCtxSetCurrent)                                                                             \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuModuleGetFunction)                                                                         \
    X(cuLaunchKernel)                                                                              \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamWaitEvent)                                                                           \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventRecord)                                                                               \
    X(cuEventQuery)                                                                                \
    X(cuEventSynchronize)                                                                          \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuPointerGetAttribute)                                                                       \
    X(cuMemcpyHtoDAsync)                                                                           \
    X(cuMemcpyDtoHAsync)                                                                           \
    X(cuMemcpyDtoDAsync)                                                                           \
    X(cuMemcpyPeerAsync)                                                                           \
    X(cuMemsetD8Async)                                                                             \
    X(cuStreamIsCapturing)                                                                         \
    X(cuGraphCreate)                                                                               \
    X(cuGraphAddKernelNode)                                                                        \
    X(cuStreamBeginCapture)                                                                        \
    X(cuStreamGetCaptureInfo)                                                                      \
    X(cuStreamEndCapture)                                                                          \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphInstantiateWithFlags)                                                                 \
    X(cuGraphExecKernelNodeSetParams)                                                              \
    X(cuGraphExecDestroy)                                                                          \
    X(cuGraphLaunch)

typedef struct {
    TSVM_DRIVER_FUNCTIONS(TSVM_FUNCTION_FIELD)
} tsvm_driver;

/* Loads and initialises the driver, which then stays for the life of the process. */
tsvm_status *tsvm_driver_open(tsvm_driver *driver);

#define TSVM_FORK_ADVICE                                                                           \
    "CUDA can't be used in a process that was forked after CUDA had started; fork first and open " \
    "the module in each child, or start the children with exec"

/* NULL for CUDA_SUCCESS. */
tsvm_status *tsvm_driver_check(const tsvm_driver *driver, const char *function, CUresult result);

/* Calls a function of the driver, and gives a status. */
#define TSVM_CU(driver, function, ...)                                                             \
    tsvm_driver_check(driver, #function, (driver)->function(__VA_ARGS__))
