/* The functions of rnn_cell.inc, for float and for double. */
#pragma once

#include "ops/primitives/rnn_cell.h"

#define TSVM_TEMPLATE "ops/kernels/rnn_cell.inc"
#include "ops/kernels/for_reals.h"
