/* The functions of norm.inc, for float and for double. */
#pragma once

#include "ops/compute/primitives/norm.h"

#define TSVM_TEMPLATE "ops/compute/portable/norm.inc"
#include "ops/compute/portable/for_reals.h"
