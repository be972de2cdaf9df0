/* The functions of softmax.inc, for float and for double. */
#pragma once

#include "ops/compute/primitives/softmax.h"

#define TSVM_TEMPLATE "ops/compute/portable/softmax.inc"
#include "ops/compute/portable/for_reals.h"
