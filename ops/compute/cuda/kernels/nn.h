/* The kernels of nn.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/attention.h"
#include "ops/compute/primitives/norm.h"
#include "ops/compute/primitives/pool.h"
#include "ops/compute/primitives/rnn_cell.h"
#include "ops/compute/primitives/softmax.h"

TSVM_TYPED_KERNEL(nn, pool, tsvm_pool, TSVM_NUMBERS)
TSVM_TYPED_KERNEL(nn, norm_elements, tsvm_norm, TSVM_REALS)
TSVM_TYPED_KERNEL(nn, norm_rows, tsvm_norm, TSVM_REALS)
TSVM_TYPED_KERNEL(nn, softmax_columns, tsvm_softmax, TSVM_REALS)
TSVM_TYPED_KERNEL(nn, softmax_rows, tsvm_softmax, TSVM_REALS)
TSVM_TYPED_KERNEL(nn, rnn_cell, tsvm_rnn_cell, TSVM_REALS)
TSVM_TYPED_KERNEL(nn, attention, tsvm_attention, TSVM_REALS)
