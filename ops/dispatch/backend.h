/* The CUDA back end's table. */
#pragma once

#include "ops/compute/primitives/primitives.h"

extern const tsvm_accelerator tsvm_cuda;
