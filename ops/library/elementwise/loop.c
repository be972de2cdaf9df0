/* Broadcasts operands, orders and merges their dimensions, and places the output of a map. */
#include "ops/library/elementwise/loop.h"

void tsvm_loop_start(tsvm_loop *loop, int rank, const int64_t *size) {
    loop->rank = rank;
    loop->count = 0;
    for (int d = 0; d < rank; d++)
        loop->size[d] = size[rank - 1 - d];
}

void tsvm_loop_set(tsvm_loop *loop, int at, const tsvm_tensor *tensor) {
    tsvm_operand *operand = &loop->operand[at];
    loop->count = (int32_t)tsvm_max(loop->count, at + 1);
    operand->data = tensor ? tsvm_data(tensor) : NULL;
    if (tensor)
        operand->dtype = tensor->dtype;
    for (int d = 0, own = tensor ? tensor->rank - 1 : -1; d < loop->rank; d++, own--)
        operand->stride[d] =
            own >= 0 && tensor->size[own] == loop->size[d] ? tensor->stride[own] : 0;
}

/* Positive where dimension `a` belongs outside `b`, negative where inside, and 0 where no operand
 * from `first` on has a say. */
static int compare_dims(const tsvm_loop *loop, int first, int a, int b) {
    for (int k = first; k < loop->count; k++) {
        const int64_t *stride = loop->operand[k].stride;
        if (stride[a] == 0 || stride[b] == 0)
            continue;
        if (stride[a] != stride[b])
            return stride[a] < stride[b] ? -1 : 1;
        if (loop->size[a] > loop->size[b])
            return 1;
    }
    return 0;
}

/* The comparison is not an order, so PyTorch's strides need exactly this insertion sort. */
static void order_dims(const tsvm_loop *loop, int first, int *order) {
    for (int i = 0; i < loop->rank; i++) {
        order[i] = i;
        for (int inner = i - 1, moved = i; inner >= 0; inner--) {
            int verdict = compare_dims(loop, first, order[inner], order[moved]);
            if (verdict < 0)
                break;
            if (verdict > 0) {
                order[moved] = order[inner];
                order[inner] = i;
                moved = inner;
            }
        }
    }
}

static void swap(int64_t *numbers, int a, int b) {
    int64_t kept = numbers[a];
    numbers[a] = numbers[b];
    numbers[b] = kept;
}

static void swap_dims(tsvm_loop *loop, int a, int b) {
    swap(loop->size, a, b);
    for (int k = 0; k < loop->count; k++)
        swap(loop->operand[k].stride, a, b);
}

static bool continues(const tsvm_loop *loop, int inner, int outer) {
    for (int k = 0; k < loop->count; k++) {
        const int64_t *stride = loop->operand[k].stride;
        if (stride[inner] * loop->size[inner] != stride[outer])
            return false;
    }
    return true;
}

void tsvm_loop_finish(tsvm_loop *loop) {
    int rank = 0;
    for (int d = 0; d < loop->rank; d++) {
        if (loop->size[d] == 1)
            continue;
        swap_dims(loop, rank, d);
        for (int at = rank++; at > 0 && compare_dims(loop, 0, at - 1, at) > 0; at--)
            swap_dims(loop, at - 1, at);
    }
    loop->rank = rank > 0;
    for (int d = 1; d < rank; d++) {
        if (continues(loop, loop->rank - 1, d))
            loop->size[loop->rank - 1] *= loop->size[d];
        else
            swap_dims(loop, loop->rank++, d);
    }
    for (; loop->rank < 2; loop->rank++) {
        loop->size[loop->rank] = 1;
        for (int k = 0; k < loop->count; k++)
            loop->operand[k].stride[loop->rank] = loop->rank == 0 && loop->operand[k].data;
    }
}

/* A transposed input has its own innermost dimension put second, for a blocked walk. */
static void finish_map(tsvm_loop *loop) {
    tsvm_loop_finish(loop);
    for (int k = 1; k < loop->count; k++) {
        const int64_t *stride = loop->operand[k].stride;
        for (int d = 2; stride[0] > 1 && d < loop->rank; d++) {
            if (stride[d] == 1) {
                swap_dims(loop, 1, d);
                return;
            }
        }
    }
}

static bool same_strides(const tsvm_tensor *tensor, const int64_t *stride) {
    for (int d = 0; d < tensor->rank; d++)
        if (tensor->stride[d] != stride[d])
            return false;
    return true;
}

bool tsvm_can_write_while_reading(const tsvm_tensor *out, const tsvm_tensor *input) {
    return out == input || !tsvm_may_overlap(out, input) ||
           (tsvm_data(out) == tsvm_data(input) && out->dtype == input->dtype &&
            tsvm_same_sizes(out, input) && same_strides(out, input->stride));
}

typedef struct {
    const tsvm_tensor *const *inputs;
    int count;
    tsvm_dtype dtype;
    int rank;
    const int64_t *size, *stride;
} wanted_output;

static bool can_receive(const wanted_output *wanted, const tsvm_tensor *tensor) {
    if (tensor->dtype != wanted->dtype || tensor->rank != wanted->rank || tensor->wrapped_number)
        return false;
    for (int d = 0; d < wanted->rank; d++)
        if (tensor->size[d] != wanted->size[d] || (tensor->stride[d] == 0 && tensor->size[d] > 1))
            return false;
    for (int k = 0; k < wanted->count; k++)
        if (wanted->inputs[k] && !tsvm_can_write_while_reading(tensor, wanted->inputs[k]))
            return false;
    return true;
}

static tsvm_status *place_output(tsvm_op_call *call, const wanted_output *wanted, bool last,
                                 tsvm_tensor **out) {
    if (last && call->destination && can_receive(wanted, call->destination)) {
        *out = call->destination;
        return NULL;
    }
    for (int k = 0; last && !call->destination && k < wanted->count; k++) {
        const tsvm_tensor *input = wanted->inputs[k];
        if (input && tsvm_is_dying(input) && can_receive(wanted, input) && input->offset == 0 &&
            same_strides(input, wanted->stride)) {
            *out = (tsvm_tensor *)input;
            return NULL;
        }
    }
    return tsvm_empty_strided(call, wanted->dtype, wanted->rank, wanted->size, wanted->stride, out);
}

/* Whether `x` has row-major strides, and the sizes of `leader` but for leading ones. */
static bool is_flat_with(const tsvm_tensor *x, const tsvm_tensor *leader) {
    int64_t stride = 1;
    int extra = leader->rank - x->rank;
    for (int d = x->rank - 1; extra >= 0 && d >= 0; stride *= x->size[d--])
        if (x->size[d] != leader->size[extra + d] || x->stride[d] != stride)
            return false;
    while (extra > 0 && leader->size[extra - 1] == 1)
        extra--;
    return extra == 0;
}

/* The first input, if one walk along memory serves them all: the common case. */
static const tsvm_tensor *flat_leader(const tsvm_tensor *const *inputs, int count) {
    static const tsvm_tensor rankless;
    const tsvm_tensor *leader = NULL;
    for (int k = 0; k < count; k++) {
        leader = leader ? leader : inputs[k];
        if (inputs[k] && !is_flat_with(inputs[k], leader))
            return NULL;
    }
    return leader ? leader : &rankless;
}

static void set_flat(tsvm_operand *operand, const tsvm_tensor *tensor) {
    operand->data = tensor ? tsvm_data(tensor) : NULL;
    operand->dtype = tensor ? tensor->dtype : operand->dtype;
    operand->stride[0] = tensor != NULL;
    operand->stride[1] = 0;
}

static void set_all_flat(tsvm_loop *loop, const tsvm_tensor *out, const tsvm_tensor *const *inputs,
                         int count) {
    loop->rank = 2;
    loop->count = 1 + count;
    loop->size[0] = tsvm_numel(out);
    loop->size[1] = 1;
    set_flat(&loop->operand[0], out);
    for (int k = 0; k < count; k++)
        set_flat(&loop->operand[1 + k], inputs[k]);
}

void tsvm_loop_for_copy(tsvm_loop *loop, const tsvm_tensor *target, const tsvm_tensor *source) {
    if (flat_leader((const tsvm_tensor *[]){target, source}, 2)) {
        set_all_flat(loop, target, &source, 1);
        return;
    }
    tsvm_loop_start(loop, target->rank, target->size);
    tsvm_loop_set(loop, 0, target);
    tsvm_loop_set(loop, 1, source);
    finish_map(loop);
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
    order_dims(loop, contiguous ? loop->count : 1, order);
    step = 1;
    for (int i = 0; i < shape.count; i++) {
        stride[shape.count - 1 - order[i]] = step;
        step *= tsvm_max(loop->size[order[i]], 1);
    }
    wanted.rank = shape.count;
    wanted.size = shape.at;
    wanted.stride = stride;
    TSVM_TRY(place_output(call, &wanted, last, out));
    tsvm_loop_set(loop, 0, *out);
    finish_map(loop);
    return NULL;
}

tsvm_status *tsvm_loop_for_map(tsvm_op_call *call, tsvm_loop *loop,
                               const tsvm_tensor *const *inputs, int count, tsvm_dtype dtype,
                               bool last, tsvm_tensor **out) {
    wanted_output wanted = {inputs, count, dtype};
    const tsvm_tensor *leader = flat_leader(inputs, count), *destination = call->destination;
    if (!leader || (destination && destination != leader))
        return loop_for_any_map(call, loop, wanted, last, out);
    wanted.rank = leader->rank;
    wanted.size = leader->size;
    wanted.stride = leader->stride;
    TSVM_TRY(place_output(call, &wanted, last, out));
    set_all_flat(loop, *out, inputs, count);
    return NULL;
}
