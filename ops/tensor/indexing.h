/* Indexing and sorting, for composites. Results are fresh temporaries, and indices are checked. */
#pragma once

#include "vm/operator/tensors.h"

tsvm_status *tsvm_index_select(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                               const tsvm_tensor *index, tsvm_tensor **out);
/* torch.take. */
tsvm_status *tsvm_take(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *index,
                       tsvm_tensor **out);
/* torch.gather. */
tsvm_status *tsvm_gather_along(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                               const tsvm_tensor *index, tsvm_tensor **out);
/* scatter_, or scatter_add_, into a tensor that is fresh or ready to be written. */
tsvm_status *tsvm_scatter_along(tsvm_op_call *call, const tsvm_tensor *target, int64_t dim,
                                const tsvm_tensor *index, const tsvm_tensor *source, bool add);
/* Stable. `values` may be NULL. */
tsvm_status *tsvm_sort_along(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, bool descending,
                             tsvm_tensor **values, tsvm_tensor **indices);
/* torch.searchsorted in int64, for real tensors of any two dtypes. */
tsvm_status *tsvm_search_sorted(tsvm_op_call *call, const tsvm_tensor *sorted,
                                const tsvm_tensor *values, bool right, tsvm_tensor **out);
/* The coordinates of the elements that are not zero, as the columns of a contiguous [rank, n].
 * It waits for the device. */
tsvm_status *tsvm_nonzero_columns(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* Their row-major positions, as a vector. */
tsvm_status *tsvm_nonzero_positions(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* The positions of the first `kept` along `dim`, in a stable order. */
tsvm_status *tsvm_order_along(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t kept,
                              bool descending, tsvm_tensor **out);
/* The one of those that has `rank` others before it in rising order. The dimension is kept. */
tsvm_status *tsvm_position_of_rank(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                                   int64_t rank, tsvm_tensor **out);
/* Adds each weight to the bin that `index` names; NULL `weights` are ones. `bins` is a vector of
 * float32, float64 or int64. */
tsvm_status *tsvm_tally(tsvm_op_call *call, const tsvm_tensor *bins, const tsvm_tensor *index,
                        const tsvm_tensor *weights);

tsvm_status *tsvm_expect_source_covers(const tsvm_tensor *source, const tsvm_tensor *index);
/* Fills out[rank, capacity] from a contiguous bool tensor. */
tsvm_status *tsvm_compact_into(tsvm_op_call *call, const tsvm_tensor *mask, const tsvm_tensor *out);
tsvm_status *tsvm_length_along(const tsvm_tensor *x, int64_t dim, int64_t *length);

/* A tensor with no dimensions on call->device. */
tsvm_status *tsvm_one_number(tsvm_op_call *call, tsvm_dtype dtype, tsvm_value number,
                             tsvm_tensor **out);
/* A tensor argument as it is, or a number as a tensor of the dtype that it would be promoted to
 * beside `other`. */
tsvm_status *tsvm_arg_as_tensor(tsvm_op_call *call, int at, const tsvm_tensor *other,
                                tsvm_tensor **out);
/* `x`, or a copy of it, with the strides that tsvm_empty_like gives for `like`. */
tsvm_status *tsvm_laid_out_like(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *like,
                                tsvm_tensor **out);
/* torch.where, of tensors or numbers. */
tsvm_status *tsvm_where(tsvm_op_call *call, const tsvm_tensor *condition, tsvm_value yes,
                        tsvm_value no, tsvm_tensor **out);
