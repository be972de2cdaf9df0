/* The functions of resample.inc, for float and for double. */
#pragma once

#include "ops/compute/portable/ncdhw.h"
#include "ops/compute/primitives/resample.h"

#define TSVM_TEMPLATE "ops/compute/portable/resample.inc"
#include "ops/compute/portable/for_reals.h"
