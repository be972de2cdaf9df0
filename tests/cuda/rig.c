/* See rig.h. */
#include "tests/cuda/rig.h"

#include <stdio.h>

#include "tests/support/scratch.h"

rig rig_open(tsvm_loader *loader, const char *methods, const char *const *options,
             const char *const *context_options) {
    rig open;
    tsvm_text archive = methods ? script_archive((script_model){.methods = methods})
                                : file_bytes(TSVM_SOURCE_DIR "/tests/fixtures/gpu_lines.pt");
    OK(loader
           ? tsvm_loader_open_memory(loader, archive.bytes, archive.length, options, &open.module)
           : tsvm_module_open_memory(archive.bytes, archive.length, options, &open.module));
    tsvm_text_free(&archive);
    OK(tsvm_context_new(open.module, context_options, &open.context));
    return open;
}

rig rig_open_file(const char *path, const char *const *options) {
    rig open;
    OK(tsvm_module_open(path, options, &open.module));
    OK(tsvm_context_new(open.module, NULL, &open.context));
    return open;
}

void expect_clean_driver(void) {
    cudasim_counters counters = cudasim_count();
    cr_assert_eq(counters.hazards, 0, "%s", cudasim_first_hazard());
    cr_assert_eq(counters.live_objects, 0, "%d objects are left", (int)counters.live_objects);
    cr_assert_eq(counters.device_synchronisations, 0);
}

void rig_close(rig *open) {
    tsvm_context_free(open->context);
    tsvm_module_free(open->module);
    expect_clean_driver();
}

tsvm_status *rig_try(const rig *open, const char *method, tsvm_value *const *args,
                     tsvm_value **out) {
    const tsvm_method *found;
    size_t count = 0;
    while (args && args[count])
        count++;
    TSVM_TRY(tsvm_module_method(open->module, method, &found));
    return tsvm_call(open->context, NULL, found, args, count, out);
}

const char *rig_show(const rig *open, const tsvm_value *value) {
    tsvm_value *on_host;
    tsvm_status *no_gpu = tsvm_context_move(open->context, value, "cpu", &on_host);
    const char *shown = script_show(no_gpu ? value : on_host);
    tsvm_status_free(no_gpu);
    tsvm_value_free(on_host);
    return shown;
}

const char *rig_call(const rig *open, const char *method, tsvm_value *const *args) {
    static _Thread_local char error[2048];
    tsvm_value *result = NULL;
    tsvm_status *status = rig_try(open, method, args, &result);
    if (status)
        snprintf(error, sizeof error, "error: %s", tsvm_status_message(status));
    const char *shown = status ? error : rig_show(open, result);
    tsvm_status_free(status);
    tsvm_value_free(result);
    return shown;
}

tsvm_value *rig_tensor(const rig *open, const char *device, tsvm_dtype dtype, const void *data,
                       size_t count) {
    tsvm_value *on_host, *moved;
    OK(tsvm_value_new_tensor(dtype, (int64_t[]){(int64_t)count}, 1, data, &on_host));
    if (!strcmp(device, "cpu"))
        return on_host;
    OK(tsvm_context_move(open->context, on_host, device, &moved));
    tsvm_value_free(on_host);
    return moved;
}
