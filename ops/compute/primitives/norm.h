/* Batch, group, instance, layer and RMS normalisation. */
#pragma once

#include "ops/compute/primitives/descriptor.h"

typedef enum {
    TSVM_NORM_GIVEN,    /* by a given mean and variance for each channel */
    TSVM_NORM_STANDARD, /* by those of each group of channels in each sample */
    TSVM_NORM_RMS,      /* likewise, with the mean taken as 0 */
} tsvm_norm_kind;

/* out = (input - mean) / sqrt(variance + eps) * weight + bias, over a dense [batch, channels,
 * inner] that is not empty. A layer norm has one group and an inner size of 1. */
typedef struct tsvm_norm {
    tsvm_dtype dtype; /* of the input and the output: see tsvm_primitive_dtype */
    tsvm_norm_kind kind;
    bool channels_last; /* stored as [batch, inner, channels] */
    int64_t batch, channels, inner;
    int64_t groups; /* with given statistics, the same as `channels` */
    double eps;
    const void *input;
    void *out;                 /* laid out alike; it may be the input */
    const void *weight, *bias; /* one for each channel; either may be NULL */
    const void *given_mean, *given_variance;
    /* [batch, groups] each, or NULL; float32 beside a half type. A scale is
     * 1 / sqrt(variance + eps). */
    void *means, *scales;
    /* Of the weight, the bias and the given statistics: `dtype`, or float32 beside a half type. */
    tsvm_dtype parameter_dtype;
} tsvm_norm;
