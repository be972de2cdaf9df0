/* Opens a format's library. It stays open until the process ends. */
#include "tools/runmodel/formats/library.h"

#include <dlfcn.h>
#include <string.h>

tsvm_status *open_library(const char *file, const char *package, const char *const *names,
                          void *functions) {
    void *handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    for (; handle && *names; names++) {
        void *function = dlsym(handle, *names);
        if (!function)
            break;
        functions = mempcpy(functions, &function, sizeof function);
    }
    return *names ? failure(TSVM_ERR_UNSUPPORTED,
                            "this format needs %s, which comes with the package %s (%s)", file,
                            package, dlerror())
                  : NULL;
}
