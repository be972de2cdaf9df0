/* Sums of products over labelled dimensions: what einsum, tensordot and bilinear come down to. */
#pragma once

#include "vm/operator/tensors.h"

enum { TSVM_LABEL_LIMIT = 52 + TSVM_MAX_RANK }; /* the letters, and the dimensions of an ellipsis */

typedef struct {
    int count;
    uint8_t at[TSVM_MAX_RANK];
} tsvm_labels;

/* A label for each dimension of the tensor. One that repeats takes a diagonal. */
typedef struct {
    tsvm_tensor *tensor;
    tsvm_labels labels;
} tsvm_term;

/* Multiplies one or more terms, and sums over every label that `result` lacks. A size of 1
 * broadcasts. The labels of `result` are distinct, and each is in some term. `path` is NULL to
 * leave the order open, or has count - 1 pairs of positions: the two terms leave the list, and
 * their product joins its end. `terms` is used up, and the result may be a view of a lone term. */
tsvm_status *tsvm_contract(tsvm_op_call *call, tsvm_term *terms, size_t count,
                           const tsvm_labels *result, const tsvm_value *path, tsvm_tensor **out);
