/* The public functions that open a module: options, reading, the passes, and finishing. */
#include "loader/origin.h"
#include "loader/passes/optimise.h"
#include "loader/passes/place/place.h"
#include "loader/passes/recording.h"
#include "ops/autograd/autograd.h"
#include "ops/autograd/rules.h"
#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/counters.h"
#include "ops/dispatch/load.h"
#include "vm/api/handles.h"
#include "vm/base/stack.h"

typedef struct {
    const tsvm_loader *loader;
    const char *path; /* or else the file */
    tsvm_file *file;
    const char *const *options;
    tsvm_module **out;
    bool optimise, gradients;
} request;

static tsvm_status *configure(tsvm_module *module, request *asked) {
    const tsvm_loader *loader = asked->loader;
    asked->optimise = true;
    tsvm_settings *settings = &module->settings;
    settings->winograd = true;
    settings->counter_names = tsvm_counter_names;
    settings->log = loader->log;
    settings->log_user = loader->log_user;
    tsvm_origin origin = {asked->file, asked->path, .customs = loader->customs, .verify = true};
    tsvm_device_options devices = TSVM_DEVICE_DEFAULTS;
    const char *isa = NULL;
    const tsvm_option known[] = {
        {"optimise", TSVM_OPTION_BOOL, &asked->optimise},
        {"gradients", TSVM_OPTION_BOOL, &asked->gradients},
        {"winograd", TSVM_OPTION_BOOL, &settings->winograd},
        {"verify", TSVM_OPTION_BOOL, &origin.verify},
        {"mmap", TSVM_OPTION_BOOL, &origin.maps},
        {"isa", TSVM_OPTION_TEXT, &isa},
        {"eval", TSVM_OPTION_BOOL, &origin.eval},
        {"settable", TSVM_OPTION_MANY, NULL},
        {"timeout", TSVM_OPTION_SECONDS, &origin.time_limit},
        {"max_memory", TSVM_OPTION_BYTES, &origin.memory_limit},
        {"threads", TSVM_OPTION_COUNT, &origin.threads},
        TSVM_DEVICE_OPTIONS(devices),
    };
    TSVM_TRY(tsvm_options_parse(asked->options, known, TSVM_COUNT_OF(known)));
    if (origin.threads > TSVM_MAX_THREADS)
        return tsvm_error(TSVM_ERR_ARGUMENT, "the option threads takes 0 to %d, got %" PRId64,
                          TSVM_MAX_THREADS, origin.threads);
    TSVM_TRY(tsvm_isa_choose(isa, &settings->isa));
    settings->processor = tsvm_processor_under(settings->isa);
    TSVM_TRY(tsvm_devices_configure(&devices, asked->options, settings));
    return tsvm_origin_new(&origin, &module->origin);
}

static tsvm_status *list_settable(tsvm_program *program, const char *const *options) {
    for (; options && *options; options++) {
        const char *path = tsvm_option_value(*options, "settable");
        if (!path)
            continue;
        tsvm_value *slot;
        const tsvm_type *type;
        TSVM_TRY(tsvm_find_attribute(program->root, path, &slot, &type));
        TSVM_TRY(tsvm_arena_string(&program->arena, path, strlen(path), &path));
        TSVM_TRY(TSVM_PUSH(&program->settable, path));
    }
    return NULL;
}

static tsvm_status *prepare_gradients(tsvm_module *module, tsvm_registry *registry, bool for_host) {
    tsvm_program *program = &module->program;
    module->settings.autograd = &tsvm_reverse_mode;
    TSVM_TRY(for_host ? tsvm_registry_find(registry, "aten::grad", &program->host_grad) : NULL);
    TSVM_TRY(tsvm_find_recording_code(program));
    bool differentiates = false;
    for (size_t i = 0; i < program->methods.count; i++)
        differentiates |= program->methods.items[i]->differentiates;
    const tsvm_operator *op;
    for (const char *const *name = tsvm_operators_of_rules; differentiates && *name; name++)
        TSVM_TRY(tsvm_registry_find(registry, *name, &op));
    return NULL;
}

static tsvm_status *prepare(tsvm_module *module, tsvm_registry *registry, tsvm_exec *exec,
                            const void *user) {
    const request *asked = user;
    tsvm_program *program = &module->program;
    TSVM_TRY(list_settable(program, asked->options));
    TSVM_TRY(prepare_gradients(module, registry, asked->gradients));
    TSVM_TRY(tsvm_mark_boundaries(program, registry, exec));
    /* A GPU's weights are plain tensors. */
    if (exec->settings->backend)
        TSVM_TRY(tsvm_program_widen_weights(program));
    if (asked->optimise)
        TSVM_TRY(tsvm_optimise(program, registry, exec));
    TSVM_TRY(tsvm_program_widen_weights(program));
    TSVM_TRY(tsvm_place_tensors(program, registry, exec));
    return tsvm_module_finish(module);
}

static tsvm_status *open_module(void *argument) {
    request *asked = argument;
    tsvm_module *module = NULL;
    tsvm_status *status = tsvm_module_new(&module);
    if (!status)
        status = configure(module, asked);
    if (!status)
        status = tsvm_read_origin(module, &asked->loader->interrupts, prepare, asked);
    if (status)
        tsvm_module_free(module);
    else
        *asked->out = module;
    return status;
}

tsvm_status *tsvm_loader_open(tsvm_loader *loader, const char *path, const char *const *options,
                              tsvm_module **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(loader, "loader"));
    TSVM_TRY(tsvm_check_given(path, "path"));
    request asked = {loader, path, NULL, options, out};
    tsvm_status *status = tsvm_with_stack(TSVM_STACK_FOR_CODE, NULL, open_module, &asked);
    bool about_options = tsvm_status_code(status) == TSVM_ERR_ARGUMENT;
    return about_options ? status : tsvm_status_prefix(status, "%s: ", path);
}

tsvm_status *tsvm_loader_open_memory(tsvm_loader *loader, const void *bytes, size_t size,
                                     const char *const *options, tsvm_module **out) {
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(loader, "loader"));
    TSVM_TRY(size > 0 ? tsvm_check_given(bytes, "bytes") : NULL);
    tsvm_file *file;
    TSVM_TRY(tsvm_file_copy(bytes, size, &file));
    request asked = {loader, NULL, file, options, out};
    tsvm_status *status = tsvm_with_stack(TSVM_STACK_FOR_CODE, NULL, open_module, &asked);
    tsvm_ref_release(file->ref);
    return status;
}

tsvm_status *tsvm_module_open(const char *path, const char *const *options, tsvm_module **out) {
    return tsvm_loader_open(&(tsvm_loader){0}, path, options, out);
}

tsvm_status *tsvm_module_open_memory(const void *bytes, size_t size, const char *const *options,
                                     tsvm_module **out) {
    return tsvm_loader_open_memory(&(tsvm_loader){0}, bytes, size, options, out);
}
