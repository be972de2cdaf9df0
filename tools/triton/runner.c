/* Setting a model instance up: its device, its threads and its state. */
#include "tools/triton/runner.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tsvm_status *acquire_module(runner *self) {
    TRITONSERVER_InstanceGroupKind kind;
    int32_t index;
    TRY_TRITON(TRITONBACKEND_ModelInstanceKind(self->handle, &kind));
    TRY_TRITON(TRITONBACKEND_ModelInstanceDeviceId(self->handle, &index));
    if (kind == TRITONSERVER_INSTANCEGROUPKIND_GPU) {
        char device[sizeof(self->shared->device)];
        snprintf(device, sizeof(device), "cuda:%" PRId32, index);
        return model_acquire(self->model, device, &self->shared);
    }
    if (kind == TRITONSERVER_INSTANCEGROUPKIND_MODEL) {
        /* The first GPU, where the machine and the build have one. */
        tsvm_status *status = model_acquire(self->model, "cuda:0", &self->shared);
        if (tsvm_status_code(status) != TSVM_ERR_DEVICE)
            return status;
        log_line(TRITONSERVER_LOG_INFO, "%s: %s", self->model->name, tsvm_status_message(status));
        tsvm_status_free(status);
    }
    return model_acquire(self->model, "cpu", &self->shared);
}

/* libtorch's instances draw on one pool with a thread for each core. Here each has its own workers,
 * so they divide the processors. */
static int64_t default_thread_count(const runner *self) {
    cpu_set_t allowed;
    if (strcmp(self->shared->device, "cpu") != 0 || sched_getaffinity(0, sizeof(allowed), &allowed))
        return 1;
    int64_t instances = 0;
    for (size_t i = 0; i < config_count(self->config, "instance_group"); i++) {
        json_object *group = config_item(self->config, "instance_group", i);
        if (strcmp(config_text(group, "kind"), "KIND_GPU") != 0)
            instances += config_number(group, "count");
    }
    int64_t share = CPU_COUNT(&allowed) / (instances ? instances : 1);
    return share ? share : 1;
}

static tsvm_status *list_options(const runner *self, option_list *options) {
    json_object *config = self->config;
    const char *threads = config_parameter(config, "INTRA_OP_THREAD_COUNT");
    char *end;
    int64_t count = threads ? strtoll(threads, &end, 10) : 0;
    if (threads && (end == threads || *end))
        return failure(TSVM_ERR_ARGUMENT,
                       "the parameter INTRA_OP_THREAD_COUNT must be a number, not '%s'", threads);
    if (!config_parameter(config, "tsvm.context.threads"))
        TRY(options_add(options, "threads=%" PRId64,
                        count > 0 ? count : default_thread_count(self)));
    return options_add_parameters(options, config, "tsvm.context.");
}

static tsvm_status *make_context(runner *self) {
    option_list options = {0};
    tsvm_status *status = list_options(self, &options);
    if (!status)
        status = tsvm_context_new(self->shared->module, (const char *const *)options.strings,
                                  &self->context);
    options_free(&options);
    return status;
}

static tsvm_status *set_up(runner *self) {
    TRITONBACKEND_Model *model;
    TRY_TRITON(TRITONBACKEND_ModelInstanceModel(self->handle, &model));
    TRY_TRITON(TRITONBACKEND_ModelState(model, (void **)&self->model));
    /* A change to the instance groups alone keeps the model, but not its configuration. */
    TRY(config_read(model, &self->config));
    TRY(acquire_module(self));
    model_close_unused(self->model);
    TRY(make_context(self));

    json_object *config = self->config;
    TRY(binding_init(config, self->shared->method, &self->bound));
    /* A file that libtorch could have served gets the shapes that libtorch would give it. */
    const char *suffix = strrchr(self->model->path, '.');
    if (suffix && (strcmp(suffix, ".pt2") == 0 || strcmp(suffix, ".tsvm") == 0))
        TRY(binding_restore_rank_0(&self->bound));
    TRY(config_switch(config, "ENABLE_CACHE_CLEANING", &self->trims));
    self->has_sequences = config_member(config, "sequence_batching") != NULL;
    sequences_init(&self->sequences, config);
    if (self->shared->keeps_state && !self->has_sequences)
        TRY(tsvm_instance_new(self->shared->module, &self->common_state));
    return NULL;
}

tsvm_status *runner_new(TRITONBACKEND_ModelInstance *handle, runner **out) {
    runner *self = calloc(1, sizeof(*self));
    if (!self)
        return out_of_memory();
    self->handle = handle;
    tsvm_status *status = set_up(self);
    if (status)
        runner_free(self);
    else
        *out = self;
    return status;
}

void runner_free(runner *self) {
    if (!self)
        return;
    sequences_free(&self->sequences);
    tsvm_instance_free(self->common_state);
    tsvm_context_free(self->context);
    binding_free(&self->bound);
    json_object_put(self->config);
    if (self->shared) {
        model_release(self->model, self->shared);
        model_close_unused(self->model);
    }
    free(self);
}
