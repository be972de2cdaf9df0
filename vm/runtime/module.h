/* Building a module. The loader fills in the program and the settings, and then finishes it:
 *
 *     tsvm_module_new, tsvm_load_begin,
 *         a front end, which may use tsvm_load_call; the passes; tsvm_module_finish,
 *     tsvm_load_end */
#pragma once

#include "vm/ir/program.h"
#include "vm/value/copy.h"
#include "vm/value/cycles.h"

struct tsvm_method {
    const tsvm_module *module;
    const tsvm_function *function;
    const char *signature, *result_type;
    const char **parameter_types;
};

/* The payload of an opaque value, through which it is counted. */
struct tsvm_module {
    tsvm_ref *ref;
    tsvm_program program;
    tsvm_settings settings;
    /* Whatever the loader wants kept, such as the file that tsvm_module_save reads again. */
    tsvm_value origin;
    tsvm_method *methods; /* one for each of program.methods */
    tsvm_sealed sealed;
    tsvm_suspects cycles; /* those that code has left in the saved state */
    bool sees_storages;   /* some operator does: see TSVM_OP_SEES_STORAGE */
    bool state_may_keep;  /* a tensor that a call was given */
};

/* Released with tsvm_module_free, finished or not. */
tsvm_status *tsvm_module_new(tsvm_module **out);
/* Compiles and verifies every function that can be reached, frees the graphs, and seals the
 * constants. The module is immutable afterwards. */
tsvm_status *tsvm_module_finish(tsvm_module *module);

/* Runs code while a module is loading, under the load's limits. */
typedef struct tsvm_load tsvm_load;

typedef struct {
    double time_limit;             /* seconds, or 0 */
    size_t memory_limit;           /* bytes, or 0 */
    const atomic_uint *interrupts; /* the load stops when this changes; may be NULL */
    int threads; /* the caller's among them. It goes on alone if the system has no more. */
} tsvm_load_limits;

/* The module's settings must be complete. Until the end, this thread allocates under the limit. */
tsvm_status *tsvm_load_begin(tsvm_module *module, const tsvm_load_limits *limits, tsvm_load **out);
/* Takes the load's status, and returns it or a later one. */
tsvm_status *tsvm_load_end(tsvm_load *load, tsvm_status *status);
/* For tsvm_op_run and tsvm_exec_poll. */
tsvm_exec *tsvm_load_exec(tsvm_load *load);
/* Compiles a function and those that it calls, and runs it on borrowed arguments, as for
 * __setstate__. Its globals are program.globals as they stand. */
tsvm_status *tsvm_load_call(tsvm_load *load, tsvm_function *function, const tsvm_value *args,
                            tsvm_value *out);
