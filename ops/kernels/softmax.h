/* The functions of softmax.inc, for float and for double. */
#pragma once

#include "ops/primitives/softmax.h"

#define TSVM_TEMPLATE "ops/kernels/softmax.inc"
#include "ops/kernels/for_reals.h"
