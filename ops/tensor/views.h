/* Views, for composites. Results are temporaries. Each checks its arguments as
 * the operator of that name does, and counts a negative dimension from the end. */
#pragma once

#include "ops/tensor/copy.h"

tsvm_status *tsvm_select(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t index,
                         tsvm_tensor **out);
tsvm_status *tsvm_narrow(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t start,
                         int64_t length, tsvm_tensor **out);
tsvm_status *tsvm_slice(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t start,
                        int64_t end, int64_t step, tsvm_tensor **out);
tsvm_status *tsvm_transpose(tsvm_op_call *call, const tsvm_tensor *x, int64_t a, int64_t b,
                            tsvm_tensor **out);
/* `order` has one entry for each dimension. */
tsvm_status *tsvm_permute(tsvm_op_call *call, const tsvm_tensor *x, const int64_t *order,
                          tsvm_tensor **out);
tsvm_status *tsvm_movedim(tsvm_op_call *call, const tsvm_tensor *x, int64_t from, int64_t to,
                          tsvm_tensor **out);
tsvm_status *tsvm_squeeze(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, tsvm_tensor **out);
tsvm_status *tsvm_unsqueeze(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                            tsvm_tensor **out);
tsvm_status *tsvm_expand(tsvm_op_call *call, const tsvm_tensor *x, int rank, const int64_t *size,
                         tsvm_tensor **out);
tsvm_status *tsvm_diagonal(tsvm_op_call *call, const tsvm_tensor *x, int64_t offset, int64_t a,
                           int64_t b, tsvm_tensor **out);
tsvm_status *tsvm_unfold(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int64_t size,
                         int64_t step, tsvm_tensor **out);
/* A view where the strides allow one, and else a copy. One size may be -1. */
tsvm_status *tsvm_reshape(tsvm_op_call *call, const tsvm_tensor *x, int rank, const int64_t *size,
                          tsvm_tensor **out);
tsvm_status *tsvm_flatten(tsvm_op_call *call, const tsvm_tensor *x, int64_t first, int64_t last,
                          tsvm_tensor **out);
tsvm_status *tsvm_unflatten(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim, int count,
                            const int64_t *sizes, tsvm_tensor **out);
/* With "ij" indexing. `grids` has space for TSVM_MAX_RANK. */
tsvm_status *tsvm_meshgrid(tsvm_op_call *call, const tsvm_value *vectors, size_t count,
                           tsvm_value *grids);
/* real or imag. The real part of a real tensor is that tensor. */
tsvm_status *tsvm_complex_part(tsvm_op_call *call, const tsvm_tensor *x, bool imaginary,
                               tsvm_tensor **out);
/* A copy of a complex tensor, and any other tensor itself. */
tsvm_status *tsvm_conjugate(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* resize_, of a tensor that may be written. */
tsvm_status *tsvm_resize(tsvm_op_call *call, tsvm_tensor *x, const tsvm_ints *size);
tsvm_status *tsvm_view_as_real(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
tsvm_status *tsvm_view_as_complex(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);

tsvm_status *tsvm_move_dims(tsvm_op_call *call, const tsvm_tensor *x, int count,
                            const int64_t *from, const int64_t *to, tsvm_tensor **out);
/* Where the element sizes differ, the last dimension grows or shrinks to match. */
tsvm_status *tsvm_reinterpret(tsvm_op_call *call, const tsvm_tensor *x, tsvm_dtype dtype,
                              tsvm_tensor **out);
/* reshape with `may_copy`, and else view. */
tsvm_status *tsvm_with_sizes(tsvm_op_call *call, const tsvm_tensor *x, int rank,
                             const int64_t *wanted, bool may_copy, tsvm_tensor **out);
/* `dims` has a bit for each dimension to drop if its size is 1. */
tsvm_status *tsvm_squeeze_dims(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
                               tsvm_tensor **out);
/* Grows the storage where the layout reaches past it. NULL `stride` means contiguous. */
tsvm_status *tsvm_lay_out(tsvm_op_call *call, tsvm_tensor *x, const tsvm_tensor *over,
                          const tsvm_ints *size, const int64_t *stride, int64_t offset);

/* Only the stride of a dimension that is never stepped along can overflow, so any value will do. */
static inline int64_t tsvm_stride_times(int64_t stride, int64_t factor) {
    int64_t product;
    return __builtin_mul_overflow(stride, factor, &product) ? stride : product;
}

static inline void tsvm_remove_dim(tsvm_tensor *view, int dim) {
    view->rank--;
    for (int d = dim; d < view->rank; d++) {
        view->size[d] = view->size[d + 1];
        view->stride[d] = view->stride[d + 1];
    }
}

/* Fails where the rank is at its limit. */
tsvm_status *tsvm_insert_dim(tsvm_tensor *view, int dim, int64_t size, int64_t stride);
/* tsvm_wrap_dim, for operators that refuse a tensor with no dimensions. */
tsvm_status *tsvm_existing_dim(const tsvm_tensor *x, int64_t dim, int *out);
/* Adds dimensions of size 1, as atleast_1d, atleast_2d and atleast_3d do. */
tsvm_status *tsvm_at_least(tsvm_op_call *call, const tsvm_tensor *x, int rank, tsvm_tensor **out);

static inline void tsvm_set_tensor_item(tsvm_list *list, size_t at, const tsvm_tensor *tensor) {
    list->items[at] = tsvm_retain(tsvm_of_tensor(tensor));
}

/* The rank that a channels-last memory format is for, and 0 for the other formats. */
static inline int tsvm_channels_last_rank(int64_t format) {
    return format == TSVM_FORMAT_CHANNELS_LAST ? 4 : format == TSVM_FORMAT_CHANNELS_LAST_3D ? 5 : 0;
}
