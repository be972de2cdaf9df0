/* A sparse tensor taken apart, for handlers. The work on its coordinates is done on the host, and
 * that on its values on their device. Results are temporaries. */
#pragma once

#include "ops/tensor/views.h"
#include "vm/value/sparse.h"

typedef struct {
    tsvm_tensor *coordinates; /* on the host, and never written once they are filled in */
    tsvm_tensor *values;
    int rank;
    int64_t size[TSVM_MAX_RANK];
    tsvm_sparse_format format;
} tsvm_entries;

/* The values are a view. */
tsvm_status *tsvm_entries_of(tsvm_op_call *call, const tsvm_tensor *sparse, tsvm_entries *out);
/* Those of any tensor: a dense one has an entry for each slice that is not all zeros. */
tsvm_status *tsvm_find_entries(tsvm_op_call *call, const tsvm_tensor *x, int64_t sparse_rank,
                               tsvm_entries *out);
tsvm_status *tsvm_join_entries(tsvm_op_call *call, const tsvm_entries *entries, tsvm_tensor **out);
tsvm_status *tsvm_return_entries(tsvm_op_call *call, const tsvm_entries *entries);

tsvm_status *tsvm_new_coordinates(tsvm_op_call *call, int64_t dims, int64_t count,
                                  tsvm_tensor **out);
/* Each entry's row-major place among the dimensions in `dims`, a bit for each, as a vector on the
 * host. */
tsvm_status *tsvm_places_of(tsvm_op_call *call, const tsvm_entries *entries, uint32_t dims,
                            tsvm_tensor **out);
/* Sorts the entries as `layout` orders them, and adds up those that share a place. */
tsvm_status *tsvm_coalesce(tsvm_op_call *call, tsvm_entries *entries, tsvm_layout layout);
tsvm_status *tsvm_transpose_entries(tsvm_op_call *call, tsvm_entries *entries, int a, int b);

/* Between a tensor's slices along dimension 0 and `places`, a vector on the host. */
tsvm_status *tsvm_pick_slices(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *places,
                              tsvm_tensor **out);
tsvm_status *tsvm_add_to_slices(tsvm_op_call *call, const tsvm_tensor *target,
                                const tsvm_tensor *places, const tsvm_tensor *terms);
/* `x` itself unless it is sparse. */
tsvm_status *tsvm_to_dense(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);

/* Runs an operator that has a tsvm_sparse_rule, where an argument is sparse. */
tsvm_status *tsvm_op_on_sparse(tsvm_op_call *call);
tsvm_status *tsvm_op_sparse_product(tsvm_op_call *call);
