/* The strided iterator: builds the tsvm_loop that a primitive walks. */
#pragma once

#include "ops/compute/primitives/loop.h"
#include "vm/value/tensor.h"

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

static inline bool tsvm_has_strides(const tsvm_tensor *tensor, const int64_t *stride) {
    for (int d = 0; d < tensor->rank; d++)
        if (tensor->stride[d] != stride[d])
            return false;
    return true;
}

/* The dimensions, innermost first, in the order that the operands from `first` on give them. */
void tsvm_loop_order_dims(const tsvm_loop *loop, int first, int *order);
/* tsvm_loop_finish, after which a transposed input has its own innermost dimension put second, for
 * a blocked walk. */
void tsvm_loop_finish_map(tsvm_loop *loop);

/* The first input, if one walk along memory serves them all, which is the common case; else NULL.
 */
const tsvm_tensor *tsvm_flat_leader(const tsvm_tensor *const *inputs, int count);
/* Makes the finished loop for such inputs. */
void tsvm_loop_set_flat(tsvm_loop *loop, const tsvm_tensor *out, const tsvm_tensor *const *inputs,
                        int count);
