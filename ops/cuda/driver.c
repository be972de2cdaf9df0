/* Loads the driver, and says what its errors mean. */
#include "ops/cuda/driver.h"

#include <dlfcn.h>
#include <string.h>

#define TEXT_OF(name) #name

static tsvm_status *find_functions(void *library, tsvm_driver *driver) {
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
#define ROW(name) {TEXT_OF(name), offsetof(tsvm_driver, name)},
        TSVM_DRIVER_FUNCTIONS(ROW)
#undef ROW
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(functions); i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function)
            return tsvm_error(TSVM_ERR_DEVICE, "the CUDA driver lacks %s", functions[i].name);
        memcpy((char *)driver + functions[i].offset, &function, sizeof function);
    }
    return NULL;
}

tsvm_status *tsvm_driver_open(tsvm_driver *driver) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return tsvm_error(TSVM_ERR_DEVICE, "no CUDA driver is installed (%s)", dlerror());
    tsvm_status *status = find_functions(library, driver);
    dlclose(library);
    TSVM_TRY(status);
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
