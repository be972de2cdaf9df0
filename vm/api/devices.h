/* What the rest of the public API needs of devices. */
#pragma once

#include "vm/runtime/module.h"

/* Replaces `*value` with one whose tensors are where the attribute at `path` lives. */
tsvm_status *tsvm_place_attribute(const tsvm_module *module, const char *path, tsvm_value *value);
/* Waits for what the host has put on the context's stream for a GPU. */
tsvm_status *tsvm_context_wait_for_stream(tsvm_context *context, const char *device);
