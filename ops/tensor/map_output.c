/* Chooses the strides and the memory of the output of a map. */
#include "ops/compute/primitives/iterator.h"
#include "ops/tensor/map.h"

typedef struct {
    const tsvm_tensor *const *inputs;
    int count;
    tsvm_dtype dtype;
    int rank;
    const int64_t *size, *stride;
} wanted_output;

static bool can_receive(const wanted_output *wanted, const tsvm_tensor *tensor) {
    if (tensor->dtype != wanted->dtype || tensor->rank != wanted->rank)
        return false;
    for (int d = 0; d < wanted->rank; d++)
        if (tensor->size[d] != wanted->size[d] || (tensor->stride[d] == 0 && tensor->size[d] > 1))
            return false;
    for (int k = 0; k < wanted->count; k++)
        if (wanted->inputs[k] && !tsvm_can_write_while_reading(tensor, wanted->inputs[k]))
            return false;
    return true;
}

static tsvm_status *choose_output(tsvm_op_call *call, const wanted_output *wanted, bool last,
                                  tsvm_tensor **out) {
    if (last && call->destination && can_receive(wanted, call->destination)) {
        *out = call->destination;
        return NULL;
    }
    for (int k = 0; last && !call->destination && k < wanted->count; k++) {
        const tsvm_tensor *input = wanted->inputs[k];
        if (input && tsvm_is_dying(input) && can_receive(wanted, input) && input->offset == 0 &&
            tsvm_has_strides(input, wanted->stride)) {
            *out = (tsvm_tensor *)input;
            return NULL;
        }
    }
    return tsvm_empty_strided(call, wanted->dtype, wanted->rank, wanted->size, wanted->stride, out);
}

static tsvm_status *loop_for_any_map(tsvm_op_call *call, tsvm_loop *loop, wanted_output wanted,
                                     bool last, tsvm_tensor **out) {
    tsvm_ints shape;
    shape.at[0] = shape.count = 0;
    bool contiguous = true;
    for (int k = 0; k < wanted.count; k++)
        if (wanted.inputs[k])
            TSVM_TRY(tsvm_broadcast_with(&shape, wanted.inputs[k]));
    tsvm_loop_start(loop, shape.count, shape.at);
    for (int k = 0; k < wanted.count; k++) {
        const tsvm_tensor *input = wanted.inputs[k];
        tsvm_loop_set(loop, 1 + k, input);
        contiguous = contiguous && input && tsvm_same_sizes(input, wanted.inputs[0]) &&
                     tsvm_is_contiguous(input);
    }
    int order[TSVM_MAX_RANK];
    int64_t stride[TSVM_MAX_RANK], step;
    TSVM_TRY(tsvm_check_sizes(shape.count, shape.at, &step));
    tsvm_loop_order_dims(loop, contiguous ? loop->count : 1, order);
    step = 1;
    for (int i = 0; i < shape.count; i++) {
        stride[shape.count - 1 - order[i]] = step;
        step *= tsvm_max(loop->size[order[i]], 1);
    }
    wanted.rank = shape.count;
    wanted.size = shape.at;
    wanted.stride = stride;
    TSVM_TRY(choose_output(call, &wanted, last, out));
    tsvm_loop_set(loop, 0, *out);
    tsvm_loop_finish_map(loop);
    return NULL;
}

tsvm_status *tsvm_loop_for_map(tsvm_op_call *call, tsvm_loop *loop,
                               const tsvm_tensor *const *inputs, int count, tsvm_dtype dtype,
                               bool last, tsvm_tensor **out) {
    wanted_output wanted = {inputs, count, dtype};
    const tsvm_tensor *leader = tsvm_flat_leader(inputs, count), *destination = call->destination;
    if (!leader || (destination && destination != leader))
        return loop_for_any_map(call, loop, wanted, last, out);
    wanted.rank = leader->rank;
    wanted.size = leader->size;
    wanted.stride = leader->stride;
    TSVM_TRY(choose_output(call, &wanted, last, out));
    tsvm_loop_set_flat(loop, *out, inputs, count);
    return NULL;
}
