/* tsvm_module_save: reads a module's file again, and writes the program before any pass sees it. */
#include "loader/origin.h"
#include "serialize/archive/archive.h"
#include "vm/api/handles.h"
#include "vm/base/options.h"
#include "vm/base/stack.h"
#include "vm/value/eviction.h"

typedef struct {
    const tsvm_module *module;
    const char *path;
    tsvm_archive_options options;
} target;

static tsvm_status *write_archive(tsvm_module *module, tsvm_registry *registry, tsvm_exec *exec,
                                  const void *user) {
    const target *to = user;
    tsvm_status *status =
        tsvm_archive_write(&module->program, to->options, exec, registry, to->path);
    return tsvm_status_prefix(status, "%s: ", to->path);
}

/* Packed weights have given back their parts of the file's bytes. */
static void for_each_constant(const tsvm_module *module, void (*visit)(const tsvm_storage *)) {
    for (size_t i = 0; i < module->sealed.count; i++)
        if (module->sealed.items[i]->kind == TSVM_STORAGE)
            visit((const tsvm_storage *)module->sealed.items[i]);
}

static tsvm_status *read_and_write(void *argument) {
    const target *to = argument;
    /* Its settings are the portable kernels on the CPU, so that what __setstate__ computes does not
     * depend on this machine. */
    tsvm_module *again;
    TSVM_TRY(tsvm_module_new(&again));
    again->origin = tsvm_retain(to->module->origin);
    for_each_constant(to->module, tsvm_storage_pin);
    tsvm_status *status = tsvm_read_origin(again, NULL, write_archive, to);
    tsvm_module_free(again);
    for_each_constant(to->module, tsvm_storage_unpin);
    return status;
}

tsvm_status *tsvm_module_save(const tsvm_module *module, const char *path,
                              const char *const *options) {
    TSVM_TRY(tsvm_check_given(module, "module"));
    TSVM_TRY(tsvm_check_given(path, "path"));
    target to = {module, path};
    const tsvm_option known[] = {
        {"strip", TSVM_OPTION_BOOL, &to.options.strip},
        {"compress", TSVM_OPTION_BOOL, &to.options.compress},
    };
    TSVM_TRY(tsvm_options_parse(options, known, TSVM_COUNT_OF(known)));
    return tsvm_with_stack(TSVM_STACK_FOR_CODE, NULL, read_and_write, &to);
}
