/* The functions of rnn_cell.inc, for float and for double. */
#pragma once

#include "ops/compute/primitives/rnn_cell.h"

#define TSVM_TEMPLATE "ops/compute/portable/rnn_cell.inc"
#include "ops/compute/portable/for_reals.h"
