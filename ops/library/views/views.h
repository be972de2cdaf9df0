/* Views and rearrangements, for composites. Results are temporaries. Each checks its arguments as
 * the operator of that name does, and counts a negative dimension from the end. */
#pragma once

#include "vm/operator/tensors.h"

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
/* With "ij" indexing. `grids` has room for TSVM_MAX_RANK. */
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

/* The rest copy. `tensors` are values, as a list holds them. */
tsvm_status *tsvm_cat(tsvm_op_call *call, const tsvm_value *tensors, size_t count, int64_t dim,
                      tsvm_tensor **out);
tsvm_status *tsvm_stack(tsvm_op_call *call, const tsvm_value *tensors, size_t count, int64_t dim,
                        tsvm_tensor **out);
/* A fresh tensor, even where `x` is contiguous already. */
tsvm_status *tsvm_contiguous_copy(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* A contiguous CPU tensor with the elements of `x`, for the few that decide a result's sizes. */
tsvm_status *tsvm_read_on_host(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* Zeroes the elements of the last two dimensions below, or above, a diagonal. */
tsvm_status *tsvm_triangle(tsvm_op_call *call, const tsvm_tensor *x, int64_t diagonal, bool upper,
                           tsvm_tensor **out);
/* `shifts` has one for each dimension. */
tsvm_status *tsvm_roll(tsvm_op_call *call, const tsvm_tensor *x, const int64_t *shifts,
                       tsvm_tensor **out);
/* `dims` has a bit for each dimension to reverse. */
tsvm_status *tsvm_flip(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, tsvm_tensor **out);

typedef enum {
    TSVM_PAD_CONSTANT,
    TSVM_PAD_REFLECT,
    TSVM_PAD_REPLICATE,
    TSVM_PAD_CIRCULAR,
} tsvm_pad_mode;

/* `pad` holds pairs, from the last dimension backwards. `fill` is a number. */
tsvm_status *tsvm_pad(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_ints *pad,
                      tsvm_pad_mode mode, tsvm_value fill, tsvm_tensor **out);
/* Reads a mode's name. */
tsvm_status *tsvm_arg_pad_mode(const tsvm_op_call *call, int at, tsvm_pad_mode *out);
