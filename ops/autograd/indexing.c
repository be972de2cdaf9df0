/* Gathers and scatters. Each is the other's derivative, with the same selection. */
#include "ops/autograd/autograd.h"
#include "ops/autograd/nodes.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/reduce.h"

enum { TABLE, SOURCE };
enum { OFFSETS, SAVED_TABLE, SAVED_SOURCE, SAVED_RESULT, SLOTS };

/* A selection that can be moved to any tensor with the strides of some layout. */
typedef struct {
    tsvm_pairs selection;
    int64_t start; /* in elements, from the first of that layout */
    tsvm_combine combine;
} region;

/* Whether the selection's tensors are known. Starting it exposed the table, which this undoes. */
static bool take_over(const tsvm_op_call *call, const tsvm_pairs *selection) {
    const tsvm_tensor *table = selection->table_tensor;
    if (!table || table->dtype != selection->dtype ||
        (uintptr_t)selection->table - (uintptr_t)table->storage->data > table->storage->bytes ||
        (selection->offsets && !selection->offsets_tensor))
        return false;
    tsvm_tape *tape = call->exec->tape;
    tsvm_tape_variable *base = tsvm_base_of(tape, table);
    if (base && base->exposed_at == tape->operator_start) {
        base->exposed_at = 0;
        tape->exposures--;
    }
    return true;
}

static tsvm_status *save_region(tsvm_op_call *call, tsvm_tape_node *node,
                                const tsvm_pairs *selection, const tsvm_tensor *layout,
                                tsvm_combine combine) {
    ptrdiff_t bytes = (char *)selection->table - (char *)selection->table_tensor->storage->data;
    int64_t start = bytes / (ptrdiff_t)tsvm_element_size(selection->dtype) - layout->offset;
    *(region *)node->details = (region){*selection, start, combine};
    return tsvm_save_tensor(call, node, OFFSETS, selection->offsets_tensor);
}

static tsvm_status *select_in(tsvm_op_call *call, const tsvm_tape_node *node,
                              const tsvm_tensor *table, tsvm_pairs *out) {
    const region *saved = node->details;
    tsvm_tensor *offsets = NULL;
    if (saved->selection.offsets)
        TSVM_TRY(tsvm_load_tensor(call, node, OFFSETS, &offsets));
    *out = saved->selection;
    out->table_tensor = table;
    out->offsets_tensor = offsets;
    out->offsets = offsets ? tsvm_address(offsets) : NULL;
    out->table =
        (char *)tsvm_address(table) + saved->start * (int64_t)tsvm_element_size(table->dtype);
    return NULL;
}

static tsvm_status *gather_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                    tsvm_tensor *gradient) {
    tsvm_tensor *buffer;
    tsvm_pairs selection;
    if (tsvm_numel(gradient) == 0) {
        /* Zeros that have a history, for a higher order. */
        const tsvm_tensor *table = &node->inputs[TABLE]->layout;
        TSVM_TRY(tsvm_sum(call, gradient, TSVM_ALL_DIMS, false, &gradient));
        TSVM_TRY(tsvm_expand(call, gradient, table->rank, table->size, &gradient));
        return tsvm_pass(call, node, TABLE, gradient);
    }
    TSVM_TRY(tsvm_gradient_buffer(call, node->inputs[TABLE], &buffer));
    TSVM_TRY(select_in(call, node, buffer, &selection));
    return tsvm_scatter_from(call, &selection, gradient, TSVM_COMBINE_ADD);
}

tsvm_status *tsvm_record_gather(tsvm_op_call *call, const tsvm_pairs *selection,
                                const tsvm_tensor *target) {
    tsvm_tape *tape = call->exec->tape;
    const tsvm_tensor *table = selection->table_tensor;
    tsvm_tape_node *base = take_over(call, selection) ? tsvm_history_of(tape, table) : NULL, *node;
    TSVM_TRY(tsvm_protect_saved(call, target));
    if (!base) {
        TSVM_TRY(tsvm_is_tracked(call, target) ? tsvm_give_up(call) : NULL);
        return TSVM_UNRECORDED(call, tsvm_gather_into(call, selection, target));
    }
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_gather_into(call, selection, target)));
    if (base->layout.dtype != table->dtype || !tsvm_lies_within(table, &base->layout))
        return tsvm_give_up(call);
    TSVM_TRY(tsvm_new_node(call, gather_backward, NULL, 1, 1, sizeof(region), &node));
    node->inputs[TABLE] = tsvm_tape_retain(base);
    node->view = tsvm_tape_retain(tsvm_variable_of(tape, table)->view);
    TSVM_TRY(save_region(call, node, selection, &base->layout, TSVM_COMBINE_ASSIGN));
    return tsvm_attach_in_place(call, node, target);
}

static tsvm_status *divided_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                     tsvm_tensor *gradient) {
    tsvm_tensor *divisors, *divided;
    tsvm_tape_node *step;
    TSVM_TRY(tsvm_load_tensor(call, node, 0, &divisors));
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_binary(call, TSVM_MAP_DIV, gradient, divisors, &divided)));
    if (tsvm_is_recording(call) && tsvm_is_tracked(call, gradient)) {
        TSVM_TRY(tsvm_new_node(call, tsvm_identity_backward, (const tsvm_tensor *[]){gradient}, 1,
                               0, 0, &step));
        TSVM_TRY(tsvm_attach(call, step, divided));
    }
    return tsvm_pass(call, node, 0, divided);
}

tsvm_status *tsvm_with_divided_gradient(tsvm_op_call *call, const tsvm_tensor *x,
                                        const tsvm_tensor *divisors, tsvm_tensor **out) {
    tsvm_tape_node *node;
    TSVM_TRY(tsvm_new_node(call, divided_backward, &x, 1, 1, 0, &node));
    TSVM_TRY(tsvm_save_tensor(call, node, 0, divisors));
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_clone(call, x, out)));
    return tsvm_attach(call, node, *out);
}

/* What the node's selection picks from a tensor of its sizes. */
static tsvm_status *pick(tsvm_op_call *call, const tsvm_tape_node *node, tsvm_tensor *table,
                         tsvm_tensor **out) {
    tsvm_pairs selection;
    if (memcmp(table->stride, node->layout.stride, table->rank * sizeof(int64_t)) != 0)
        TSVM_TRY(tsvm_make_writable(call, node, &table));
    TSVM_TRY(select_in(call, node, table, &selection));
    return tsvm_gather_new(call, &selection, out);
}

/* Replaces `*table` by itself with `source` combined into the node's selection. */
static tsvm_status *put(tsvm_op_call *call, const tsvm_tape_node *node, const tsvm_tensor *source,
                        tsvm_combine combine, tsvm_tensor **table) {
    tsvm_pairs selection;
    TSVM_TRY(tsvm_make_writable(call, node, table));
    TSVM_TRY(select_in(call, node, *table, &selection));
    return tsvm_scatter_from(call, &selection, source, combine);
}

static tsvm_status *scatter_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                     tsvm_tensor *gradient) {
    tsvm_tensor *part;
    if (tsvm_wants(node, SOURCE)) {
        TSVM_TRY(pick(call, node, gradient, &part));
        TSVM_TRY(tsvm_pass(call, node, SOURCE, part));
    }
    if (tsvm_wants(node, TABLE) && ((region *)node->details)->combine == TSVM_COMBINE_ASSIGN) {
        TSVM_TRY(tsvm_zeros(call, gradient->dtype, 0, NULL, &part));
        TSVM_TRY(put(call, node, part, TSVM_COMBINE_ASSIGN, &gradient));
    }
    return tsvm_pass(call, node, TABLE, gradient);
}

static tsvm_status *ones_where_equal(tsvm_op_call *call, const tsvm_tensor *a, tsvm_value b,
                                     tsvm_tensor **out) {
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_EQ, a, b, out));
    return tsvm_cast(call, *out, a->dtype, out);
}

/* The elements that equal a result share its gradient. */
static tsvm_status *share_among_extremes(tsvm_op_call *call, tsvm_tape_node *node,
                                         tsvm_tensor *const *saved, tsvm_tensor *gradient) {
    tsvm_tensor *result = saved[SAVED_RESULT], *kept, *won, *counts, *part;
    TSVM_TRY(ones_where_equal(call, saved[SAVED_TABLE], tsvm_of_tensor(result), &kept));
    TSVM_TRY(pick(call, node, result, &won));
    TSVM_TRY(ones_where_equal(call, saved[SAVED_SOURCE], tsvm_of_tensor(won), &won));
    TSVM_TRY(tsvm_clone(call, kept, &counts));
    TSVM_TRY(put(call, node, won, TSVM_COMBINE_ADD, &counts));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, gradient, counts, &gradient));
    TSVM_TRY(tsvm_times(call, gradient, kept, &part));
    TSVM_TRY(tsvm_pass(call, node, TABLE, part));
    TSVM_TRY(pick(call, node, gradient, &part));
    TSVM_TRY(tsvm_times(call, part, won, &part));
    return tsvm_pass(call, node, SOURCE, part);
}

/* A factor's gradient is the product of the others: a quotient, unless the factor is zero. */
static tsvm_status *share_among_factors(tsvm_op_call *call, tsvm_tape_node *node,
                                        tsvm_tensor *const *saved, tsvm_tensor *gradient) {
    tsvm_tensor *source = saved[SAVED_SOURCE], *is_zero, *nonzero, *zeros = NULL, *others, *part;
    TSVM_TRY(tsvm_clone(call, gradient, &part));
    TSVM_TRY(put(call, node, source, TSVM_COMBINE_MULTIPLY, &part));
    TSVM_TRY(tsvm_pass(call, node, TABLE, part));
    TSVM_TRY(ones_where_equal(call, source, tsvm_of_int(0), &is_zero));
    TSVM_TRY(tsvm_replace_where(call, is_zero, 1, source, &nonzero));
    TSVM_TRY(put(call, node, is_zero, TSVM_COMBINE_ADD, &zeros));
    TSVM_TRY(tsvm_with_number(call, TSVM_MAP_GT, zeros, 1, &zeros));
    TSVM_TRY(tsvm_times(call, gradient, saved[SAVED_TABLE], &others));
    TSVM_TRY(put(call, node, nonzero, TSVM_COMBINE_MULTIPLY, &others));
    TSVM_TRY(tsvm_replace_where(call, zeros, 0, others, &others));
    TSVM_TRY(pick(call, node, others, &others));
    TSVM_TRY(tsvm_times(call, gradient, saved[SAVED_RESULT], &part));
    TSVM_TRY(pick(call, node, part, &part));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, part, nonzero, &part));
    TSVM_TRY(tsvm_where(call, is_zero, tsvm_of_tensor(others), tsvm_of_tensor(part), &part));
    return tsvm_pass(call, node, SOURCE, part);
}

static tsvm_status *merge_backward(tsvm_op_call *call, tsvm_tape_node *node,
                                   tsvm_tensor *gradient) {
    tsvm_tensor *saved[SLOTS];
    for (int slot = SAVED_TABLE; slot < SLOTS; slot++)
        TSVM_TRY(tsvm_load_tensor(call, node, slot, &saved[slot]));
    return ((region *)node->details)->combine == TSVM_COMBINE_MULTIPLY
               ? share_among_factors(call, node, saved, gradient)
               : share_among_extremes(call, node, saved, gradient);
}

/* A product or an extreme needs the table before and after, so it is worked out in a copy. */
static tsvm_status *record_merge(tsvm_op_call *call, const tsvm_pairs *selection,
                                 const tsvm_tensor *source, tsvm_combine combine) {
    const tsvm_tensor *table = selection->table_tensor;
    tsvm_tape_node *node;
    tsvm_tensor *result;
    tsvm_pairs in_result;
    TSVM_TRY(tsvm_new_node(call, merge_backward, (const tsvm_tensor *[]){table, source}, 2, SLOTS,
                           sizeof(region), &node));
    TSVM_TRY(save_region(call, node, selection, table, combine));
    TSVM_TRY(tsvm_save_tensor(call, node, SAVED_TABLE, table));
    TSVM_TRY(tsvm_save_tensor(call, node, SAVED_SOURCE, source));
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_clone(call, table, &result)));
    TSVM_TRY(select_in(call, node, result, &in_result));
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_scatter_from(call, &in_result, source, combine)));
    TSVM_TRY(tsvm_attach(call, node, result));
    TSVM_TRY(tsvm_save_tensor(call, node, SAVED_RESULT, result));
    return tsvm_copy_into(call, table, result);
}

tsvm_status *tsvm_record_scatter(tsvm_op_call *call, const tsvm_pairs *selection,
                                 const tsvm_tensor *source, tsvm_combine combine) {
    const tsvm_tensor *table = selection->table_tensor;
    bool is_linear = combine == TSVM_COMBINE_ASSIGN || combine == TSVM_COMBINE_ADD;
    if (!take_over(call, selection) || !(is_linear || tsvm_is_dense(table))) {
        bool is_tracked = tsvm_is_tracked(call, source) || tsvm_is_tracked(call, table);
        TSVM_TRY(is_tracked && selection->dtype != TSVM_INT64 ? tsvm_give_up(call) : NULL);
        return TSVM_UNRECORDED(call, tsvm_scatter_from(call, selection, source, combine));
    }
    tsvm_tensor *read; /* the elements that are scattered, in the selection's shape */
    TSVM_TRY(tsvm_alias(call, source, &read));
    read->rank = (int16_t)selection->rank;
    tsvm_selection_sizes(selection, read->size);
    for (int d = 0; d < selection->rank; d++)
        read->stride[d] = tsvm_broadcast_stride(source, selection->rank, d);
    if (!is_linear && (tsvm_is_tracked(call, source) || tsvm_is_tracked(call, table)))
        return record_merge(call, selection, read, combine);
    tsvm_tape_node *written, *node;
    TSVM_TRY(tsvm_node_of(call, read, &written));
    TSVM_TRY(tsvm_protect_saved(call, table));
    TSVM_TRY(TSVM_UNRECORDED(call, tsvm_scatter_from(call, selection, source, combine)));
    TSVM_TRY(tsvm_new_write(call, scatter_backward, table, written, 1, sizeof(region), &node));
    if (!node)
        return NULL;
    TSVM_TRY(save_region(call, node, selection, &node->layout, combine));
    return tsvm_replace_history(call, table, node);
}
