/* The elementwise part of one step of a recurrent layer. */
#pragma once

#include "ops/compute/primitives/descriptor.h"

typedef enum { TSVM_CELL_TANH, TSVM_CELL_RELU, TSVM_CELL_GRU, TSVM_CELL_LSTM } tsvm_cell_kind;

TSVM_PORTABLE int64_t tsvm_cell_gates(tsvm_cell_kind kind) {
    return kind == TSVM_CELL_LSTM ? 4 : kind == TSVM_CELL_GRU ? 3 : 1;
}

/* Everything is contiguous, and no size is 0. */
typedef struct tsvm_rnn_cell {
    tsvm_dtype dtype; /* float32 or float64 */
    tsvm_cell_kind kind;
    int64_t batch, width;
    /* [batch, gates * width]: the products with the input and the hidden state, biases added. */
    const void *from_input, *from_hidden;
    /* The rest are [batch, width]. A GRU carries over its hidden state, and an LSTM its cell. */
    const void *carried;
    void *hidden, *cell; /* either may be `carried`; only an LSTM writes `cell` */
    /* NULL, or where the hidden state goes as well, in rows that are `copy_stride` apart. */
    void *copy;
    int64_t copy_stride;
} tsvm_rnn_cell;
