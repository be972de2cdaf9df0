/* Broadcasts operands, and orders and merges their dimensions. */
#include "ops/compute/primitives/iterator.h"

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
void tsvm_loop_order_dims(const tsvm_loop *loop, int first, int *order) {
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

void tsvm_loop_finish_map(tsvm_loop *loop) {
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

bool tsvm_can_write_while_reading(const tsvm_tensor *out, const tsvm_tensor *input) {
    return out == input || !tsvm_may_overlap(out, input) ||
           (tsvm_address(out) == tsvm_address(input) && out->dtype == input->dtype &&
            tsvm_same_sizes(out, input) && tsvm_has_strides(out, input->stride));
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

const tsvm_tensor *tsvm_flat_leader(const tsvm_tensor *const *inputs, int count) {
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

void tsvm_loop_set_flat(tsvm_loop *loop, const tsvm_tensor *out, const tsvm_tensor *const *inputs,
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
    if (tsvm_flat_leader((const tsvm_tensor *[]){target, source}, 2)) {
        tsvm_loop_set_flat(loop, target, &source, 1);
        return;
    }
    tsvm_loop_start(loop, target->rank, target->size);
    tsvm_loop_set(loop, 0, target);
    tsvm_loop_set(loop, 1, source);
    tsvm_loop_finish_map(loop);
}
