/* Where a module came from. A finished module keeps no IR, so saving it reads its origin again. */
#pragma once

#include "loader/loader.h"
#include "serialize/file.h"
#include "vm/runtime/module.h"

typedef struct {
    const tsvm_file *file;
    tsvm_customs customs;
    bool verify, eval;
    double time_limit;
    size_t memory_limit;
} tsvm_origin;

/* Makes the value for module->origin. It retains the file, and copies the custom operators. */
tsvm_status *tsvm_origin_new(const tsvm_origin *origin, tsvm_value *out);
const tsvm_origin *tsvm_origin_of(const tsvm_module *module);

/* What is done with a program once it is read, still under the load's limits. */
typedef tsvm_status *tsvm_after_reading(tsvm_module *module, tsvm_registry *registry,
                                        tsvm_exec *exec, const void *user);

/* Fills in the program of a module that has its origin and its settings, and then calls `after`.
 * `interrupts` may be NULL. */
tsvm_status *tsvm_read_origin(tsvm_module *module, const atomic_uint *interrupts,
                              tsvm_after_reading *after, const void *user);
