/* The functions of detection.inc, for float and for double. */
#pragma once

#include <float.h>

#include "ops/primitives/detection.h"

#define TSVM_TEMPLATE "ops/kernels/detection.inc"
#include "ops/kernels/for_reals.h"
