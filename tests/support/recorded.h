/* Replays the fixtures that tests/fixtures/record.py writes. */
#pragma once

#include "tsvm.h"

/* Calls `visit` with the name of each fixture, and returns how many there are. */
size_t recorded_for_each(void (*visit)(const char *name, const char *const *options),
                         const char *const *options);
/* Opens a fixture with `options`, and expects PyTorch's answer to each of its calls. */
void recorded_replay(const char *name, const char *const *options);
/* Its two halves, for a test that looks into the module. */
tsvm_module *recorded_open(const char *name, const char *const *options);
void recorded_replay_on(tsvm_module *module, const char *name);

/* The code that a call must fail with where PyTorch gave this message; TSVM_OK for an unknown one.
 */
tsvm_code code_of_pytorch_error(const char *message);

/* NULL where `got` is `want` within the dtype's tolerance; else what differs, until the next call.
 */
const char *value_difference(const tsvm_value *got, const tsvm_value *want, bool any_strides);
