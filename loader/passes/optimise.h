/* The optimiser. It specialises on constants, ranks and dtypes, and never on sizes. */
#pragma once

#include "ops/registry.h"

/* Rewrites the program's methods and what they call. `exec` runs the operators that are folded. */
tsvm_status *tsvm_optimise(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec);
