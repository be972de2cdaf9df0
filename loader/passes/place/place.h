/* Puts a module's code and tensors on their devices. For a module on the CPU it does nothing. */
#pragma once

#include "ops/registry.h"

/* The first comes just before the optimiser, and the second just after it, even where it is off.
 * Weights stay on the host in between. */
tsvm_status *tsvm_mark_boundaries(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec);
tsvm_status *tsvm_place_tensors(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec);
