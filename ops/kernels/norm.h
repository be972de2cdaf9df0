/* The functions of norm.inc, for float and for double. */
#pragma once

#include "ops/primitives/norm.h"

#define TSVM_TEMPLATE "ops/kernels/norm.inc"
#include "ops/kernels/for_reals.h"
