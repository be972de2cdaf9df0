/* The kernels of rows.cu and attention.cu, which are all for float32. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/attention.h"
#include "ops/compute/primitives/norm.h"
#include "ops/compute/primitives/softmax.h"

/* A block holds a row in its registers, with this many elements in each thread. */
enum { TSVM_HELD_ELEMENTS = 16 };

TSVM_KERNEL(rows, held_softmax, tsvm_softmax)
TSVM_KERNEL(rows, held_layer_norm, tsvm_norm)
TSVM_KERNEL(attention, tiled_attention, tsvm_attention)
