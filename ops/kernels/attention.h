/* The functions of attention.inc, for float and for double. */
#pragma once

#include "ops/primitives/attention.h"

#define TSVM_TEMPLATE "ops/kernels/attention.inc"
#include "ops/kernels/for_reals.h"
