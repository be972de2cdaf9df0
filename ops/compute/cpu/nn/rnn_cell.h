/* The vector kernel of float32 recurrent cells. */
#pragma once

#include "ops/compute/cpu/isa.h"
#include "ops/compute/primitives/rnn_cell.h"

typedef struct {
    tsvm_task_fn *rows; /* over a tsvm_rnn_cell's batch */
} tsvm_rnn_cell_kernels;
TSVM_SIMD_DECLARE(tsvm_rnn_cell_kernels, tsvm_rnn_cells);
