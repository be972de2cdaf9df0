/* The two halves of every indexing operator. The first turns indices into a selection: a tsvm_pairs
 * with all but its plain side. The second gathers from it or scatters to it. */
#pragma once

#include "ops/compute/primitives/indexing.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/indexing.h"

static inline void tsvm_start_selection(tsvm_pairs *selection, const tsvm_tensor *table,
                                        const tsvm_tensor *offsets) {
    selection->dtype = table->dtype;
    selection->rank = 0;
    selection->table_tensor = table;
    selection->offsets_tensor = offsets;
    selection->table = tsvm_data(table);
    selection->offsets = offsets ? (const int64_t *)tsvm_data(offsets) : NULL;
}

/* Each element of `x`, in its own shape. */
static inline void tsvm_select_all(tsvm_pairs *selection, const tsvm_tensor *x) {
    tsvm_start_selection(selection, x, NULL);
    selection->rank = x->rank;
    for (int d = 0; d < x->rank; d++)
        selection->dim[d] = (tsvm_pair_dim){.size = x->size[d], .table = x->stride[d]};
}

static inline void tsvm_selection_sizes(const tsvm_pairs *selection, int64_t *size) {
    for (int d = 0; d < selection->rank; d++)
        size[d] = selection->dim[d].size;
}

/* Appends a dimension, with its strides in the table and in the offsets. */
tsvm_status *tsvm_add_selection_dim(tsvm_pairs *selection, int64_t size, int64_t table,
                                    int64_t offsets);

/* Most indexing operators take a tensor with no dimensions as a vector of one element. */
static inline int64_t tsvm_size_along(const tsvm_tensor *x, int dim) {
    return x->rank ? x->size[dim] : 1;
}

/* The stride of `x` along dimension `dim` of `rank`, once it is broadcast. */
static inline int64_t tsvm_broadcast_stride(const tsvm_tensor *x, int rank, int dim) {
    dim -= rank - x->rank;
    return dim < 0 || x->size[dim] == 1 ? 0 : x->stride[dim];
}

/* Whether slices along `dim` exist but are empty. Most of PyTorch's operators then read no index.
 */
static inline bool tsvm_has_empty_slices(const tsvm_tensor *x, int dim) {
    return tsvm_numel(x) == 0 && x->size[dim] > 0;
}

typedef enum { TSVM_FROM_START, TSVM_FROM_EITHER_END } tsvm_index_rule;

tsvm_status *tsvm_expect_index_dtype(const tsvm_tensor *index);
/* Checks int32 or int64 indices into a dimension of `x`, and gives their offsets, which broadcast
 * to the sizes of `index`. With a `dim` of -1, `x` is contiguous and is indexed as one run. */
tsvm_status *tsvm_offsets_along(tsvm_op_call *call, const tsvm_tensor *x, int dim,
                                const tsvm_tensor *index, tsvm_index_rule rule, tsvm_tensor **out);
/* Checks that `index` is a vector or one number, and gives it a dimension only if `x` has any. */
tsvm_status *tsvm_index_as_vector(tsvm_op_call *call, const tsvm_tensor *x,
                                  const tsvm_tensor *index, tsvm_tensor **out);
/* The slices of `x` that `index` names, as in index_select: its dimensions replace `dim`. */
tsvm_status *tsvm_select_slices(tsvm_op_call *call, const tsvm_tensor *x, int dim,
                                const tsvm_tensor *index, tsvm_index_rule rule,
                                tsvm_pairs *selection);
/* One element for each of `index`, as in gather. */
tsvm_status *tsvm_select_elements(tsvm_op_call *call, const tsvm_tensor *x, int dim,
                                  const tsvm_tensor *index, tsvm_index_rule rule,
                                  tsvm_pairs *selection);

/* Into a tensor with the selection's dtype and sizes. */
tsvm_status *tsvm_gather_into(tsvm_op_call *call, const tsvm_pairs *selection,
                              const tsvm_tensor *target);
/* Into a new contiguous tensor. */
tsvm_status *tsvm_gather_new(tsvm_op_call *call, const tsvm_pairs *selection, tsvm_tensor **out);
/* `source` has the selection's dtype. It is broadcast, and where it is larger only a corner is
 * read. */
tsvm_status *tsvm_scatter_from(tsvm_op_call *call, const tsvm_pairs *selection,
                               const tsvm_tensor *source, tsvm_combine combine);

/* The dtype in which a table is combined. */
tsvm_dtype tsvm_combining_dtype(tsvm_dtype dtype, tsvm_combine combine);
/* For an operator that gives its first argument with some elements written. The target is a copy of
 * that argument, or the argument itself where that is safe, in the dtype to combine in. `*source`
 * must have the argument's dtype, and is replaced by what tsvm_scatter_from needs. */
tsvm_status *tsvm_begin_writing(tsvm_op_call *call, tsvm_combine combine, tsvm_tensor **source,
                                tsvm_tensor **target);
tsvm_status *tsvm_return_written(tsvm_op_call *call, const tsvm_tensor *target);

/* In the order of the names that scatter_reduce takes. */
typedef enum {
    TSVM_MERGE_SUM,
    TSVM_MERGE_PROD,
    TSVM_MERGE_MEAN,
    TSVM_MERGE_AMAX,
    TSVM_MERGE_AMIN,
} tsvm_merge;

/* Reduces `source` into a selection of `*target`, which is in the dtype to combine in. A mean
 * replaces
 * `*target`. Elements outside it stay as they are. */
tsvm_status *tsvm_merge_into(tsvm_op_call *call, const tsvm_pairs *selection,
                             const tsvm_tensor *source, tsvm_merge merge, bool include_self,
                             tsvm_tensor **target);
