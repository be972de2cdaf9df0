/* Turns a module's options into the back end's settings. */
#include "ops/dispatch/settings.h"

#include "ops/compute/cuda/vendors/vendor.h"
#include "ops/dispatch/backend.h"

static void finish_settings(void *payload) {
    tsvm_cuda_settings *settings = payload;
    for (size_t i = 0; i < settings->placements.count; i++)
        tsvm_free(settings->placements.items[i].path);
    tsvm_free(settings->placements.items);
    tsvm_shared_vendors_free(settings->vendors);
    for (int i = 0; i < TSVM_MAX_DEVICES; i++)
        if (settings->gpus[i])
            tsvm_ref_release(settings->gpus[i]->ref);
    pthread_mutex_destroy(&settings->lock);
}

static const tsvm_opaque_class settings_class = {"CUDA settings", finish_settings};

tsvm_cuda_settings *tsvm_cuda_settings_of(const tsvm_settings *settings) {
    return tsvm_opaque_payload(settings->backend_settings, &settings_class);
}

tsvm_status *tsvm_cuda_gpu(tsvm_cuda_settings *settings, tsvm_device device, tsvm_gpu **out) {
    tsvm_gpu **gpu = &settings->gpus[device.index];
    pthread_mutex_lock(&settings->lock);
    tsvm_status *status = *gpu ? NULL : tsvm_gpu_open(device, gpu);
    *out = *gpu;
    pthread_mutex_unlock(&settings->lock);
    return status;
}

const tsvm_placement *tsvm_cuda_placement_of(const tsvm_cuda_settings *settings, const char *path) {
    const tsvm_placement *best = NULL;
    for (size_t i = 0; i < settings->placements.count; i++) {
        const tsvm_placement *placement = &settings->placements.items[i];
        size_t length = strlen(placement->path);
        if (!strncmp(path, placement->path, length) && (!path[length] || path[length] == '.') &&
            (!best || length >= strlen(best->path)))
            best = placement;
    }
    return best;
}

tsvm_device tsvm_cuda_place_of(const tsvm_settings *settings, const char *path) {
    const tsvm_placement *placement = tsvm_cuda_placement_of(tsvm_cuda_settings_of(settings), path);
    return placement ? placement->device : settings->device;
}

/* Plain "cuda" is cuda:0, whatever device the thread has bound. */
static tsvm_status *open_device(tsvm_cuda_settings *settings, const char *name, tsvm_device *out) {
    TSVM_TRY(tsvm_device_parse(name, out));
    *out = (tsvm_device){out->kind, (int8_t)tsvm_max(out->index, 0)};
    if (out->kind == TSVM_CPU)
        return NULL;
    tsvm_gpu *gpu;
    TSVM_TRY(tsvm_cuda_gpu(settings, *out, &gpu));
    if (!settings->first_gpu)
        settings->first_gpu = gpu;
    return NULL;
}

/* `text` is "PATH=DEVICE". */
static tsvm_status *add_placement(tsvm_cuda_settings *settings, const char *text) {
    size_t length = strcspn(text, "=");
    tsvm_placement placement;
    TSVM_TRY(open_device(settings, text + length + 1, &placement.device));
    TSVM_TRY(TSVM_RESERVE(&settings->placements, settings->placements.count + 1));
    TSVM_TRY(tsvm_alloc_zeroed(length + 1, 1, &placement.path));
    memcpy(placement.path, text, length);
    settings->placements.items[settings->placements.count++] = placement;
    return NULL;
}

static bool is_given(const char *const *options, const char *key) {
    while (options && *options && !tsvm_option_value(*options, key))
        options++;
    return options && *options;
}

tsvm_status *tsvm_devices_configure(const tsvm_device_options *chosen, const char *const *options,
                                    tsvm_settings *settings) {
    TSVM_TRY(
        tsvm_opaque_new(&settings_class, sizeof(tsvm_cuda_settings), &settings->backend_settings));
    tsvm_cuda_settings *cuda = tsvm_cuda_settings_of(settings);
    *cuda = (tsvm_cuda_settings){chosen->cuda};
    pthread_mutex_init(&cuda->lock, NULL);
    cuda->options.tf32_convolutions |= chosen->tf32 && !is_given(options, "cuda.tf32_convolutions");
    cuda->options.tf32_products |= chosen->tf32 && !is_given(options, "cuda.tf32_products");
    TSVM_TRY(open_device(cuda, chosen->device, &settings->device));
    for (; options && *options; options++)
        if (!strncmp(*options, TSVM_PLACE_PREFIX, strlen(TSVM_PLACE_PREFIX)))
            TSVM_TRY(add_placement(cuda, *options + strlen(TSVM_PLACE_PREFIX)));
    settings->keep_device_literals = !chosen->remap_devices;
    settings->backend = cuda->first_gpu ? &tsvm_cuda.backend : NULL;
    return cuda->first_gpu ? tsvm_shared_vendors_new(chosen->library_path, &cuda->vendors) : NULL;
}
