/* Finds the methods that may take gradients, and the functions that run while they record. */
#pragma once

#include "vm/ir/program.h"

/* Sets `differentiates` and `records` on every function. */
tsvm_status *tsvm_find_recording_code(tsvm_program *program);
