/* Reductions, for composites. Results are fresh temporaries, with PyTorch's dtypes. */
#pragma once

#include "ops/compute/primitives/formulas.h"
#include "ops/compute/primitives/reduce.h"
#include "vm/operator/tensors.h"

/* `dims` has a bit for each dimension to reduce. */
#define TSVM_ALL_DIMS UINT32_MAX

tsvm_status *tsvm_sum(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                      tsvm_tensor **out);
tsvm_status *tsvm_mean(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                       tsvm_tensor **out);
tsvm_status *tsvm_amax(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                       tsvm_tensor **out);
tsvm_status *tsvm_amin(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                       tsvm_tensor **out);
tsvm_status *tsvm_any(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                      tsvm_tensor **out);
tsvm_status *tsvm_vector_norm(tsvm_op_call *call, const tsvm_tensor *x, double order, uint32_t dims,
                              bool keep, tsvm_tensor **out);
tsvm_status *tsvm_var_mean(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
                           double correction, bool keep, tsvm_tensor **variance,
                           tsvm_tensor **mean);
tsvm_status *tsvm_cumsum(tsvm_op_call *call, const tsvm_tensor *x, int dim, tsvm_tensor **out);
tsvm_status *tsvm_logsumexp(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                            tsvm_tensor **out);
tsvm_status *tsvm_all(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                      tsvm_tensor **out);
/* The largest or smallest elements along one dimension, and the index of the first of each. */
tsvm_status *tsvm_extremes(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x, int dim,
                           bool keep, tsvm_tensor **values, tsvm_tensor **indices);

/* The general forms. A sum or a product is of `x` cast to `dtype`, and is divided by `divisor`. */
tsvm_status *tsvm_accumulate(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x,
                             uint32_t dims, bool keep, tsvm_dtype dtype, double divisor,
                             tsvm_tensor **out);
/* The variance, or with `root` its square root. `mean` may be NULL. */
tsvm_status *tsvm_spread(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, double correction,
                         bool keep, bool root, tsvm_tensor **spread, tsvm_tensor **mean);
/* `dim` is in range and not negative. `indices` may be NULL. */
tsvm_status *tsvm_running(tsvm_op_call *call, tsvm_reduction kind, const tsvm_tensor *x, int dim,
                          tsvm_dtype dtype, tsvm_tensor **out, tsvm_tensor **indices);

/* How many elements make one result. */
int64_t tsvm_reduced_count(const tsvm_tensor *x, uint32_t dims);
/* An int, a list of them, or None. None and an empty list mean every dimension. */
tsvm_status *tsvm_arg_dims(const tsvm_op_call *call, int at, const tsvm_tensor *x, uint32_t *dims);

/* What PyTorch sums in: int64 for integers and bool. */
static inline tsvm_dtype tsvm_sum_dtype(tsvm_dtype dtype) {
    return tsvm_dtype_category(dtype) <= 1 ? TSVM_INT64 : dtype;
}

/* For complex tensors. The scan is by an associative formula, and overwrites a fresh `x`. */
tsvm_status *tsvm_scan_in_pairs(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *x,
                                int dim);
tsvm_status *tsvm_product_in_pairs(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims,
                                   bool keep, tsvm_tensor **out);
