/* The kernel of late_epilogue.cu. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/primitives/dense.h"

/* out = activation(sums + bias + residual): what a vendor's library has left undone. All but the
 * bias are rows that lie `stride` apart, and `out` may be either of the others. */
typedef struct {
    const void *sums, *bias, *residual; /* the last two may be NULL */
    void *out;
    int64_t rows, length, stride;
    int64_t bias_run; /* how many elements of a row share each one of the bias */
    tsvm_activation activation;
    tsvm_dtype dtype;
} tsvm_late_epilogue;

#define TSVM_VENDORS_TYPES(X, ...) TSVM_REALS(X, __VA_ARGS__) TSVM_HALVES(X, __VA_ARGS__)
TSVM_TYPED_KERNEL(late_epilogue, late_epilogue, tsvm_late_epilogue, TSVM_VENDORS_TYPES)
