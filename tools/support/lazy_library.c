/* Shared libraries that are opened on first need. They stay open. */
#include "tools/support/lazy_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static bool find_functions(const char *soname, const char *const *names, size_t count,
                           char *functions) {
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL), *address = library;
    for (size_t i = 0; address && i < count; i++) {
        address = dlsym(library, names[i]);
        memcpy(functions + i * sizeof address, &address, sizeof address);
    }
    return address;
}

tsvm_status *open_lazy_library(const char *soname, const char *const *names, size_t count,
                               void *functions, bool *ready) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool found = *ready = *ready || find_functions(soname, names, count, functions);
    pthread_mutex_unlock(&lock);
    return found ? NULL
                 : failure(TSVM_ERR_UNSUPPORTED, "this needs %s to be installed: %s", soname,
                           dlerror());
}
