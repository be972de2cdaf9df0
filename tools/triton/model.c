/* Finding a model's file, and opening it once for each device. */
#include "tools/triton/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static tsvm_status *find_file(TRITONBACKEND_Model *handle, served_model *model) {
    static const char *const usual[] = {"model.pt", "model.pt2", "model.tsvm"};
    TRITONBACKEND_ArtifactType type;
    const char *folder;
    uint64_t version;
    TRY_TRITON(TRITONBACKEND_ModelRepository(handle, &type, &folder));
    TRY_TRITON(TRITONBACKEND_ModelVersion(handle, &version));

    /* Where the configuration names no file, the server may have filled in a usual name. */
    const char *named = config_text(model->config, "default_model_filename");
    bool is_usual = !*named;
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        is_usual |= strcmp(named, usual[i]) == 0;

    for (size_t i = *named ? 0 : 1; i <= (is_usual ? COUNT_OF(usual) : 0); i++) {
        char *path;
        if (asprintf(&path, "%s/%" PRIu64 "/%s", folder, version, i ? usual[i - 1] : named) < 0)
            return out_of_memory();
        if (access(path, F_OK) == 0) {
            model->path = path;
            return NULL;
        }
        free(path);
    }
    return failure(TSVM_ERR_IO, "%s/%" PRIu64 " has no %s", folder, version,
                   is_usual ? "model.pt, model.pt2 or model.tsvm" : named);
}

static void log_for_model(void *user, tsvm_log_kind kind, const char *message) {
    const served_model *model = user;
    log_line(kind == TSVM_LOG_WARNING ? TRITONSERVER_LOG_WARN : TRITONSERVER_LOG_INFO, "%s: %s",
             model->name, message);
}

static tsvm_status *set_up(TRITONBACKEND_Model *handle, served_model *model) {
    TRY_TRITON(TRITONBACKEND_ModelName(handle, &model->name));
    TRY(config_read(handle, &model->config));
    TRY(find_file(handle, model));
    TRY(tsvm_loader_new(&model->loader));
    tsvm_loader_set_log(model->loader, log_for_model, model);
    return NULL;
}

tsvm_status *model_new(TRITONBACKEND_Model *handle, served_model **out) {
    served_model *model = calloc(1, sizeof(*model));
    if (!model)
        return out_of_memory();
    pthread_mutex_init(&model->lock, NULL);
    tsvm_status *status = set_up(handle, model);
    if (status)
        model_free(model);
    else
        *out = model;
    return status;
}

void model_free(served_model *model) {
    if (!model)
        return;
    model_close_unused(model);
    tsvm_loader_free(model->loader);
    json_object_put(model->config);
    pthread_mutex_destroy(&model->lock);
    free(model->path);
    free(model);
}

static tsvm_status *list_options(json_object *config, const char *device, option_list *options) {
    bool without_cudnn;
    TRY(config_switch(config, "DISABLE_CUDNN", &without_cudnn));
    if (without_cudnn && strcmp(device, "cpu") != 0)
        TRY(options_add(options, "cuda.cudnn=off"));
    if (!config_parameter(config, "tsvm.open.device"))
        TRY(options_add(options, "device=%s", device));
    return options_add_parameters(options, config, "tsvm.open.");
}

static tsvm_status *open_module(served_model *model, shared_module *shared) {
    option_list options = {0};
    tsvm_status *status = list_options(model->config, shared->device, &options);
    if (!status)
        status = tsvm_loader_open(model->loader, model->path, (const char *const *)options.strings,
                                  &shared->module);
    options_free(&options);
    TRY(status);

    const char *method = config_parameter(model->config, "tsvm.method"), *device;
    TRY(tsvm_module_method(shared->module, method ? method : "forward", &shared->method));
    tsvm_value *state;
    TRY(tsvm_module_inspect(shared->module, "state", &state));
    shared->keeps_state = tsvm_value_count(state) > 0;
    tsvm_value_free(state);
    TRY(tsvm_module_device(shared->module, NULL, &device));
    log_line(TRITONSERVER_LOG_INFO, "opened %s on %s%s", model->path, device,
             shared->keeps_state ? "; it keeps its own state" : "");
    return NULL;
}

static tsvm_status *find_or_open(served_model *model, const char *device, shared_module **out) {
    shared_module *shared;
    LIST_FOREACH(shared, &model->modules, link) {
        if (strcmp(shared->device, device) == 0) {
            *out = shared;
            return NULL;
        }
    }
    if (!(shared = calloc(1, sizeof(*shared))))
        return out_of_memory();
    snprintf(shared->device, sizeof(shared->device), "%s", device);
    tsvm_status *status = open_module(model, shared);
    if (status) {
        tsvm_module_free(shared->module);
        free(shared);
        return status;
    }
    LIST_INSERT_HEAD(&model->modules, shared, link);
    *out = shared;
    return NULL;
}

tsvm_status *model_acquire(served_model *model, const char *device, shared_module **out) {
    pthread_mutex_lock(&model->lock);
    tsvm_status *status = find_or_open(model, device, out);
    if (!status)
        (*out)->users++;
    pthread_mutex_unlock(&model->lock);
    return status;
}

void model_release(served_model *model, shared_module *module) {
    pthread_mutex_lock(&model->lock);
    module->users--;
    pthread_mutex_unlock(&model->lock);
}

void model_close_unused(served_model *model) {
    pthread_mutex_lock(&model->lock);
    for (shared_module *shared = LIST_FIRST(&model->modules), *next; shared; shared = next) {
        next = LIST_NEXT(shared, link);
        if (shared->users)
            continue;
        LIST_REMOVE(shared, link);
        tsvm_module_free(shared->module);
        free(shared);
    }
    pthread_mutex_unlock(&model->lock);
}
