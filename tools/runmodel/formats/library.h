/* A format's library is opened when a file first needs it, so that no other run pays for it. */
#pragma once

#include "tools/runmodel/errors.h"

/* Fills `functions`, an array of pointers, from `names`, which ends with NULL. */
tsvm_status *open_library(const char *file, const char *package, const char *const *names,
                          void *functions);

#define LIBRARY_FIELD(name) __typeof__(name) *(name);
#define LIBRARY_NAME(name) #name,

/* Defines the struct `library`, with a pointer for each X(name) of FUNCTIONS(X), and
 * load_library(). The build defines LIBRARY_FILE and LIBRARY_PACKAGE for each source file that uses
 * this. */
#define DEFINE_LIBRARY(FUNCTIONS)                                                                  \
    typedef struct {                                                                               \
        FUNCTIONS(LIBRARY_FIELD)                                                                   \
    } library;                                                                                     \
    static tsvm_status *load_library(library *out) {                                               \
        static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};                         \
        return open_library(LIBRARY_FILE, LIBRARY_PACKAGE, names, out);                            \
    }
