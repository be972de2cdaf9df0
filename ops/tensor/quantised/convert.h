/* Between quantised tensors, their levels and their real values. Results are temporaries. */
#pragma once

#include "ops/tensor/product/quantised.h"
#include "vm/value/quantised.h"

tsvm_status *tsvm_expect_quantised(const tsvm_tensor *tensor, const char *what);
/* Checks that a number is a quantised dtype, and gives that of its levels. */
tsvm_status *tsvm_read_quantised_dtype(int64_t dtype, tsvm_dtype *levels);
/* The scale and the zero point of a tensor that has one of each, or else an error. */
tsvm_status *tsvm_read_levels(const tsvm_tensor *quantised, tsvm_levels *out);

/* Views: a quantised tensor's plain levels, and plain levels as a quantised tensor. */
tsvm_status *tsvm_view_levels(tsvm_op_call *call, const tsvm_tensor *quantised, tsvm_tensor **out);
tsvm_status *tsvm_view_quantised(tsvm_op_call *call, const tsvm_tensor *levels, double scale,
                                 int64_t zero_point, tsvm_tensor **out);

/* A plain tensor, or a copy, in the layout of PyTorch's quantised results: channels-last where its
 * strides suggest that, and else contiguous. */
tsvm_status *tsvm_in_suggested_format(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);

/* A quantised tensor's scales or zero points, as a fresh vector on its device. */
tsvm_status *tsvm_qparam_vector(tsvm_op_call *call, const tsvm_tensor *quantised, bool zero_points,
                                tsvm_dtype dtype, tsvm_tensor **out);

/* These three give that layout. `dtype` is a quantised one. */
tsvm_status *tsvm_quantise(tsvm_op_call *call, const tsvm_tensor *x, tsvm_level_formula formula,
                           double scale, int64_t zero_point, int64_t dtype, tsvm_tensor **out);
/* With the dtype and the parameters of `like`. */
tsvm_status *tsvm_quantise_like(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *like,
                                tsvm_tensor **out);
/* Gives float32. */
tsvm_status *tsvm_dequantise(tsvm_op_call *call, const tsvm_tensor *quantised, tsvm_tensor **out);

/* Vectors of any real dtype, with one element or one for each index of `axis`. */
typedef struct {
    const tsvm_tensor *scales, *zero_points; /* no zero points means 0 */
    int64_t axis;
    bool is_fractional; /* so they are added before rounding */
} tsvm_channel_qparams;

/* As tsvm_to_levels and tsvm_from_levels, on plain tensors. */
tsvm_status *tsvm_channels_to_levels(tsvm_op_call *call, const tsvm_tensor *x,
                                     const tsvm_channel_qparams *params, int64_t low, int64_t high,
                                     tsvm_dtype dtype, tsvm_tensor **out);
tsvm_status *tsvm_channels_from_levels(tsvm_op_call *call, const tsvm_tensor *levels,
                                       const tsvm_channel_qparams *params, tsvm_tensor **out);
