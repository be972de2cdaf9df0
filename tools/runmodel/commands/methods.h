/* A model's methods and their inputs, as `info` shows them. */
#pragma once

#include "tools/runmodel/outputs/json_output.h"

tsvm_status *print_methods(const tsvm_module *module);
void add_methods(document *d, const tsvm_module *module);
