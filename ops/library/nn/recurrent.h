/* Recurrent layers and cells, for fused operators. */
#pragma once

#include "ops/library/dense/matmul.h"

/* Whether it is lstm, gru, rnn_tanh or rnn_relu, in any overload, or the cell of one. */
bool tsvm_is_recurrent(const tsvm_operator *op);
/* The handler of such an operator with that variant, for a call whose first arguments are the
 * operator's. `packed` is NULL, or has the transpose of each matrix among the weights, in their
 * order: w_ih and w_hh for a cell, and the items of rank 2 in `params` for a layer. */
tsvm_status *tsvm_recur(tsvm_op_call *call, int32_t variant, const tsvm_packed *const *packed);
