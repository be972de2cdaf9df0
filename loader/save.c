/* tsvm_module_save: reads a module's file again, and writes the program before any pass sees it. */
#include "loader/origin.h"
#include "loader/passes/optimise.h"
#include "serialize/archive/archive.h"
#include "vm/api/handles.h"
#include "vm/base/options.h"
#include "vm/base/stack.h"
#include "vm/value/eviction.h"

typedef struct {
    const tsvm_module *module;
    const char *path;
    tsvm_archive_options options;
    tsvm_dtype narrow_dtype; /* for the weights, or TSVM_NO_DTYPE */
    tsvm_weight_list *weights;
} target;

static tsvm_status *find_weights(tsvm_module *module, tsvm_registry *registry, tsvm_exec *exec,
                                 const void *user) {
    return tsvm_find_weights(&module->program, registry, exec, ((const target *)user)->weights);
}

static tsvm_status *write_archive(tsvm_module *module, tsvm_registry *registry, tsvm_exec *exec,
                                  const void *user) {
    const target *to = user;
    if (to->narrow_dtype != TSVM_NO_DTYPE)
        TSVM_TRY(tsvm_narrow_weights(&module->program, exec, to->weights, to->narrow_dtype));
    tsvm_status *status =
        tsvm_archive_write(&module->program, to->options, exec, registry, to->path);
    return tsvm_status_prefix(status, "%s: ", to->path);
}

/* Packed weights have given back their parts of the file's bytes. */
static void for_each_constant(const tsvm_module *module, void (*visit)(const tsvm_storage *)) {
    for (size_t i = 0; i < module->sealed.count; i++)
        if (module->sealed.items[i]->kind == TSVM_STORAGE &&
            !tsvm_narrow_source_of((const tsvm_storage *)module->sealed.items[i]))
            visit((const tsvm_storage *)module->sealed.items[i]);
}

static tsvm_status *read_again(const target *to, tsvm_after_reading *after) {
    /* Its settings are the portable kernels on the CPU, so that what __setstate__ computes does not
     * depend on this machine. */
    tsvm_module *again;
    TSVM_TRY(tsvm_module_new(&again));
    again->origin = tsvm_retain(to->module->origin);
    tsvm_status *status = tsvm_read_origin(again, NULL, after, to);
    tsvm_module_free(again);
    return status;
}

static tsvm_status *read_and_write(void *argument) {
    const target *to = argument;
    for_each_constant(to->module, tsvm_storage_pin);
    /* Finding the weights rewrites a program, so that takes a reading of its own. */
    tsvm_status *status = to->narrow_dtype == TSVM_NO_DTYPE ? NULL : read_again(to, find_weights);
    if (!status)
        status = read_again(to, write_archive);
    for_each_constant(to->module, tsvm_storage_unpin);
    tsvm_free(to->weights->items);
    return status;
}

static tsvm_status *read_narrow_dtype(const char *name, tsvm_dtype *out) {
    static const tsvm_dtype dtypes[] = {TSVM_FLOAT16, TSVM_BFLOAT16, TSVM_INT8};
    *out = TSVM_NO_DTYPE;
    for (size_t i = 0; name && i < TSVM_COUNT_OF(dtypes); i++)
        if (strcmp(name, tsvm_dtype_name(dtypes[i])) == 0)
            *out = dtypes[i];
    if (!name || *out != TSVM_NO_DTYPE)
        return NULL;
    return tsvm_error(TSVM_ERR_ARGUMENT,
                      "option 'weights': expected float16, bfloat16 or int8, but got '%.100s'",
                      name);
}

tsvm_status *tsvm_module_save(const tsvm_module *module, const char *path,
                              const char *const *options) {
    TSVM_TRY(tsvm_check_given(module, "module"));
    TSVM_TRY(tsvm_check_given(path, "path"));
    target to = {module, path, .weights = &(tsvm_weight_list){0}};
    const char *weights = NULL;
    const tsvm_option known[] = {
        {"strip", TSVM_OPTION_BOOL, &to.options.strip},
        {"compress", TSVM_OPTION_BOOL, &to.options.compress},
        {"weights", TSVM_OPTION_TEXT, &weights},
    };
    TSVM_TRY(tsvm_options_parse(options, known, TSVM_COUNT_OF(known)));
    TSVM_TRY(read_narrow_dtype(weights, &to.narrow_dtype));
    return tsvm_with_stack(TSVM_STACK_FOR_CODE, NULL, read_and_write, &to);
}
