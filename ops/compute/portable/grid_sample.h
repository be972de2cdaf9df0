/* The functions of grid_sample.inc, for float and for double. */
#pragma once

#include "ops/compute/portable/cubic.h"
#include "ops/compute/primitives/grid_sample.h"

#define TSVM_TEMPLATE "ops/compute/portable/grid_sample.inc"
#include "ops/compute/portable/for_reals.h"
