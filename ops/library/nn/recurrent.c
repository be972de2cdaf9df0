/* RNN, GRU and LSTM layers and cells. */
#include "ops/autograd/steps.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/compute/primitives/rnn_cell.h"
#include "ops/library/nn/sequences.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/product/quantised.h"
#include "ops/tensor/random.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"
#include "vm/value/containers.h"

/* A variant is a tsvm_cell_kind, plus flags: for packed sequences, for a lone cell, and for the
 * int8 or float16 matrices of dynamic quantisation. */
enum { KIND_BITS = 3, RAGGED = 4, ONE_STEP = 8, NARROW = 16 };

enum { W_INPUT, W_HIDDEN, B_INPUT, B_HIDDEN, W_PROJECTION, WEIGHT_COUNT };
enum { HIDDEN, CELL };

/* One direction of one layer. Biases and the projection may be NULL. */
typedef struct {
    tsvm_cell_kind kind;
    int64_t width;
    tsvm_tensor *weights[WEIGHT_COUNT];
    /* For narrow matrices: the scales and the zero points of each, which may be None. */
    const tsvm_value *qparams;
    bool reduce_range;
} cell;

/* Rows of every step, one step after another. */
typedef struct {
    int64_t steps, batch;
    const int64_t *batch_sizes; /* NULL where every step has the whole batch */
} schedule;

static int state_count(tsvm_cell_kind kind) {
    return kind == TSVM_CELL_LSTM ? 2 : 1;
}

static tsvm_status *read_states(tsvm_op_call *call, int at, tsvm_cell_kind kind,
                                tsvm_tensor **states) {
    if (kind != TSVM_CELL_LSTM) {
        states[HIDDEN] = states[CELL] = tsvm_arg_tensor(call, at);
        return NULL;
    }
    const tsvm_list *list = tsvm_arg_list(call, at);
    if (list->count != 2)
        return tsvm_error(TSVM_ERR_VALUE, "expected a hidden state and a cell, but got %zu tensors",
                          list->count);
    states[HIDDEN] = list->items[0].tensor;
    states[CELL] = list->items[1].tensor;
    return NULL;
}

static bool is_quantised(const cell *unit, int which) {
    return unit->qparams && which <= W_HIDDEN && unit->qparams[2 * which].kind == TSVM_TENSOR;
}

/* Checks the weights against the widths of the states, and converts them for the primitives. */
static tsvm_status *prepare_cell(tsvm_op_call *call, tsvm_dtype dtype, int64_t hidden_width,
                                 cell *unit) {
    static const char *const names[] = {"w_ih", "w_hh", "b_ih", "b_hh", "w_hr"};
    tsvm_tensor **weights = unit->weights;
    TSVM_TRY(tsvm_expect_rank(weights[W_INPUT], "w_ih", 2, 2));
    int64_t rows = weights[W_INPUT]->size[0], gates = tsvm_cell_gates(unit->kind);
    if (rows % gates != 0 || rows / gates != unit->width)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected w_ih to have %" PRId64 " gates of %" PRId64 " rows, but got %s",
                          gates, unit->width, tsvm_show_sizes(weights[W_INPUT]).text);
    TSVM_TRY(tsvm_expect_sizes(weights[W_HIDDEN], "w_hh", 2, (int64_t[]){rows, hidden_width}));
    if (weights[W_PROJECTION])
        TSVM_TRY(tsvm_expect_sizes(weights[W_PROJECTION], "w_hr", 2,
                                   (int64_t[]){hidden_width, unit->width}));
    for (int i = 0; i < WEIGHT_COUNT; i++) {
        if (weights[i] && !is_quantised(unit, i)) {
            bool is_narrow = unit->qparams && i <= W_HIDDEN;
            TSVM_TRY(tsvm_expect_dtype(weights[i], names[i], is_narrow ? TSVM_FLOAT16 : dtype));
            if (!tsvm_find_packed(weights[i], call->device, NULL))
                TSVM_TRY(tsvm_cast(call, weights[i], tsvm_compute_dtype(dtype), &weights[i]));
        }
    }
    return NULL;
}

/* x W^T + b, into `target` unless that is NULL or the weights are quantised. */
static tsvm_status *apply_weights(tsvm_op_call *call, const cell *unit, int which,
                                  const tsvm_tensor *x, tsvm_tensor **target) {
    const tsvm_tensor *bias = which == W_PROJECTION ? NULL : unit->weights[which + B_INPUT];
    if (is_quantised(unit, which)) {
        const tsvm_value *qparams = unit->qparams + 2 * which;
        const tsvm_tensor *zeros = qparams[1].kind == TSVM_TENSOR ? qparams[1].tensor : NULL;
        tsvm_quantised_product product =
            tsvm_dynamic_product(qparams[0].tensor, zeros, bias, unit->reduce_range);
        return tsvm_quantised_linear(call, x, unit->weights[which], &product, target);
    }
    if (tsvm_is_recording(call) && !*target)
        return tsvm_linear(call, x, unit->weights[which], bias, target);
    tsvm_fusion fusion = {.has_wide_input = true, .has_wide_bias = true, .out = *target};
    return tsvm_linear_fused(call, x, unit->weights[which], bias, &fusion, target);
}

static tsvm_status *run_one_step(tsvm_op_call *call, tsvm_cell_kind kind) {
    tsvm_tensor *input = tsvm_arg_tensor(call, 0), *states[2], *made[2];
    tsvm_dtype dtype = input->dtype, wide = tsvm_compute_dtype(dtype);
    cell unit = {.kind = kind,
                 .weights = {tsvm_arg_tensor(call, 2), tsvm_arg_tensor(call, 3),
                             tsvm_arg_optional_tensor(call, 4), tsvm_arg_optional_tensor(call, 5)}};
    TSVM_TRY(read_states(call, 1, unit.kind, states));
    TSVM_TRY(tsvm_expect_floating(input, "input"));
    TSVM_TRY(tsvm_expect_rank(input, "input", 2, 2));
    TSVM_TRY(tsvm_expect_rank(states[HIDDEN], "hx", 2, 2));
    unit.width = states[HIDDEN]->size[1];
    TSVM_TRY(prepare_cell(call, dtype, unit.width, &unit));
    int count = state_count(unit.kind);
    int64_t size[] = {input->size[0], unit.width};
    for (int i = 0; i < count; i++) {
        TSVM_TRY(tsvm_expect_sizes(states[i], "hx", 2, size));
        TSVM_TRY(tsvm_expect_dtype(states[i], "hx", dtype));
        TSVM_TRY(tsvm_contiguous_as(call, states[i], wide, &states[i]));
        TSVM_TRY(tsvm_empty(call, wide, 2, size, &made[i]));
    }
    tsvm_tensor *from_input = NULL, *from_hidden = NULL;
    TSVM_TRY(tsvm_cast(call, input, wide, &input));
    TSVM_TRY(apply_weights(call, &unit, W_INPUT, input, &from_input));
    TSVM_TRY(apply_weights(call, &unit, W_HIDDEN, states[HIDDEN], &from_hidden));
    if (tsvm_is_recording(call)) {
        memcpy(made, states, sizeof made);
        TSVM_TRY(tsvm_cell_in_steps(call, kind, from_input, from_hidden, made));
    } else if (size[0] > 0 && size[1] > 0) {
        TSVM_TRY(tsvm_run_rnn_cell(
            call, &(tsvm_rnn_cell){wide, unit.kind, size[0], size[1], tsvm_data(from_input),
                                   tsvm_data(from_hidden), tsvm_data(states[count - 1]),
                                   tsvm_data(made[HIDDEN]), tsvm_data(made[count - 1])}));
    }
    for (int i = 0; i < count; i++) {
        TSVM_TRY(tsvm_cast(call, made[i], dtype, &made[i]));
        if (kind == TSVM_CELL_GRU)
            TSVM_TRY(tsvm_laid_out_like(call, made[i], tsvm_arg_tensor(call, 1), &made[i]));
        TSVM_TRY(tsvm_return_tensor(call, made[i]));
    }
    return NULL;
}

/* Runs over every step, and updates the contiguous `states` in place: a sequence that a step lacks
 * has ended or, in reverse, not begun. `states[HIDDEN]` and `out` are views that it may change. */
static tsvm_status *run_direction(tsvm_op_call *call, const cell *unit, const schedule *order,
                                  bool reverse, const tsvm_tensor *input, tsvm_tensor **states,
                                  tsvm_tensor *out) {
    tsvm_tensor *hidden = states[HIDDEN], *from_input = NULL, *from_hidden, *unprojected = NULL;
    TSVM_TRY(apply_weights(call, unit, W_INPUT, input, &from_input));
    int64_t gates = from_input->size[1], bytes = (int64_t)tsvm_element_size(input->dtype);
    TSVM_TRY(tsvm_empty(call, input->dtype, 2, (int64_t[]){order->batch, gates}, &from_hidden));
    if (unit->weights[W_PROJECTION])
        TSVM_TRY(tsvm_empty(call, input->dtype, 2, (int64_t[]){order->batch, unit->width},
                            &unprojected));
    tsvm_rnn_cell job = {
        .dtype = input->dtype,
        .kind = unit->kind,
        .width = unit->width,
        .carried = tsvm_data(states[state_count(unit->kind) - 1]),
        .hidden = tsvm_data(unprojected ? unprojected : hidden),
        .cell = tsvm_data(states[state_count(unit->kind) - 1]),
        .copy_stride = out->stride[0],
    };
    int64_t first_column = out->offset;
    for (int64_t i = 0, done = 0; i < order->steps; i++, done += job.batch) {
        int64_t step = reverse ? order->steps - 1 - i : i;
        job.batch = order->batch_sizes ? order->batch_sizes[step] : order->batch;
        int64_t row = reverse ? input->size[0] - done - job.batch : done;
        hidden->size[0] = from_hidden->size[0] = out->size[0] = job.batch;
        out->offset = first_column + row * out->stride[0];
        job.from_input = (const char *)tsvm_data(from_input) + row * gates * bytes;
        job.copy = unprojected ? NULL : tsvm_data(out);
        size_t mark = tsvm_exec_mark(call->exec);
        tsvm_tensor *product = from_hidden;
        TSVM_TRY(apply_weights(call, unit, W_HIDDEN, hidden, &product));
        job.from_hidden = tsvm_data(product);
        TSVM_TRY(tsvm_run_rnn_cell(call, &job));
        if (unprojected) {
            unprojected->size[0] = job.batch;
            TSVM_TRY(apply_weights(call, unit, W_PROJECTION, unprojected, &hidden));
            TSVM_TRY(tsvm_copy_into(call, out, hidden));
        }
        tsvm_exec_release_to(call->exec, mark);
        if (i % 64 == 63)
            TSVM_TRY(tsvm_exec_poll(call->exec));
    }
    return NULL;
}

/* Replaces the first rows of the states, for the sequences that a step has, and gives its output.
 */
static tsvm_status *record_step(tsvm_op_call *call, const cell *unit, const tsvm_tensor *from_input,
                                tsvm_tensor **states, tsvm_value *out) {
    int64_t batch = from_input->size[0];
    tsvm_tensor *next[2], *from_hidden = NULL, *projected = NULL, *resting;
    for (int i = 0; i < state_count(unit->kind); i++)
        TSVM_TRY(tsvm_narrow(call, states[i], 0, 0, batch, &next[i]));
    TSVM_TRY(apply_weights(call, unit, W_HIDDEN, next[HIDDEN], &from_hidden));
    TSVM_TRY(tsvm_cell_in_steps(call, unit->kind, from_input, from_hidden, next));
    if (unit->weights[W_PROJECTION]) {
        TSVM_TRY(apply_weights(call, unit, W_PROJECTION, next[HIDDEN], &projected));
        next[HIDDEN] = projected;
    }
    *out = tsvm_of_tensor(next[HIDDEN]);
    for (int i = 0; i < state_count(unit->kind); i++) {
        TSVM_TRY(tsvm_slice(call, states[i], 0, batch, INT64_MAX, 1, &resting));
        tsvm_value parts[] = {tsvm_of_tensor(next[i]), tsvm_of_tensor(resting)};
        TSVM_TRY(tsvm_cat(call, parts, 2, 0, &states[i]));
    }
    return NULL;
}

/* run_direction, with a new tensor for each step, since a gradient needs them all. */
static tsvm_status *record_direction(tsvm_op_call *call, const cell *unit, const schedule *order,
                                     bool reverse, const tsvm_tensor *input, tsvm_tensor **states,
                                     tsvm_tensor *out) {
    tsvm_tensor *from_input = NULL, *rows, *latest[2];
    tsvm_value *outputs;
    memcpy(latest, states, state_count(unit->kind) * sizeof(tsvm_tensor *));
    TSVM_TRY(tsvm_scratch(call->exec, order->steps, sizeof *outputs, &outputs));
    TSVM_TRY(apply_weights(call, unit, W_INPUT, input, &from_input));
    for (int64_t i = 0, done = 0; i < order->steps; i++, done += rows->size[0]) {
        int64_t step = reverse ? order->steps - 1 - i : i;
        int64_t batch = order->batch_sizes ? order->batch_sizes[step] : order->batch;
        TSVM_TRY(tsvm_narrow(call, from_input, 0, reverse ? input->size[0] - done - batch : done,
                             batch, &rows));
        TSVM_TRY(record_step(call, unit, rows, latest, &outputs[step]));
    }
    for (int i = 0; i < state_count(unit->kind); i++)
        TSVM_TRY(tsvm_copy_into(call, states[i], latest[i]));
    TSVM_TRY(tsvm_cat(call, outputs, order->steps, 0, &rows));
    return tsvm_copy_into(call, out, rows);
}

/* What the overloads for padded and for packed sequences have in common. */
typedef struct {
    tsvm_cell_kind kind;
    tsvm_dtype dtype;
    schedule order;
    int64_t layers, directions;
    const tsvm_list *parameters;
    const tsvm_list *qparams; /* NULL unless the matrices are narrow */
    bool reduce_range;
    bool has_biases, has_projection;
    double dropout;         /* between layers */
    tsvm_tensor *states[2]; /* [layers * directions, batch, width]: copies, updated in place */
} network;

static tsvm_status *read_qparams(const tsvm_op_call *call, network *net) {
    net->qparams = tsvm_arg_list(call, (int)call->arg_count - 2);
    net->reduce_range = tsvm_arg_bool(call, (int)call->arg_count - 1);
    if (net->qparams->count != (size_t)(4 * net->layers * net->directions))
        return tsvm_error(TSVM_ERR_VALUE, "expected scales and zero points for every matrix");
    return tsvm_expect_dtype(tsvm_arg_tensor(call, 0), "input", TSVM_FLOAT32);
}

/* `at` is the position of hx, which the other shared arguments follow. */
static tsvm_status *read_network(tsvm_op_call *call, int at, network *net) {
    tsvm_tensor *given[2];
    TSVM_TRY(read_states(call, at, net->kind, given));
    net->parameters = tsvm_arg_list(call, at + 1);
    net->has_biases = tsvm_arg_bool(call, at + 2);
    net->layers = tsvm_arg_int(call, at + 3);
    net->directions = tsvm_arg_bool(call, at + 6) ? 2 : 1;
    if (net->layers < 1 || net->layers > (int64_t)net->parameters->count)
        return tsvm_error(TSVM_ERR_VALUE, "expected 1 to %zu layers, but got %" PRId64,
                          net->parameters->count, net->layers);
    net->dropout =
        tsvm_arg_bool(call, at + 5) && net->layers > 1 ? tsvm_arg_float(call, at + 4) : 0;
    if (!(net->dropout >= 0 && net->dropout <= 1))
        return tsvm_error(TSVM_ERR_VALUE, "expected a dropout from 0 to 1, but got %g",
                          net->dropout);
    int64_t cells = net->layers * net->directions;
    for (int i = 0; i < state_count(net->kind); i++) {
        TSVM_TRY(tsvm_expect_rank(given[i], "hx", 3, 3));
        int64_t size[] = {cells, net->order.batch, given[i]->size[2]};
        TSVM_TRY(tsvm_expect_sizes(given[i], "hx", 3, size));
        TSVM_TRY(tsvm_expect_dtype(given[i], "hx", net->dtype));
        TSVM_TRY(tsvm_empty(call, tsvm_compute_dtype(net->dtype), 3, size, &net->states[i]));
        TSVM_TRY(tsvm_copy_into(call, net->states[i], given[i]));
    }
    net->has_projection = given[HIDDEN]->size[2] != given[CELL]->size[2];
    size_t wanted = (size_t)cells * (2 + 2 * net->has_biases + net->has_projection);
    if (net->parameters->count != wanted)
        return tsvm_error(TSVM_ERR_VALUE, "expected %zu weights and biases, but got %zu", wanted,
                          net->parameters->count);
    return call->op->variant & NARROW ? read_qparams(call, net) : NULL;
}

/* `index` counts layers and directions together. */
static tsvm_status *run_cell_of(tsvm_op_call *call, const network *net, int64_t index,
                                const tsvm_tensor *input, const tsvm_tensor *layer_out) {
    int last = state_count(net->kind) - 1;
    int64_t width = net->states[HIDDEN]->size[2], direction = index % net->directions;
    cell unit = {net->kind, net->states[last]->size[2],
                 .qparams = net->qparams ? net->qparams->items + 4 * index : NULL,
                 .reduce_range = net->reduce_range};
    const tsvm_value *next =
        net->parameters->items + index * (2 + 2 * net->has_biases + net->has_projection);
    for (int i = 0; i < WEIGHT_COUNT; i++)
        if (i <= W_HIDDEN || (i == W_PROJECTION ? net->has_projection : net->has_biases))
            unit.weights[i] = next++->tensor;
    TSVM_TRY(prepare_cell(call, net->dtype, width, &unit));
    tsvm_tensor *states[2], *out;
    for (int i = 0; i <= last; i++)
        TSVM_TRY(tsvm_select(call, net->states[i], 0, index, &states[i]));
    TSVM_TRY(tsvm_narrow(call, layer_out, 1, direction * width, width, &out));
    if (tsvm_numel(out) == 0 || unit.width == 0)
        return tsvm_fill_with(call, out, tsvm_of_int(0));
    return (tsvm_is_recording(call) ? record_direction : run_direction)(
        call, &unit, &net->order, direction == 1, input, states, out);
}

/* From the rows of every step to the last layer's. */
static tsvm_status *run_network(tsvm_op_call *call, const network *net, tsvm_tensor **rows) {
    TSVM_TRY(tsvm_cast(call, *rows, tsvm_compute_dtype(net->dtype), rows));
    int64_t size[] = {(*rows)->size[0], net->directions * net->states[HIDDEN]->size[2]};
    for (int64_t layer = 0; layer < net->layers; layer++) {
        tsvm_tensor *out;
        TSVM_TRY(tsvm_empty(call, (*rows)->dtype, 2, size, &out));
        if (layer > 0 && net->dropout > 0) {
            TSVM_TRY(tsvm_draw(call, out, TSVM_RANDOM_BERNOULLI, 1 - net->dropout,
                               1 / (1 - net->dropout)));
            TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, *rows, out, rows));
        }
        for (int64_t direction = 0; direction < net->directions; direction++) {
            size_t mark = tsvm_exec_mark(call->exec);
            TSVM_TRY(run_cell_of(call, net, layer * net->directions + direction, *rows, out));
            tsvm_exec_release_to(call->exec, mark);
        }
        *rows = out;
    }
    return tsvm_cast(call, *rows, net->dtype, rows);
}

/* The rows of a packed sequence stay on their device, and its batch sizes on the host. */
static tsvm_status *read_ragged(tsvm_op_call *call, const tsvm_tensor *data, network *net) {
    call->device = tsvm_device_of(data);
    TSVM_TRY(tsvm_expect_rank(data, "data", 2, 2));
    TSVM_TRY(tsvm_read_batch_sizes(call, tsvm_arg_tensor(call, 1), data, &net->order.batch_sizes));
    net->order.steps = tsvm_arg_tensor(call, 1)->size[0];
    net->order.batch = net->order.batch_sizes[0];
    TSVM_TRY(read_network(call, 2, net));
    for (size_t i = 0; i < net->parameters->count; i++) {
        tsvm_device device = tsvm_device_of(net->parameters->items[i].tensor);
        if (!tsvm_same_device(device, call->device))
            return tsvm_error(TSVM_ERR_DEVICE, "expected weights on %s, but got one on %s",
                              tsvm_device_name(call->device), tsvm_device_name(device));
    }
    return NULL;
}

static tsvm_status *run_layers(tsvm_op_call *call, int32_t variant) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    network net = {.kind = variant & KIND_BITS, .dtype = x->dtype};
    TSVM_TRY(tsvm_expect_floating(x, "input"));
    if (variant & RAGGED) {
        TSVM_TRY(read_ragged(call, x, &net));
        TSVM_TRY(run_network(call, &net, &x));
    } else {
        bool batch_first = tsvm_arg_bool(call, 8);
        TSVM_TRY(tsvm_expect_rank(x, "input", 3, 3));
        if (batch_first)
            TSVM_TRY(tsvm_transpose(call, x, 0, 1, &x));
        net.order = (schedule){x->size[0], x->size[1]};
        if (net.order.steps == 0)
            return tsvm_error(TSVM_ERR_SHAPE, "expected a sequence of at least one step");
        TSVM_TRY(read_network(call, 1, &net));
        TSVM_TRY(tsvm_flatten(call, x, 0, 1, &x));
        TSVM_TRY(run_network(call, &net, &x));
        TSVM_TRY(tsvm_reshape(call, x, 3, (int64_t[]){net.order.steps, net.order.batch, x->size[1]},
                              &x));
        if (batch_first)
            TSVM_TRY(tsvm_transpose(call, x, 0, 1, &x));
    }
    TSVM_TRY(tsvm_return_tensor(call, x));
    for (int i = 0; i < state_count(net.kind); i++) {
        TSVM_TRY(tsvm_cast(call, net.states[i], net.dtype, &x));
        TSVM_TRY(tsvm_return_tensor(call, x));
    }
    return NULL;
}

static tsvm_status *op_recur(tsvm_op_call *call) {
    int32_t variant = call->op->variant;
    return variant & ONE_STEP ? run_one_step(call, variant & KIND_BITS) : run_layers(call, variant);
}

const tsvm_op_def tsvm_recurrent_ops[] = {
    {"aten::lstm.input(Tensor input, Tensor[] hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional, bool batch_first) -> (Tensor, Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM, TSVM_CELL_LSTM, .gives = TSVM_GIVES_SAME},
    {"aten::lstm.data(Tensor data, Tensor batch_sizes @host, Tensor[] hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional) -> (Tensor, Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_CELL_LSTM | RAGGED},
    {"aten::gru.input(Tensor input, Tensor hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM, TSVM_CELL_GRU, .gives = TSVM_GIVES_SAME},
    {"aten::gru.data(Tensor data, Tensor batch_sizes @host, Tensor hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional) -> (Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_CELL_GRU | RAGGED},
    {"aten::rnn_tanh.input(Tensor input, Tensor hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM, TSVM_CELL_TANH},
    {"aten::rnn_tanh.data(Tensor data, Tensor batch_sizes @host, Tensor hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional) -> (Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_CELL_TANH | RAGGED},
    {"aten::rnn_relu.input(Tensor input, Tensor hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM, TSVM_CELL_RELU},
    {"aten::rnn_relu.data(Tensor data, Tensor batch_sizes @host, Tensor hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional) -> (Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_CELL_RELU | RAGGED},
    {"tsvm::narrow_lstm.input(Tensor input, Tensor[] hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional, bool batch_first, Tensor?[] qparams, bool reduce_range) -> (Tensor, Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM, TSVM_CELL_LSTM | NARROW, .gives = TSVM_GIVES_SAME,
     .shown_name = "aten::quantized_lstm"},
    {"tsvm::narrow_lstm.data(Tensor data, Tensor batch_sizes @host, Tensor[] hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional, Tensor?[] qparams, bool reduce_range) -> (Tensor, Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_CELL_LSTM | RAGGED | NARROW,
     .shown_name = "aten::quantized_lstm"},
    {"tsvm::narrow_gru.input(Tensor input, Tensor hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional, bool batch_first, Tensor?[] qparams, bool reduce_range) -> (Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM, TSVM_CELL_GRU | NARROW, .gives = TSVM_GIVES_SAME,
     .shown_name = "aten::quantized_gru"},
    {"tsvm::narrow_gru.data(Tensor data, Tensor batch_sizes @host, Tensor hx, Tensor[] params @weight, bool has_biases, int num_layers, float dropout, bool train @training, bool bidirectional, Tensor?[] qparams, bool reduce_range) -> (Tensor, Tensor)",
     op_recur, TSVM_OP_RANDOM | TSVM_OP_ANY_DEVICE, TSVM_CELL_GRU | RAGGED | NARROW,
     .shown_name = "aten::quantized_gru"},
    {"aten::lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih @weight, Tensor w_hh @weight, Tensor? b_ih=None, Tensor? b_hh=None) -> (Tensor, Tensor)",
     op_recur, 0, TSVM_CELL_LSTM | ONE_STEP, .gives = TSVM_GIVES_SAME,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::gru_cell(Tensor input, Tensor hx, Tensor w_ih @weight, Tensor w_hh @weight, Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor",
     op_recur, 0, TSVM_CELL_GRU | ONE_STEP, .gives = TSVM_GIVES_SAME,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::rnn_tanh_cell(Tensor input, Tensor hx, Tensor w_ih @weight, Tensor w_hh @weight, Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor",
     op_recur, 0, TSVM_CELL_TANH | ONE_STEP, .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::rnn_relu_cell(Tensor input, Tensor hx, Tensor w_ih @weight, Tensor w_hh @weight, Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor",
     op_recur, 0, TSVM_CELL_RELU | ONE_STEP, .autocast = TSVM_AUTOCAST_LOWER},
    {0},
};
