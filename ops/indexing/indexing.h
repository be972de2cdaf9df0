/* Indexing and sorting, for composites. Results are fresh temporaries, and indices are checked. */
#pragma once

#include "vm/operator/tensors.h"

tsvm_status *tsvm_index_select(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                               const tsvm_tensor *index, tsvm_tensor **out);
/* torch.gather. */
tsvm_status *tsvm_gather_along(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                               const tsvm_tensor *index, tsvm_tensor **out);
/* scatter_, or scatter_add_, into a tensor that is fresh or ready to be written. */
tsvm_status *tsvm_scatter_along(tsvm_op_call *call, const tsvm_tensor *target, int64_t dim,
                                const tsvm_tensor *index, const tsvm_tensor *source, bool add);
/* Stable. */
tsvm_status *tsvm_sort_along(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, bool descending,
                             tsvm_tensor **values, tsvm_tensor **indices);
