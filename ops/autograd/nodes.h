/* What a derivative is written with: making its node, and passing gradients on.
 *
 * Nodes are held like temporaries, so no path needs to release one. A rule is written with the
 * functions of ops/tensor, which record it in turn where a higher order is wanted. */
#pragma once

#include "ops/tensor/copy.h"
#include "ops/tensor/map.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"
#include "vm/device/tape.h"

/* ---- Recording ----------------------------------------------------------------------------- */

static inline bool tsvm_has_derivatives(tsvm_dtype dtype) {
    return dtype == TSVM_FLOAT32 || dtype == TSVM_FLOAT64;
}

/* Whether a gradient flows through a tensor, which may be NULL. */
static inline bool tsvm_is_tracked(const tsvm_op_call *call, const tsvm_tensor *tensor) {
    return tensor && tsvm_history_of(call->exec->tape, tensor);
}

/* Leaves the running operator without a derivative. */
static inline tsvm_status *tsvm_give_up(const tsvm_op_call *call) {
    call->exec->tape->exposures++;
    return NULL;
}

/* The node whose value is `tensor` as it is now. NULL for NULL, and where no gradient flows. */
tsvm_status *tsvm_node_of(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tape_node **out);

/* A node whose inputs are these tensors, of which any may be NULL. */
tsvm_status *tsvm_new_node(tsvm_op_call *call, tsvm_backward_fn *backward,
                           const tsvm_tensor *const *inputs, size_t input_count, size_t saved_count,
                           size_t detail_bytes, tsvm_tape_node **out);
void tsvm_set_layout(tsvm_tape_node *node, const tsvm_tensor *like);
/* Makes a fresh tensor the node's value. */
tsvm_status *tsvm_attach(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor *result);
/* Notes that the node's value, which has the layout of `target`, has been written there. */
tsvm_status *tsvm_attach_in_place(tsvm_op_call *call, tsvm_tape_node *node,
                                  const tsvm_tensor *target);

tsvm_status *tsvm_save(tsvm_op_call *call, tsvm_tape_node *node, int slot, tsvm_value value);
static inline tsvm_status *tsvm_save_tensor(tsvm_op_call *call, tsvm_tape_node *node, int slot,
                                            const tsvm_tensor *tensor) {
    return tsvm_save(call, node, slot, tsvm_of_tensor(tensor));
}
/* Comes before a recorded write. What the running operator has saved of that memory is copied. */
tsvm_status *tsvm_protect_saved(tsvm_op_call *call, const tsvm_tensor *target);

/* Whether nothing else can see a tensor or its memory. */
bool tsvm_is_private(const tsvm_tensor *tensor);
/* Such a tensor forgets its history, so that a result may overwrite it. */
void tsvm_forget_if_private(tsvm_tensor *tensor);

/* ---- Passing gradients back ---------------------------------------------------------------- */

/* What was saved, or an error if it has since been overwritten or freed. NULL stays NULL. */
tsvm_status *tsvm_load_saved(tsvm_op_call *call, const tsvm_tape_node *node, int slot,
                             tsvm_value *out);
tsvm_status *tsvm_load_tensor(tsvm_op_call *call, const tsvm_tape_node *node, int slot,
                              tsvm_tensor **out);

/* Whether an input leads to a tensor whose gradient was asked for. */
static inline bool tsvm_wants(const tsvm_tape_node *node, size_t input) {
    return node->inputs[input] && node->inputs[input]->flow.is_needed;
}

/* Adds to the gradient of an input that wants one. What was broadcast is summed, and the dtype and
 * the device become the input's. */
tsvm_status *tsvm_pass(tsvm_op_call *call, const tsvm_tape_node *node, size_t input,
                       tsvm_tensor *gradient);
/* The rule of a node whose value is its one input. */
tsvm_backward_fn tsvm_identity_backward;
tsvm_status *tsvm_pass_zeros(tsvm_op_call *call, const tsvm_tape_node *node, size_t input);
/* Replaces a gradient of the node by one that has the node's strides, and may be written. */
tsvm_status *tsvm_make_writable(tsvm_op_call *call, const tsvm_tape_node *node,
                                tsvm_tensor **gradient);
/* Such a tensor that holds the node's gradient so far, to be added to in place. */
tsvm_status *tsvm_gradient_buffer(tsvm_op_call *call, tsvm_tape_node *node, tsvm_tensor **out);
/* Works out the node's gradient, where it is pending. */
tsvm_status *tsvm_settle(tsvm_op_call *call, tsvm_tape_node *node);
void tsvm_clear_flow(tsvm_tape_node *node);

/* ---- Regions ------------------------------------------------------------------------------- */

bool tsvm_same_layout(const tsvm_tensor *a, const tsvm_tensor *b);
/* False only where no two elements share memory. */
bool tsvm_may_overlap_itself(const tsvm_tensor *tensor);
/* Whether all the memory that `view` reaches over lies within that of `base`. */
bool tsvm_lies_within(const tsvm_tensor *view, const tsvm_tensor *base);
/* The rule of a view, whose input is its base. */
tsvm_backward_fn tsvm_view_backward;
/* The part of a gradient of `base` that falls to one of its views. */
tsvm_status *tsvm_region_of(tsvm_op_call *call, const tsvm_tape_node *base, const tsvm_tensor *view,
                            tsvm_tensor *gradient, tsvm_tensor **out);
/* A node for all that `target` is a view of, as it will be after a write to `target`. Its first
 * input is that as it is now, and its second `source`. NULL where neither needs a gradient. */
tsvm_status *tsvm_new_write(tsvm_op_call *call, tsvm_backward_fn *backward,
                            const tsvm_tensor *target, tsvm_tape_node *source, size_t saved_count,
                            size_t detail_bytes, tsvm_tape_node **out);
/* Makes a node the history of `target`, and of all its views. */
tsvm_status *tsvm_replace_history(tsvm_op_call *call, const tsvm_tensor *target,
                                  tsvm_tape_node *node);

/* ---- Shorthands for rules ------------------------------------------------------------------ */

static inline tsvm_status *tsvm_times(tsvm_op_call *call, const tsvm_tensor *a,
                                      const tsvm_tensor *b, tsvm_tensor **out) {
    return tsvm_binary(call, TSVM_MAP_MUL, a, b, out);
}

static inline tsvm_status *tsvm_with_number(tsvm_op_call *call, tsvm_formula formula,
                                            const tsvm_tensor *a, double b, tsvm_tensor **out) {
    return tsvm_binary_number(call, formula, a, tsvm_of_float(b), out);
}

/* `x`, with `number` wherever `condition` holds. */
static inline tsvm_status *tsvm_replace_where(tsvm_op_call *call, const tsvm_tensor *condition,
                                              double number, const tsvm_tensor *x,
                                              tsvm_tensor **out) {
    tsvm_value operands[] = {tsvm_of_tensor(condition), tsvm_of_float(number), tsvm_of_tensor(x)};
    return tsvm_elementwise(call, TSVM_MAP_WHERE, operands, 3, out);
}

static inline tsvm_status *tsvm_reshape_like(tsvm_op_call *call, const tsvm_tensor *x,
                                             const tsvm_tensor *like, tsvm_tensor **out) {
    return tsvm_reshape(call, x, like->rank, like->size, out);
}
