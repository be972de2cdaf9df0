/* Views, and writes through them. Whatever made a view, it is a region of its base's memory, so one
 * rule reads a region and one writes it. */
#include "ops/autograd/nodes.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"

bool tsvm_same_layout(const tsvm_tensor *a, const tsvm_tensor *b) {
    bool same = a->offset == b->offset && a->rank == b->rank;
    for (int d = 0; same && d < a->rank; d++)
        same = a->size[d] == b->size[d] && (a->size[d] == 1 || a->stride[d] == b->stride[d]);
    return same;
}

/* The dimensions, from the largest stride to the smallest. */
static void order_dims(const tsvm_tensor *x, int64_t *order) {
    for (int d = 0, at; d < x->rank; d++) {
        for (at = d; at > 0 && x->stride[order[at - 1]] < x->stride[d]; at--)
            order[at] = order[at - 1];
        order[at] = d;
    }
}

bool tsvm_may_overlap_itself(const tsvm_tensor *tensor) {
    int64_t order[TSVM_MAX_RANK], reach = 1;
    order_dims(tensor, order);
    for (int i = tensor->rank - 1; i >= 0 && tsvm_numel(tensor) > 0; i--) {
        int64_t size = tensor->size[order[i]], stride = tensor->stride[order[i]];
        if (size > 1 && stride < reach)
            return true;
        reach += (size - 1) * stride;
    }
    return false;
}

static int64_t end_of(const tsvm_tensor *x) {
    int64_t end = x->offset + 1;
    for (int d = 0; d < x->rank; d++)
        end += (x->size[d] - 1) * x->stride[d];
    return end;
}

bool tsvm_lies_within(const tsvm_tensor *view, const tsvm_tensor *base) {
    return tsvm_numel(view) == 0 ||
           (tsvm_numel(base) > 0 && view->offset >= base->offset && end_of(view) <= end_of(base));
}

/* Whether `view` has each element of `base` once. */
static bool covers(const tsvm_tensor *view, const tsvm_tensor *base) {
    return view->offset == base->offset && tsvm_numel(view) == tsvm_numel(base) &&
           tsvm_is_dense(view) && tsvm_is_dense(base);
}

/* Takes elements that go with the layout `from` to where they belong in `to`, which covers it. */
static tsvm_status *rearrange(tsvm_op_call *call, const tsvm_tensor *from, const tsvm_tensor *to,
                              tsvm_tensor **x) {
    if (tsvm_same_layout(from, to))
        return NULL;
    if (tsvm_is_contiguous(from) && tsvm_is_contiguous(to))
        return tsvm_reshape_like(call, *x, to, x);
    int64_t order[TSVM_MAX_RANK], size[TSVM_MAX_RANK], back[TSVM_MAX_RANK];
    order_dims(from, order);
    TSVM_TRY(tsvm_permute(call, *x, order, x));
    order_dims(to, order);
    for (int d = 0; d < to->rank; d++) {
        size[d] = to->size[order[d]];
        back[order[d]] = d;
    }
    TSVM_TRY(tsvm_reshape(call, *x, to->rank, size, x));
    return tsvm_permute(call, *x, back, x);
}

/* `buffer` has the strides of `base`. */
static tsvm_status *view_in(tsvm_op_call *call, const tsvm_tensor *buffer, const tsvm_tensor *base,
                            const tsvm_tensor *view, tsvm_tensor **out) {
    int64_t offset = tsvm_numel(view) ? buffer->offset + view->offset - base->offset : 0;
    return tsvm_as_strided(call, buffer, view->rank, view->size, view->stride, offset, out);
}

tsvm_status *tsvm_region_of(tsvm_op_call *call, const tsvm_tape_node *base, const tsvm_tensor *view,
                            tsvm_tensor *gradient, tsvm_tensor **out) {
    *out = gradient;
    if (tsvm_same_layout(view, &base->layout) || covers(view, &base->layout))
        return rearrange(call, &base->layout, view, out);
    TSVM_TRY(tsvm_make_writable(call, base, out));
    return view_in(call, *out, &base->layout, view, out);
}

static tsvm_status *add_into(tsvm_op_call *call, tsvm_tensor *target, const tsvm_tensor *added) {
    if (tsvm_may_overlap_itself(target)) {
        tsvm_pairs selection;
        tsvm_select_all(&selection, target);
        return tsvm_scatter_from(call, &selection, added, TSVM_COMBINE_ADD);
    }
    tsvm_value operands[] = {tsvm_of_tensor(target), tsvm_of_tensor(added)};
    tsvm_tensor *sum;
    call->destination = target;
    tsvm_status *status =
        tsvm_apply_formula(call, TSVM_MAP_ADD, operands, target->dtype, true, &sum);
    call->destination = NULL;
    return status || sum == target ? status : tsvm_copy_into(call, target, sum);
}

tsvm_status *tsvm_view_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    tsvm_tape_node *base = node->inputs[0];
    tsvm_tensor view = node->layout, *buffer;
    if (tsvm_same_layout(&view, &base->layout))
        return tsvm_pass(call, node, 0, gradient);
    uint32_t repeats = 0;
    for (int d = 0; d < view.rank; d++) {
        if (view.stride[d] == 0 && view.size[d] > 1) {
            repeats |= 1U << d;
            view.size[d] = 1;
        }
    }
    if (repeats)
        TSVM_TRY(tsvm_sum(call, gradient, repeats, true, &gradient));
    if (covers(&view, &base->layout)) {
        TSVM_TRY(rearrange(call, &view, &base->layout, &gradient));
        return tsvm_pass(call, node, 0, gradient);
    }
    TSVM_TRY(tsvm_gradient_buffer(call, base, &buffer));
    TSVM_TRY(view_in(call, buffer, &base->layout, &view, &buffer));
    return add_into(call, buffer, gradient);
}

/* ---- Writes -------------------------------------------------------------------------------- */

enum { BEFORE, SOURCE };

static int64_t elements_stored(const tsvm_tensor *x) {
    return (int64_t)(x->storage->bytes / tsvm_element_size(x->dtype));
}

static bool fills_storage(const tsvm_tensor *x) {
    return x->offset == 0 && tsvm_numel(x) == elements_stored(x) && tsvm_is_dense(x);
}

tsvm_status *tsvm_new_write(tsvm_op_call *call, tsvm_backward_fn *backward,
                            const tsvm_tensor *target, tsvm_tape_node *source, size_t saved_count,
                            size_t detail_bytes, tsvm_tape_node **out) {
    tsvm_tape_node *before = tsvm_history_of(call->exec->tape, target);
    *out = NULL;
    if ((!before && !source) || tsvm_dtype_category(target->dtype) < TSVM_FLOATING_DTYPE)
        return NULL;
    if (!tsvm_has_derivatives(target->dtype) ||
        (before &&
         (before->layout.dtype != target->dtype || !tsvm_lies_within(target, &before->layout))))
        return tsvm_give_up(call);
    TSVM_TRY(tsvm_new_node(call, backward, NULL, 2, saved_count, detail_bytes, out));
    tsvm_tape_node *node = *out;
    node->inputs[BEFORE] = tsvm_tape_retain(before);
    node->inputs[SOURCE] = tsvm_tape_retain(source);
    tsvm_set_layout(node, target);
    if (before) {
        node->layout = before->layout;
    } else if (!fills_storage(target)) {
        node->layout.rank = 1;
        node->layout.offset = 0;
        node->layout.size[0] = elements_stored(target);
        node->layout.stride[0] = 1;
    }
    return NULL;
}

tsvm_status *tsvm_replace_history(tsvm_op_call *call, const tsvm_tensor *target,
                                  tsvm_tape_node *node) {
    tsvm_tape *tape = call->exec->tape;
    if (!tsvm_base_of(tape, target))
        TSVM_TRY(tsvm_give_storage_variable(tape, target->storage));
    tsvm_tape_variable *base = tsvm_base_of(tape, target);
    tsvm_tape_node *before = base->node;
    base->node = tsvm_tape_retain(node);
    tsvm_tape_release(tape, before);
    return NULL;
}

static tsvm_status *write_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                   tsvm_tensor *gradient) {
    const tsvm_tensor *written = node->details;
    tsvm_tensor *part;
    if (!tsvm_wants(node, BEFORE) || covers(written, &node->layout)) {
        TSVM_TRY(tsvm_region_of(call, node, written, gradient, &part));
        TSVM_TRY(tsvm_pass(call, node, SOURCE, part));
        return tsvm_pass_zeros(call, node, BEFORE);
    }
    TSVM_TRY(tsvm_make_writable(call, node, &gradient));
    TSVM_TRY(view_in(call, gradient, &node->layout, written, &part));
    if (tsvm_wants(node, SOURCE)) {
        tsvm_tensor *copy;
        TSVM_TRY(tsvm_clone(call, part, &copy));
        TSVM_TRY(tsvm_pass(call, node, SOURCE, copy));
    }
    TSVM_TRY(tsvm_fill_with(call, part, tsvm_of_int(0)));
    return tsvm_pass(call, node, BEFORE, gradient);
}

static tsvm_status *note_write(tsvm_op_call *call, const tsvm_tensor *target,
                               tsvm_tape_node *source) {
    tsvm_tape_node *node;
    TSVM_TRY(tsvm_new_write(call, write_backward, target, source, 0, sizeof *target, &node));
    if (!node)
        return NULL;
    *(tsvm_tensor *)node->details = *target;
    return tsvm_replace_history(call, target, node);
}

tsvm_status *tsvm_attach_in_place(tsvm_op_call *call, tsvm_tape_node *node,
                                  const tsvm_tensor *target) {
    const tsvm_tape_node *before = tsvm_history_of(call->exec->tape, target);
    tsvm_set_layout(node, target);
    bool is_whole = before
                        ? before->layout.dtype == target->dtype && covers(target, &before->layout)
                        : fills_storage(target);
    return is_whole && tsvm_has_derivatives(target->dtype)
               ? tsvm_replace_history(call, target, node)
               : note_write(call, target, node);
}

tsvm_status *tsvm_record_copy(tsvm_op_call *call, const tsvm_tensor *target, tsvm_value source) {
    tsvm_tape_node *read = NULL;
    if (source.kind == TSVM_TENSOR && tsvm_dtype_category(target->dtype) >= TSVM_FLOATING_DTYPE)
        TSVM_TRY(tsvm_node_of(call, source.tensor, &read));
    TSVM_TRY(tsvm_protect_saved(call, target));
    TSVM_TRY(TSVM_UNRECORDED(call, source.kind == TSVM_TENSOR
                                       ? tsvm_copy_into(call, target, source.tensor)
                                       : tsvm_fill_with(call, target, source)));
    return note_write(call, target, read);
}

/* ---- Joins --------------------------------------------------------------------------------- */

/* The details are the dimension, and then where each part starts along it. */
static tsvm_status *cat_backward(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *gradient) {
    const int64_t *details = node->details;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!tsvm_wants(node, i))
            continue;
        const tsvm_tensor *input = &node->inputs[i]->layout;
        tsvm_tensor *part;
        if (tsvm_numel(input) == 0) {
            TSVM_TRY(tsvm_pass_zeros(call, node, i));
            continue;
        }
        TSVM_TRY(tsvm_narrow(call, gradient, details[0], details[1 + i], input->size[details[0]],
                             &part));
        TSVM_TRY(tsvm_pass(call, node, i, part));
    }
    return NULL;
}

tsvm_status *tsvm_record_cat(tsvm_op_call *call, const tsvm_value *tensors, size_t count,
                             int64_t dim, tsvm_tensor **out) {
    const tsvm_tensor **inputs;
    bool is_tracked = false;
    TSVM_TRY(tsvm_scratch(call->exec, count, sizeof(tsvm_tensor *), &inputs));
    for (size_t i = 0; i < count; i++) {
        inputs[i] = tensors[i].tensor;
        is_tracked |= tsvm_is_tracked(call, inputs[i]);
    }
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_cat(call, tensors, count, dim, out)));
    if (!is_tracked)
        return NULL;
    tsvm_tape_node *node;
    TSVM_TRY(
        tsvm_new_node(call, cat_backward, inputs, count, 0, (1 + count) * sizeof(int64_t), &node));
    int64_t *details = node->details, at = 0;
    details[0] = dim < 0 ? dim + (*out)->rank : dim;
    for (size_t i = 0; i < count; i++) {
        details[1 + i] = at;
        at += tsvm_numel(inputs[i]) ? inputs[i]->size[details[0]] : 0;
    }
    return tsvm_attach(call, node, *out);
}
