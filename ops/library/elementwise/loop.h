/* The strided iterator: builds the tsvm_loop that a primitive walks. */
#pragma once

#include "ops/compute/primitives/loop.h"
#include "vm/operator/tensors.h"

/* With no operands yet. `size` is in a tensor's order, outermost first. */
void tsvm_loop_start(tsvm_loop *loop, int rank, const int64_t *size);
/* `tensor` must broadcast to the loop's sizes. NULL keeps the operand's dtype and constant. */
void tsvm_loop_set(tsvm_loop *loop, int at, const tsvm_tensor *tensor);
/* Orders the dimensions by the operands' strides, the first operand deciding first, and merges
 * them. The loop is then as a descriptor needs it, unless a size is 0. */
void tsvm_loop_finish(tsvm_loop *loop);

/* Makes the finished loop of a copy. With a NULL `source`, the caller has set operand 1's dtype and
 * constant. */
void tsvm_loop_for_copy(tsvm_loop *loop, const tsvm_tensor *target, const tsvm_tensor *source);

/* Whether writing `out` element by element leaves what is still to be read of `input` intact. */
bool tsvm_can_write_while_reading(const tsvm_tensor *out, const tsvm_tensor *input);

/* Makes the finished loop of a map, and its output, with PyTorch's sizes and strides. Input k is
 * operand k + 1; where it is NULL, the caller has set that operand's dtype and constant. With
 * `last`, the handler will return the output and read the inputs no more, so the output may be
 * call->destination or a dying input. */
tsvm_status *tsvm_loop_for_map(tsvm_op_call *call, tsvm_loop *loop,
                               const tsvm_tensor *const *inputs, int count, tsvm_dtype dtype,
                               bool last, tsvm_tensor **out);
