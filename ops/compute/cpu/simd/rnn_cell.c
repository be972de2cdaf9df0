/* Float32 recurrent cells: ops/compute/portable/rnn_cell.inc, a vector at a time. */
#include "ops/compute/cpu/nn/rnn_cell.h"

#include "ops/compute/cpu/simd/vector_math.h"

/* One row's pointers, moved along to the vector at hand. */
typedef struct {
    const float *from_input, *from_hidden;
    int64_t width, left;
} gates;

VEC_INLINE vec gate_part(const float *products, gates at, int gate) {
    return vec_load_up_to(products + gate * at.width, at.left);
}

VEC_INLINE vec gate_sum(gates at, int gate) {
    return gate_part(at.from_input, at, gate) + gate_part(at.from_hidden, at, gate);
}

VEC_INLINE gates gates_at(const tsvm_rnn_cell *job, int64_t row, int64_t column) {
    int64_t first = row * tsvm_cell_gates(job->kind) * job->width + column;
    return (gates){(const float *)job->from_input + first, (const float *)job->from_hidden + first,
                   job->width, job->width - column};
}

/* A pass of its own, since with the output's tanh after it the chain is too long to overlap. */
static void update_cell(const tsvm_rnn_cell *job, int64_t row) {
    for (int64_t column = 0; column < job->width; column += VEC_LANES) {
        gates at = gates_at(job, row, column);
        int64_t offset = row * job->width + column;
        vec cell = vec_load_up_to((const float *)job->carried + offset, at.left);
        cell = vec_sigmoid(gate_sum(at, 1)) * cell +
               vec_sigmoid(gate_sum(at, 0)) * vec_tanh(gate_sum(at, 2));
        vec_store_up_to((float *)job->cell + offset, cell, at.left);
    }
}

VEC_INLINE vec next_hidden(const tsvm_rnn_cell *job, gates at, int64_t offset) {
    if (job->kind == TSVM_CELL_LSTM)
        return vec_sigmoid(gate_sum(at, 3)) *
               vec_tanh(vec_load_up_to((const float *)job->cell + offset, at.left));
    if (job->kind == TSVM_CELL_TANH)
        return vec_tanh(gate_sum(at, 0));
    if (job->kind == TSVM_CELL_RELU)
        return vec_max(vec_zero(), gate_sum(at, 0));
    vec fresh = vec_tanh(gate_part(at.from_input, at, 2) +
                         vec_sigmoid(gate_sum(at, 0)) * gate_part(at.from_hidden, at, 2));
    vec previous = vec_load_up_to((const float *)job->carried + offset, at.left);
    return (previous - fresh) * vec_sigmoid(gate_sum(at, 1)) + fresh;
}

static void step_rows(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_rnn_cell job = *(const tsvm_rnn_cell *)context;
    (void)worker;
    for (int64_t row = begin; row < end; row++) {
        if (job.kind == TSVM_CELL_LSTM)
            update_cell(&job, row);
        for (int64_t column = 0; column < job.width; column += VEC_LANES) {
            gates at = gates_at(&job, row, column);
            int64_t offset = row * job.width + column;
            vec hidden = next_hidden(&job, at, offset);
            vec_store_up_to((float *)job.hidden + offset, hidden, at.left);
            if (job.copy)
                vec_store_up_to((float *)job.copy + row * job.copy_stride + column, hidden,
                                at.left);
        }
    }
}

const tsvm_rnn_cell_kernels TSVM_SIMD(tsvm_rnn_cells) = {step_rows};
