/* A fused convolution, as the cuDNN stand-in reads it from the descriptors that pass through it. */
#pragma once

#include <cudnn_graph.h>

#include "tests/cudasim/cudasim.h"

typedef struct {
    int64_t id, alignment; /* the alignment is 0 where the tensor is absent */
    int64_t rank, size[5], stride[5];
    cudnnDataType_t type;
    void *data;
} dnn_tensor;

enum { DNN_INPUT, DNN_WEIGHT, DNN_OUT, DNN_FIRST_TERM, DNN_TENSORS = DNN_FIRST_TERM + 2 };

/* out = relu(convolution + terms) */
typedef struct {
    dnn_tensor tensors[DNN_TENSORS];
    int64_t stride[3], dilation[3], padding[3];
    bool is_transposed; /* it is the gradient, for the input, of a convolution from DNN_OUT */
    bool has_relu, uses_tensor_cores, mixes_windows;
    bool is_fallback; /* its engine is from that list, and not from the ranked one */
    void *workspace;
    int64_t workspace_bytes;
} dnn_convolution;

CUresult dnn_launch(CUstream stream, const dnn_convolution *job);
