/* The archives of tests/fixtures/make_exported.py, and calls on them. */
#pragma once

#include "tests/support/scratch.h"
#include "vm/value/containers.h"
#include "vm/value/tensor.h"

#define EXPORTED(name) TSVM_SOURCE_DIR "/tests/fixtures/exported/" name
#define OPTIONS(...) ((const char *[]){__VA_ARGS__, NULL})

typedef struct {
    tsvm_module *module;
    tsvm_context *context;
    tsvm_value *calls;
} exported_rig;

/* Opens the model at `path`, with the recorded calls of the fixture `name`. */
exported_rig exported_open(const char *path, const char *name, const char *const *options);
void exported_close(exported_rig *rig);
/* Makes one recorded call on copies of its arguments; a result must be PyTorch's. */
tsvm_status *exported_call(const exported_rig *rig, size_t number);
/* A positional argument of a recorded call, to change before the call is made. */
tsvm_value *exported_argument(const exported_rig *rig, size_t number, size_t at);

/* Writes edited.pt2: a copy with the first `old` in one record replaced. */
void exported_edit(const char *path, const char *record, const char *old, const char *replacement);
