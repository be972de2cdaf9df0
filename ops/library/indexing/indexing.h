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
/* Adds each weight to the bin that `index` names; NULL `weights` are ones. `bins` is a vector of
 * float32, float64 or int64. */
tsvm_status *tsvm_tally(tsvm_op_call *call, const tsvm_tensor *bins, const tsvm_tensor *index,
                        const tsvm_tensor *weights);
