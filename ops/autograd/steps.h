/* Primitives that have no rule, written out in steps that do. They serve only while recording. */
#pragma once

#include "ops/compute/primitives/grid_sample.h"
#include "ops/compute/primitives/rnn_cell.h"
#include "vm/operator/tensors.h"

/* As tsvm_rnn_cell describes it. `states` are the hidden state and, for an LSTM, the cell; they are
 * replaced by the next. */
tsvm_status *tsvm_cell_in_steps(tsvm_op_call *call, tsvm_cell_kind kind,
                                const tsvm_tensor *from_input, const tsvm_tensor *from_hidden,
                                tsvm_tensor **states);

/* Of `job`, only the modes are read. */
tsvm_status *tsvm_grid_sample_in_steps(tsvm_op_call *call, const tsvm_grid_sample *job,
                                       tsvm_tensor *input, tsvm_tensor *grid, tsvm_tensor **out);
