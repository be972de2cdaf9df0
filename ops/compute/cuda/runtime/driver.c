/* Loads the driver, and says what its errors mean. */
#include "ops/compute/cuda/runtime/driver.h"

tsvm_status *tsvm_driver_open(tsvm_driver *driver) {
    static const char *const names[] = {TSVM_DRIVER_FUNCTIONS(TSVM_FUNCTION_NAME) NULL};
    TSVM_TRY(tsvm_library_open("CUDA driver", "libcuda.so.1", names, driver));
    TSVM_TRY(TSVM_CU(driver, cuInit, 0));
    int version;
    TSVM_TRY(TSVM_CU(driver, cuDriverGetVersion, &version));
    if (version / 1000 < CUDA_VERSION / 1000)
        return tsvm_error(TSVM_ERR_DEVICE,
                          "expected a driver for CUDA %d or later, got one for %d.%d",
                          CUDA_VERSION / 1000, version / 1000, version % 1000 / 10);
    return NULL;
}

static const char *advice_on(CUresult result) {
    switch (result) {
    case CUDA_ERROR_STUB_LIBRARY:
        return ": libcuda.so.1 is the toolkit's stub, and not a driver";
    case CUDA_ERROR_NOT_INITIALIZED: /* tsvm always initialises, so only a fork undoes that */
        return ": " TSVM_FORK_ADVICE;
    case CUDA_ERROR_NO_DEVICE:
        return ": no GPU is visible";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        return ": the driver is older than the toolkit that built tsvm; update it, or add this GPU "
               "to TSVM_CUDA_CUBINS";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_LAUNCH_FAILED:
        return ": an earlier kernel failed, perhaps on another thread, and this process can't use "
               "the GPU again";
    default:
        return "";
    }
}

tsvm_status *tsvm_driver_check(const tsvm_driver *driver, const char *function, CUresult result) {
    if (result == CUDA_SUCCESS)
        return NULL;
    const char *name;
    if (driver->cuGetErrorName(result, &name) != CUDA_SUCCESS)
        name = "an error";
    return tsvm_error(result == CUDA_ERROR_OUT_OF_MEMORY ? TSVM_ERR_MEMORY : TSVM_ERR_DEVICE,
                      "%s failed with %s (%d)%s", function, name, (int)result, advice_on(result));
}
