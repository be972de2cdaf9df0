/* What Triton calls a model instance: one context, which runs one batch at a time. */
#pragma once

#include "tools/triton/binding.h"
#include "tools/triton/model.h"
#include "tools/triton/sequences.h"

typedef struct {
    TRITONBACKEND_ModelInstance *handle;
    served_model *model;
    json_object *config;
    shared_module *shared;
    tsvm_context *context;
    binding bound;
    bool has_sequences;
    bool trims; /* gives spare buffers back after each batch */
    /* A model that keeps state has it for each sequence or, without sequences, once here. */
    sequence_table sequences;
    tsvm_instance *common_state;
} runner;

tsvm_status *runner_new(TRITONBACKEND_ModelInstance *handle, runner **out);
void runner_free(runner *self);

/* Answers and releases every request, or fails and leaves them all to the server. */
tsvm_status *runner_execute(runner *self, TRITONBACKEND_Request **handles, size_t count);
