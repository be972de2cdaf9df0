/* Reads a module's file through the front end that its content calls for. */
#include "loader/origin.h"

#include <fenv.h>
#include <sys/stat.h>

#include "loader/export/export.h"
#include "loader/torchscript.h"
#include "serialize/archive/archive.h"
#include "serialize/identify.h"
#include "vm/device/workers.h"

static void finish_origin(void *payload) {
    tsvm_origin *origin = payload;
    if (origin->file)
        tsvm_ref_release(origin->file->ref);
    tsvm_customs_free(&origin->customs);
}

static const tsvm_opaque_class origin_class = {"origin", finish_origin};

tsvm_status *tsvm_origin_new(const tsvm_origin *origin, tsvm_value *out) {
    TSVM_TRY(tsvm_opaque_new(&origin_class, sizeof *origin, out));
    tsvm_origin *copy = tsvm_opaque_payload(*out, &origin_class);
    *copy = *origin;
    copy->customs = (tsvm_customs){0};
    if (copy->file)
        tsvm_ref_retain(copy->file->ref);
    tsvm_status *status = NULL;
    for (size_t i = 0; i < origin->customs.defs.count && !status; i++)
        status = tsvm_customs_add(&copy->customs, origin->customs.defs.items[i]);
    if (status)
        tsvm_assign(out, tsvm_none());
    return status;
}

static tsvm_status *wrong_file(tsvm_file_kind kind) {
    return tsvm_wrong_file(kind, "a TorchScript, torch.export or .tsvm model", true);
}

static tsvm_status *read_exported(const tsvm_zip *zip, tsvm_load *load, tsvm_registry *registry,
                                  tsvm_program *program) {
    tsvm_prelude prelude = {0};
    tsvm_status *status =
        tsvm_load_exported(zip, tsvm_load_exec(load), registry, &prelude, program);
    if (!status)
        status = tsvm_compile_prelude(&prelude, load, registry, program);
    tsvm_prelude_finish(&prelude);
    return status;
}

static tsvm_status *read_zip(tsvm_zip *zip, tsvm_load *load, tsvm_registry *registry,
                             tsvm_program *program) {
    tsvm_file_kind kind = tsvm_identify_zip(zip);
    if (kind != TSVM_FILE_TORCHSCRIPT && kind != TSVM_FILE_EXPORTED)
        return wrong_file(kind);
    TSVM_TRY(tsvm_check_byte_order(zip));
    if (kind == TSVM_FILE_EXPORTED)
        return read_exported(zip, load, registry, program);
    return tsvm_load_torchscript(zip, load, registry, program);
}

static tsvm_status *read_file(const tsvm_origin *origin, tsvm_load *load, tsvm_registry *registry,
                              tsvm_program *program) {
    tsvm_file_kind kind = tsvm_identify(origin->file->bytes, origin->file->size);
    if (kind == TSVM_FILE_ARCHIVE)
        return tsvm_archive_read(origin->file, origin->verify, tsvm_load_exec(load), registry,
                                 program);
    if (kind != TSVM_FILE_ZIP)
        return wrong_file(kind);
    tsvm_zip *zip;
    TSVM_TRY(tsvm_zip_open(origin->file, origin->verify, &zip));
    tsvm_status *status = read_zip(zip, load, registry, program);
    tsvm_zip_release(zip);
    return status;
}

/* No other thread knows the file yet, so what is decoded from it may take its source's place. */
static tsvm_status *read_first_time(tsvm_origin *origin, tsvm_load *load, tsvm_registry *registry,
                                    tsvm_program *program) {
    if (!origin->file) {
        tsvm_file *file;
        tsvm_file_options options = {origin->maps, origin->memory_limit, tsvm_load_exec(load),
                                     origin->verify};
        TSVM_TRY(tsvm_file_open_with(origin->path, options, &file));
        origin->file = file;
        origin->path = NULL;
    }
    origin->file->policy = TSVM_SOURCE_REPLACED;
    tsvm_status *status = read_file(origin, load, registry, program);
    origin->file->policy = TSVM_SOURCE_STAYS;
    tsvm_file_forget_sums(origin->file);
    origin->was_read = true;
    return status;
}

/* PyTorch 1.0 and 1.1 keep `training` in a buffer. */
static tsvm_status *clear_flag_tensor(tsvm_value *slot) {
    tsvm_tensor *zero;
    TSVM_TRY(tsvm_tensor_new(TSVM_INT64, 0, slot->tensor->size, NULL, &zero));
    *(int64_t *)tsvm_data(zero) = 0;
    tsvm_assign(slot, tsvm_of_tensor(zero));
    return NULL;
}

/* As Module.eval() does: to the root, and to the modules among each module's attributes. */
static tsvm_status *set_eval_mode(tsvm_object *root) {
    TSVM_ARRAY(tsvm_object *) pending = {0};
    tsvm_map seen = {0};
    tsvm_status *status = TSVM_PUSH(&pending, root);
    while (!status && pending.count > 0) {
        tsvm_object *module = pending.items[--pending.count];
        if (tsvm_map_get(&seen, module, TSVM_BY_ADDRESS))
            continue;
        status = tsvm_map_put(&seen, module, TSVM_BY_ADDRESS, module);
        for (size_t i = 0; i < module->count && !status; i++) {
            tsvm_value *slot = &module->attributes[i];
            tsvm_value name = module->class_of->attributes.items[i].name;
            if (slot->kind == TSVM_BOOL && tsvm_string_is(name.string, "training"))
                *slot = tsvm_of_bool(false);
            else if (slot->kind == TSVM_TENSOR && tsvm_string_is(name.string, "training"))
                status = clear_flag_tensor(slot);
            else if (tsvm_is_module(*slot))
                status = TSVM_PUSH(&pending, slot->object);
        }
    }
    tsvm_free(pending.items);
    tsvm_map_free(&seen);
    return status;
}

/* Reading and packing soon reach the speed of memory, and a small file is not worth a thread. */
static int count_threads(const tsvm_origin *origin) {
    enum { MOST_THREADS = 4, BYTES_FOR_THREAD = 2 << 20 };
    if (origin->threads > 0)
        return (int)origin->threads;
    struct stat facts;
    int64_t size = origin->file                      ? (int64_t)origin->file->size
                   : stat(origin->path, &facts) == 0 ? facts.st_size
                                                     : 0;
    int64_t wanted = tsvm_min(size / BYTES_FOR_THREAD, MOST_THREADS);
    return wanted > 1 ? (int)tsvm_min(wanted, tsvm_count_processors()) : 1;
}

static tsvm_status *read_origin(tsvm_module *module, const atomic_uint *interrupts,
                                tsvm_after_reading *after, const void *user) {
    tsvm_origin *origin = tsvm_opaque_payload(module->origin, &origin_class);
    tsvm_program *program = &module->program;
    tsvm_load_limits limits = {origin->time_limit, origin->memory_limit, interrupts,
                               count_threads(origin)};
    tsvm_load *load;
    TSVM_TRY(tsvm_load_begin(module, &limits, &load));
    tsvm_registry *registry = NULL;
    tsvm_status *status = tsvm_registry_new(program, origin->customs.defs.items,
                                            origin->customs.defs.count, &registry);
    if (!status)
        status = origin->was_read ? read_file(origin, load, registry, program)
                                  : read_first_time(origin, load, registry, program);
    if (!status && origin->eval)
        status = set_eval_mode(program->root.object);
    if (!status)
        status = after(module, registry, tsvm_load_exec(load), user);
    if (registry)
        tsvm_registry_free(registry);
    return tsvm_load_end(load, status);
}

/* Threads of any floating-point mode share a module, so its constants don't depend on the opener's.
 */
tsvm_status *tsvm_read_origin(tsvm_module *module, const atomic_uint *interrupts,
                              tsvm_after_reading *after, const void *user) {
    fenv_t hosts;
    fegetenv(&hosts);
    fesetenv(FE_DFL_ENV);
    tsvm_status *status = read_origin(module, interrupts, after, user);
    fesetenv(&hosts);
    return status;
}
