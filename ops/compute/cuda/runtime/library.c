/* See library.h. */
#include "ops/compute/cuda/runtime/library.h"

#include <dlfcn.h>
#include <string.h>

tsvm_status *tsvm_library_open(const char *title, const char *file, const char *const *names,
                               void *functions) {
    void *library = dlopen(file, RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return tsvm_error(TSVM_ERR_DEVICE, "no %s is installed (%s)", title, dlerror());
    for (char *field = functions; *names; names++, field += sizeof(void *)) {
        void *function = dlsym(library, *names);
        if (!function)
            break;
        memcpy(field, &function, sizeof function);
    }
    dlclose(library);
    return *names ? tsvm_error(TSVM_ERR_DEVICE, "the %s lacks %s", title, *names) : NULL;
}
