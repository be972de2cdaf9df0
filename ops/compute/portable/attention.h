/* The functions of attention.inc, for float and for double. */
#pragma once

#include "ops/compute/primitives/attention.h"

#define TSVM_TEMPLATE "ops/compute/portable/attention.inc"
#include "ops/compute/portable/for_reals.h"
