/* Making and checking tensors inside a handler.
 *
 * Every function that takes a tsvm_op_call and gives a tensor, here and in ops/, gives a temporary:
 * the call holds it until the handler returns, so no path needs to release it. An `out` may be the
 * address of an input. */
#pragma once

#include "vm/operator/call.h"

/* On call->device, and not initialised. NULL `stride` means contiguous. */
tsvm_status *tsvm_empty_strided(tsvm_op_call *call, tsvm_dtype dtype, int64_t rank,
                                const int64_t *size, const int64_t *stride, tsvm_tensor **out);
static inline tsvm_status *tsvm_empty(tsvm_op_call *call, tsvm_dtype dtype, int64_t rank,
                                      const int64_t *size, tsvm_tensor **out) {
    return tsvm_empty_strided(call, dtype, rank, size, NULL, out);
}
/* Contiguous, or else with dimension 1 innermost. */
tsvm_status *tsvm_empty_in_format(tsvm_op_call *call, tsvm_dtype dtype, int64_t rank,
                                  const int64_t *size, bool channels_last, tsvm_tensor **out);
/* With the sizes of `like`, and dense in the order of its strides: PyTorch's preserve_format. */
tsvm_status *tsvm_empty_like(tsvm_op_call *call, const tsvm_tensor *like, tsvm_dtype dtype,
                             tsvm_tensor **out);

/* A view with the same layout, for the caller to change within the rules of tsvm_tensor. */
tsvm_status *tsvm_alias(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out);
/* A view with any layout, checked against the storage. NULL `stride` means contiguous. */
tsvm_status *tsvm_as_strided(tsvm_op_call *call, const tsvm_tensor *tensor, int64_t rank,
                             const int64_t *size, const int64_t *stride, int64_t offset,
                             tsvm_tensor **out);

/* Before a write that the schema does not mark. It may move the elements, so it comes before
 * tsvm_data. */
tsvm_status *tsvm_prepare_write(tsvm_value value);
/* Whether `tensor`, an argument, and its memory will be gone after this call, so that a result
 * may overwrite it. */
bool tsvm_is_dying(const tsvm_tensor *tensor);

/* The same elements on another device, with the same strides, or `tensor` itself if it is there. */
tsvm_status *tsvm_to_device(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_device device,
                            tsvm_tensor **out);
/* The only element of a tensor on any device, as a new number. */
tsvm_status *tsvm_item(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_value *out);

/* Counts a negative dimension from the end. Rank 0 is taken as rank 1, as in PyTorch. */
tsvm_status *tsvm_wrap_dim(int64_t dim, int rank, int *out);
/* A bit for each of `dims`; a repeat is an error. */
tsvm_status *tsvm_dim_mask(const tsvm_ints *dims, int rank, uint32_t *out);
/* Widens `shape`, which starts empty, to what it and `tensor` broadcast to. */
tsvm_status *tsvm_broadcast_with(tsvm_ints *shape, const tsvm_tensor *tensor);

/* `what` names the tensor in the message, as in "weight". */
tsvm_status *tsvm_expect_rank(const tsvm_tensor *tensor, const char *what, int least, int most);
tsvm_status *tsvm_expect_dtype(const tsvm_tensor *tensor, const char *what, tsvm_dtype dtype);
tsvm_status *tsvm_expect_floating(const tsvm_tensor *tensor, const char *what);
tsvm_status *tsvm_expect_sizes(const tsvm_tensor *tensor, const char *what, int rank,
                               const int64_t *size);
/* A tensor that is written may not hold one memory location twice, as an expanded one does. */
tsvm_status *tsvm_expect_no_self_overlap(const tsvm_tensor *tensor);
/* Nor may it share only some of its elements with an operand. PyTorch sees that just where both are
 * dense; elsewhere its result is undefined, and ours is as if the operand had been copied. */
tsvm_status *tsvm_expect_no_partial_overlap(const tsvm_tensor *target, const tsvm_tensor *source);
