/* The functions of detection.inc, for float and for double. */
#pragma once

#include <float.h>

#include "ops/compute/primitives/detection.h"

#define TSVM_TEMPLATE "ops/compute/portable/detection.inc"
#include "ops/compute/portable/for_reals.h"
