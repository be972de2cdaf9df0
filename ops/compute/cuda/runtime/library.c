/* See library.h. */
#include "ops/compute/cuda/runtime/library.h"

#include <dlfcn.h>
#include <string.h>

#include "vm/base/text.h"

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

tsvm_status *tsvm_library_open_beside(const void *function, const char *title, const char *file) {
    Dl_info holder;
    const char *slash = dladdr(function, &holder) ? strrchr(holder.dli_fname, '/') : NULL;
    tsvm_text path = {0};
    if (slash)
        tsvm_text_add(&path, holder.dli_fname, slash + 1 - holder.dli_fname);
    tsvm_text_add(&path, file, strlen(file));
    tsvm_status *status = tsvm_text_check(&path);
    if (!status)
        status = tsvm_library_open(title, tsvm_text_string(&path), (const char *[]){NULL}, NULL);
    tsvm_text_free(&path);
    return status;
}
