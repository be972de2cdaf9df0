/* One version of a model in the repository, and the modules that its instances share. */
#pragma once

#include "tools/triton/config.h"

#include <pthread.h>
#include <sys/queue.h>

/* The model's file, opened for one device. */
typedef struct shared_module {
    tsvm_module *module;
    const tsvm_method *method;
    bool keeps_state; /* a call can change an attribute */
    char device[24];
    size_t users;
    LIST_ENTRY(shared_module) link;
} shared_module;

typedef struct {
    const char *name;
    json_object *config;
    char *path;
    tsvm_loader *loader;
    pthread_mutex_t lock; /* for `modules` */
    LIST_HEAD(, shared_module) modules;
} served_model;

tsvm_status *model_new(TRITONBACKEND_Model *handle, served_model **out);
void model_free(served_model *model);

/* The module for a device, which is opened if no one has it. */
tsvm_status *model_acquire(served_model *model, const char *device, shared_module **out);
/* A module that no one has stays open until model_close_unused. */
void model_release(served_model *model, shared_module *module);
void model_close_unused(served_model *model);
