/* The vector kernels of a float32 softmax. Each is a task over a tsvm_softmax. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/softmax.h"

enum { TSVM_SOFTMAX_STRIP = 64 };

typedef struct {
    tsvm_task_fn *rows;   /* the inner size is 1, and an item is a row */
    tsvm_task_fn *strips; /* an item is up to TSVM_SOFTMAX_STRIP neighbouring rows */
} tsvm_softmax_kernels;
TSVM_SIMD_DECLARE(tsvm_softmax_kernels, tsvm_softmaxes);
