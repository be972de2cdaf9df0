/* The functions of grid_sample.inc, for float and for double. */
#pragma once

#include "ops/kernels/cubic.h"
#include "ops/primitives/grid_sample.h"

#define TSVM_TEMPLATE "ops/kernels/grid_sample.inc"
#include "ops/kernels/for_reals.h"
