/* Shared libraries that are opened on first need, since each linked one slows every start. */
#pragma once

#include "tools/support/status.h"

/* `FUNCTIONS(F)` applies F to the name of each function that is used. This defines the struct
 * `name`, with a member for each, and `name_open()`, which any thread may call, and which must
 * succeed before a member is used. */
#define LAZY_LIBRARY(name, soname, FUNCTIONS)                                                      \
    static struct { FUNCTIONS(LAZY_MEMBER) } name; /* NOLINT(bugprone-macro-parentheses) */        \
    static tsvm_status *name##_open(void) {                                                        \
        static const char *const names[] = {FUNCTIONS(LAZY_NAME)};                                 \
        static bool ready;                                                                         \
        return open_lazy_library(soname, names, COUNT_OF(names), &(name), &ready);                 \
    }

#define LAZY_MEMBER(function) __typeof__(function) *function; /* NOLINT(bugprone-macro-*) */
#define LAZY_NAME(function) #function,

tsvm_status *open_lazy_library(const char *soname, const char *const *names, size_t count,
                               void *functions, bool *ready);
