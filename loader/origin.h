/* Where a module came from. A finished module keeps no IR, so saving it reads its origin again. */
#pragma once

#include "loader/loader.h"
#include "serialize/file.h"
#include "vm/runtime/module.h"

typedef struct {
    tsvm_file *file;
    const char *path; /* while there is no file: the first reading opens it */
    tsvm_customs customs;
    bool maps, verify, eval;
    double time_limit;
    size_t memory_limit;
    int64_t threads; /* or 0 to choose by the file's size */
    bool was_read;
} tsvm_origin;

/* Makes the value for module->origin. It retains any file, and copies the custom operators. */
tsvm_status *tsvm_origin_new(const tsvm_origin *origin, tsvm_value *out);

/* What is done with a program once it is read, still under the load's limits. */
typedef tsvm_status *tsvm_after_reading(tsvm_module *module, tsvm_registry *registry,
                                        tsvm_exec *exec, const void *user);

/* Fills in the program of a module that has its origin and its settings, and then calls `after`.
 * `interrupts` may be NULL. */
tsvm_status *tsvm_read_origin(tsvm_module *module, const atomic_uint *interrupts,
                              tsvm_after_reading *after, const void *user);
