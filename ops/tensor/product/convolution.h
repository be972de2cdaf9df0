/* Any convolution, as one struct that composites and fused operators can keep and run. */
#pragma once

#include "ops/tensor/product/matmul.h"

typedef struct tsvm_convolution {
    const tsvm_tensor *weight, *bias; /* borrowed; the bias may be NULL */
    tsvm_conv_geometry geometry;
    /* For a transposed convolution, the padding less the output padding. */
    int64_t padding_behind[3];
    bool batch_is_optional;
    /* The optimiser made the weight channels-last, so it has no say in the result's format. */
    bool weight_is_channels_last;
} tsvm_convolution;

/* Checks them all. `lists` are the stride, the padding, the dilation, and the output padding, which
 * is None unless the convolution is transposed. The padding may be a string. */
tsvm_status *tsvm_convolution_init(const tsvm_tensor *weight, const tsvm_tensor *bias,
                                   const tsvm_value lists[4], int64_t groups,
                                   tsvm_convolution *out);

/* Checks the input, and gives the result's sizes. */
tsvm_status *tsvm_convolution_shape(const tsvm_convolution *conv, const tsvm_tensor *input,
                                    tsvm_ints *shape);
/* Whether the weight alone makes PyTorch's result channels-last. */
bool tsvm_weight_suggests_channels_last(const tsvm_tensor *weight);
/* Whether PyTorch's result is channels-last; otherwise it is contiguous. */
bool tsvm_convolution_gives_channels_last(const tsvm_convolution *conv, const tsvm_tensor *input);
/* Checks the input too. `fusion` may be NULL. */
tsvm_status *tsvm_convolve(tsvm_op_call *call, const tsvm_convolution *conv,
                           const tsvm_tensor *input, const tsvm_fusion *fusion, tsvm_tensor **out);

/* Fills the last `rank` of a depth, a height and a width from an int, or a list of one or `rank`.
 * Each must be at least `least`, and fit in 31 bits. */
tsvm_status *tsvm_read_spatial(tsvm_value value, const char *what, int rank, int64_t least,
                               int64_t *out);
