/* The functions of resample.inc, for float and for double. */
#pragma once

#include "ops/kernels/volume.h"
#include "ops/primitives/resample.h"

#define TSVM_TEMPLATE "ops/kernels/resample.inc"
#include "ops/kernels/for_reals.h"
