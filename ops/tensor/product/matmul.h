/* Matrix products, for composites and fused operators. Results are fresh temporaries. */
#pragma once

#include "ops/compute/primitives/weights.h"
#include "vm/operator/tensors.h"

/* What a fused operator adds to a product or a convolution. All zeros adds nothing. */
typedef struct {
    /* For each output channel: see tsvm_epilogue. A packed weight may have it already. */
    const float *scale;
    /* Linear layers only: a half weight's input, or its bias, may be in float32 already. */
    bool has_wide_input, has_wide_bias;
    /* With the dtype and sizes of the result. It is copied unless it is laid out alike. */
    const tsvm_tensor *residual;
    tsvm_activation activation;
    /* Only for a linear layer whose weight is packed for the CPU: multiplies the activation's
     * result, whose sizes it has. It is not `out`. */
    const tsvm_tensor *gate;
    /* Receives the result, whose dtype and sizes it has, in a layout that the primitive allows: a
     * product's is contiguous. It may be the residual. */
    const tsvm_tensor *out;
    /* Convolutions only: see tsvm_conv. */
    const float *input_scale, *input_shift;
    tsvm_activation input_activation;
} tsvm_fusion;

tsvm_status *tsvm_matmul(tsvm_op_call *call, const tsvm_tensor *a, const tsvm_tensor *b,
                         tsvm_tensor **out);

/* `bias` may be NULL. */
tsvm_status *tsvm_linear(tsvm_op_call *call, const tsvm_tensor *input, const tsvm_tensor *weight,
                         const tsvm_tensor *bias, tsvm_tensor **out);
/* Checks the input against the weight, and gives the result's sizes. */
tsvm_status *tsvm_linear_shape(const tsvm_tensor *input, const tsvm_tensor *weight,
                               tsvm_ints *shape);
/* `weight` is a matrix, and `bias` is NULL or has one element for each of its rows. */
tsvm_status *tsvm_linear_fused(tsvm_op_call *call, const tsvm_tensor *input,
                               const tsvm_tensor *weight, const tsvm_tensor *bias,
                               const tsvm_fusion *fusion, tsvm_tensor **out);

/* Where the primitive writes: fusion->out if that has `dtype`, and else a tensor like it. */
tsvm_status *tsvm_fusion_result(tsvm_op_call *call, const tsvm_fusion *fusion, tsvm_dtype dtype,
                                tsvm_tensor **out);
/* Rounds what the primitive wrote to `dtype`, in fusion->out if there is one. */
tsvm_status *tsvm_fusion_finish(tsvm_op_call *call, const tsvm_fusion *fusion,
                                const tsvm_tensor *result, tsvm_dtype dtype, tsvm_tensor **out);

/* The residual's elements in the dtype and layout of `result`, or NULL where there is none. */
tsvm_status *tsvm_fusion_residual(tsvm_op_call *call, const tsvm_fusion *fusion,
                                  const tsvm_tensor *result, const void **out);

/* Extends a function that is linear in each of two real tensors to complex ones. */
typedef tsvm_status *tsvm_bilinear_fn(tsvm_op_call *call, const void *context, const tsvm_tensor *a,
                                      const tsvm_tensor *b, tsvm_tensor **out);
tsvm_status *tsvm_complex_product(tsvm_op_call *call, tsvm_bilinear_fn *function,
                                  const void *context, const tsvm_tensor *a, const tsvm_tensor *b,
                                  tsvm_tensor **out);
