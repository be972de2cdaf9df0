/* Normalisation, for composites. */
#pragma once

#include "ops/compute/primitives/norm.h"
#include "vm/operator/tensors.h"

/* Over the last dimension. `weight` and `bias` may be NULL. The result is a fresh temporary. */
tsvm_status *tsvm_layer_norm(tsvm_op_call *call, const tsvm_tensor *input,
                             const tsvm_tensor *weight, const tsvm_tensor *bias, double eps,
                             tsvm_tensor **out);

enum {
    TSVM_NORM_WEIGHT,
    TSVM_NORM_BIAS,
    TSVM_NORM_MEAN,
    TSVM_NORM_VARIANCE,
    TSVM_NORM_PARAMETER_COUNT
};

/* A job whose pointers and dtype are yet to be filled in. */
typedef struct tsvm_normalisation {
    tsvm_norm job;
    const tsvm_tensor *input, *parameters[TSVM_NORM_PARAMETER_COUNT];
    /* The sizes of the statistics, or NULL where they are not wanted. */
    const tsvm_ints *statistics;
    tsvm_tensor *out, *means, *scales;
} tsvm_normalisation;

int64_t tsvm_size_product(const tsvm_tensor *x, int first, int end);
/* Parameters have the input's dtype, or are float32 beside a half-precision input. Statistics
 * follow them. */
tsvm_status *tsvm_check_norm_parameters(const tsvm_normalisation *norm, tsvm_dtype *dtype);
tsvm_status *tsvm_normalise(tsvm_op_call *call, tsvm_normalisation *norm);
/* Over the last dimensions, whose sizes must be the `rank` of `size`. */
tsvm_status *tsvm_norm_by_last_dims(const tsvm_tensor *input, int rank, const int64_t *size,
                                    const tsvm_tensor *weight, const tsvm_tensor *bias,
                                    tsvm_normalisation *norm);
