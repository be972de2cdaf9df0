/* Tensors that may be laid out otherwise than PyTorch would have them.
 *
 * Each such tensor comes with a bool, `channels_last`. Where it is true, PyTorch's strides would be
 * row-major, and the real ones are ours to choose. Where it is false, they are PyTorch's. */
#pragma once

#include "vm/operator/tensors.h"

/* Whether operators that follow their inputs' layout would give a contiguous result. */
bool tsvm_is_row_major(const tsvm_tensor *tensor);
/* The same elements with exactly the strides of a new contiguous tensor. */
tsvm_status *tsvm_make_row_major(tsvm_op_call *call, const tsvm_tensor *tensor, tsvm_tensor **out);

/* Whether a list that a reshape is given asks for these sizes. */
bool tsvm_lists_sizes(const tsvm_list *list, const int64_t *size, size_t count);

/* Concatenation in place. A channels-last tensor may have spare channels behind each pixel. */
typedef struct {
    int64_t spare; /* the spare channels, where a new tensor is made */
    bool extends;  /* the first tensor was made so, and its spare channels are for this operator
                      alone */
} tsvm_spare_channels;

/* A channels-last tensor that is not initialised. */
tsvm_status *tsvm_empty_with_spare_channels(tsvm_op_call *call, tsvm_dtype dtype, int rank,
                                            const int64_t *size, int64_t spare, tsvm_tensor **out);
/* Such a tensor with the channels of `first`, and then `added` more that are not initialised. */
tsvm_status *tsvm_add_channels(tsvm_op_call *call, const tsvm_tensor *first, int64_t added,
                               tsvm_spare_channels capacity, tsvm_tensor **out);
/* Whether `first` is not empty, and differs from that dtype and those sizes only in channels. */
bool tsvm_can_join_channels(const tsvm_tensor *first, tsvm_dtype dtype, int rank,
                            const int64_t *size);

/* The arguments of tsvm::cat_channels. */
enum { TSVM_CAT_TENSORS, TSVM_CAT_SPARE, TSVM_CAT_EXTENDS, TSVM_CAT_CHANNELS_LAST };
