/* Matrix products and convolutions. Strides count elements. */
#pragma once

#include "ops/compute/primitives/descriptor.h"

struct tsvm_tensor;

typedef enum {
    TSVM_ACT_NONE,
    TSVM_ACT_CLAMP,      /* to [a, b]: ReLU, ReLU6, hardtanh. NaN stays NaN. */
    TSVM_ACT_LEAKY_RELU, /* with slope a */
    TSVM_ACT_ELU,        /* with alpha a */
    TSVM_ACT_SIGMOID,
    TSVM_ACT_TANH,
    TSVM_ACT_SILU,
    TSVM_ACT_GELU,
    TSVM_ACT_GELU_TANH,
    TSVM_ACT_HARDSWISH,
    TSVM_ACT_HARDSIGMOID,
} tsvm_activation_kind;

typedef struct {
    tsvm_activation_kind kind;
    float a, b;
} tsvm_activation;

/* What a product or a convolution reads, sums in and writes. A device has kernels for some of these
 * combinations, and any other is an error. */
typedef struct {
    tsvm_dtype input, weight, accumulator, out;
} tsvm_product_dtypes;

/* One dtype for all operands. Half types are summed in float32. */
tsvm_product_dtypes tsvm_uniform_dtypes(tsvm_dtype dtype);
/* The error for a combination that a device lacks. */
tsvm_status *tsvm_no_product_kernel(const char *device, tsvm_product_dtypes dtypes);

static inline bool tsvm_same_dtypes(tsvm_product_dtypes a, tsvm_product_dtypes b) {
    return a.input == b.input && a.weight == b.weight && a.accumulator == b.accumulator &&
           a.out == b.out;
}

/* out = activation(accumulator * scale + bias + residual), converted to the output's dtype. All
 * zeros adds nothing. A scale and an activation need float32 accumulators. The bias and the
 * residual have the output's dtype. */
typedef struct {
    /* These two are contiguous: one for each column, or for each output channel. */
    const float *scale;
    const void *bias;
    const void *residual; /* laid out as the output is; it may be the output */
    tsvm_activation activation;
} tsvm_epilogue;

/* A constant weight in the panels that one device's kernels read: a matrix, or one for each group
 * of a convolution. See ops/compute/primitives/weights.h. */
typedef struct {
    /* The products that it serves. */
    int device_kind;
    tsvm_product_dtypes dtypes;
    int64_t groups;
    bool transposed;
    /* Where it has the scale that it was prepared with, the epilogue's is `scale` instead. That is
     * NULL if it was folded in, and else includes the weight's own. */
    bool has_scale;
    float *scale;

    /* The rest is that device's affair. Strides count elements. */
    const struct tsvm_product_kernels *kernels;
    void *data;
    size_t bytes;
    void *holder;  /* the tsvm_ref that keeps `data`, or NULL where that is a block of its own */
    int64_t width; /* of a panel */
    int64_t panel_stride, group_stride;
    /* Each filter's largest magnitude, in whole vectors. NULL rules Winograd out. */
    float *largest;
    /* For levels with a scale for each `group_depth` rows; else that is 0. */
    int64_t group_depth;
    int bits;
    bool has_offsets;
    struct tsvm_balance *balance; /* NULL rules Winograd's inner product out */
} tsvm_packed;

/* Any strides, 0 included. */
typedef struct {
    void *data;
    int64_t row_stride, column_stride;
    int64_t batch_stride[2];
} tsvm_matrix;

/* out[m, n] = epilogue(a[m, k] b[k, n]), for each of batch[0] * batch[1] products. Any of m, n and
 * k may be 0. */
typedef struct tsvm_gemm {
    tsvm_product_dtypes dtypes; /* `a` is the input, and `b` the weight */
    int64_t batch[2];           /* 1 where unused */
    int64_t m, n, k;
    tsvm_matrix a, b, out;       /* out has column_stride 1 */
    const tsvm_packed *packed_b; /* may be NULL; where it is given, `b` is not read */
    tsvm_epilogue epilogue;
    /* NULL, or multiplies the epilogue's result; laid out as the output is, and apart from it. Only
     * on the CPU, with packed weights. */
    const float *gate;
} tsvm_gemm;

/* Batch, channel, depth, height, width. Fewer spatial dimensions get leading ones of size 1. */
typedef struct {
    void *data;
    int64_t size[5], stride[5];
} tsvm_ncdhw;

/* A tensor whose last `spatial_rank` dimensions are spatial, with its channels before them, and a
 * batch before those or none. */
tsvm_ncdhw tsvm_ncdhw_of(const struct tsvm_tensor *tensor, int spatial_rank);

/* Whether some filter of a float32 or half weight on the host, weight[i], holds only small
 * whole numbers times one power of two, and not only zeros. Such a filter counts, selects or
 * copies, and the direct sums are then exact, which no algorithm that rearranges them may spoil. */
bool tsvm_has_whole_filter(tsvm_dtype dtype, const tsvm_ncdhw *weight);

/* Depth, height, width. What is unused has stride 1, padding 0 and dilation 1. */
typedef struct {
    int64_t stride[3], dilation[3];
    int64_t padding[3]; /* in front; the output's sizes imply the padding behind */
    int64_t groups;
    bool transposed;
} tsvm_conv_geometry;

/* The input and the weight, in PyTorch's order of dimensions, have any strides. The output is
 * contiguous or channels-last, or a range of the channels of a tensor that is. Channels-last on
 * both sides with packed weights is the fastest. */
typedef struct tsvm_conv {
    tsvm_product_dtypes dtypes;
    tsvm_conv_geometry geometry;
    tsvm_ncdhw input, weight, out;
    const tsvm_packed *packed; /* may be NULL; where it is given, weight.data is not read */
    /* Where they are given, each input element is first made activation(x * scale + shift), with a
     * scale and a shift for each channel. Only for float32 accumulators, with no padding. */
    const float *input_scale, *input_shift;
    tsvm_activation input_activation;
    tsvm_epilogue epilogue;
} tsvm_conv;
