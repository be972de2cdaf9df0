/* See rig.h. */
#include "tests/cuda/rig.h"

#include <stdio.h>

#include "tests/support/recorded.h"
#include "tests/support/scratch.h"
#include "vm/base/map.h"

/* A real driver takes a good part of a second to make a primary context again, and tests open
 * hundreds of modules in turn, so the last GPU's is kept. */
const char *last_gpu(void) {
    static char option[32];
    if (*option)
        return option;
    snprintf(option, sizeof option, "device=cuda:%d", count_gpus() - 1);
    if (!on_simulator())
        cuDevicePrimaryCtxRetain(&(CUcontext){0}, count_gpus() - 1);
    return option;
}

cudasim_counters rig_count(void) {
    return on_simulator() ? cudasim_count() : (cudasim_counters){0};
}

/* Frees the archive. */
static rig open_archive(tsvm_loader *loader, tsvm_text archive, const char *const *options,
                        const char *const *context_options) {
    rig open;
    OK(loader
           ? tsvm_loader_open_memory(loader, archive.bytes, archive.length, options, &open.module)
           : tsvm_module_open_memory(archive.bytes, archive.length, options, &open.module));
    tsvm_text_free(&archive);
    OK(tsvm_context_new(open.module, context_options, &open.context));
    return open;
}

rig rig_open(tsvm_loader *loader, const char *methods, const char *const *options,
             const char *const *context_options) {
    tsvm_text archive = methods ? script_archive((script_model){.methods = methods})
                                : file_bytes(TSVM_SOURCE_DIR "/tests/fixtures/gpu_lines.pt");
    return open_archive(loader, archive, options, context_options);
}

rig rig_open_script(tsvm_loader *loader, script_model model) {
    return open_archive(loader, script_archive(model), model.options, OPTIONS("seed=1"));
}

rig rig_open_file(const char *path, const char *const *options) {
    rig open;
    OK(tsvm_module_open(path, options, &open.module));
    OK(tsvm_context_new(open.module, NULL, &open.context));
    return open;
}

void expect_clean_driver(void) {
    cudasim_counters counters = rig_count();
    cr_assert_eq(counters.hazards, 0, "%s", first_hazard());
    /* Each of the vendors' handles stays, and retains its context. */
    int64_t left = counters.live_objects - counters.library_handles;
    cr_assert_eq(left, 0, "%d objects are left", (int)left);
    cr_assert_eq(counters.device_synchronisations, 0);
}

int64_t rig_statistic(const rig *open, const char *name) {
    int64_t figure;
    OK(tsvm_context_statistic(open->context, name, &figure));
    return figure;
}

void rig_free(rig *open) {
    tsvm_context_free(open->context);
    tsvm_module_free(open->module);
}

void rig_close(rig *open) {
    rig_free(open);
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

int rig_between(uint64_t *seed, int low, int high) {
    return low + (int)(tsvm_hash_word(++*seed) % (uint64_t)(high - low + 1));
}

tsvm_value *rig_noise(uint64_t *seed, const int64_t *sizes, size_t rank) {
    tsvm_value *tensor;
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, sizes, rank, NULL, &tensor));
    for (size_t i = 0; i < tsvm_value_count(tensor); i++)
        ((float *)tsvm_value_data(tensor))[i] = (float)rig_between(seed, -2, 2);
    return tensor;
}

void expect_same_call(const rig *cpu, const rig *gpu, tsvm_value *const *args, const char *title) {
    tsvm_value *wanted, *got;
    tsvm_status *cpus = rig_try(cpu, "forward", args, &wanted);
    tsvm_status *gpus = rig_try(gpu, "forward", args, &got);
    expect_text(tsvm_status_message(gpus), tsvm_status_message(cpus));
    const char *difference = cpus || gpus ? NULL : value_difference(got, wanted, false);
    cr_expect_null(difference, "%s: %s", title, difference);
    tsvm_status_free(cpus);
    tsvm_status_free(gpus);
    tsvm_value_free(wanted);
    tsvm_value_free(got);
    for (; *args; args++)
        tsvm_value_free(*args);
}

void expect_printed(const char *command, const char *wanted) {
    char printed[512];
    FILE *output = popen(command, "r");
    cr_assert_not_null(output);
    printed[fread(printed, 1, sizeof printed - 1, output)] = '\0';
    cr_expect_eq(pclose(output), 0, "%s", command);
    expect_text(printed, wanted);
}
