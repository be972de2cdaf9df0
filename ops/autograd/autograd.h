/* Reverse-mode differentiation, for the operators that ask for it. docs/gradients.md has the rules,
 * and docs/architecture.md the design. */
#pragma once

#include "vm/operator/call.h"

extern const tsvm_autograd tsvm_reverse_mode;

typedef struct {
    const tsvm_value *outputs;
    const tsvm_value *seeds; /* NULL, or for each output None or its gradient */
    size_t output_count;
    bool retains_graph, creates_graph;
} tsvm_backward_request;

/* torch.autograd.grad. Fills `gradients` with a new reference for each input, or None where the
 * outputs don't depend on it. */
tsvm_status *tsvm_find_gradients(tsvm_op_call *call, const tsvm_backward_request *request,
                                 const tsvm_value *inputs, size_t count, tsvm_value *gradients);
/* torch.autograd.backward: adds to `.grad` of every leaf. */
tsvm_status *tsvm_accumulate_gradients(tsvm_op_call *call, const tsvm_backward_request *request);

/* A copy of `x` whose gradient is divided on its way back, for a handler that is recording. As for
 * PyTorch's embedding, a higher order takes no account of that division. */
tsvm_status *tsvm_with_divided_gradient(tsvm_op_call *call, const tsvm_tensor *x,
                                        const tsvm_tensor *divisors, tsvm_tensor **out);

/* Makes a floating tensor that has no history a leaf. */
tsvm_status *tsvm_make_leaf(tsvm_op_call *call, tsvm_tensor *tensor);
