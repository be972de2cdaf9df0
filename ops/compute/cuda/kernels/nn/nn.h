/* The kernels of nn.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/pool.h"
#include "ops/compute/primitives/rnn_cell.h"

typedef struct {
    tsvm_pool pool;
    tsvm_ncdhw tasks; /* the output, with one channel for each four */
    int64_t team;     /* the lanes that share each row of a window */
} tsvm_pool_plan;

TSVM_TYPED_KERNEL(nn, pool, tsvm_pool_plan, TSVM_FACTORS)
TSVM_TYPED_KERNEL(nn, rnn_cell, tsvm_rnn_cell, TSVM_REALS)
