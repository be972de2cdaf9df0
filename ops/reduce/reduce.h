/* Reductions, for composites. Results are fresh temporaries, with PyTorch's dtypes. */
#pragma once

#include "vm/operator/tensors.h"

/* `dims` has a bit for each dimension to reduce. */
#define TSVM_ALL_DIMS UINT32_MAX

tsvm_status *tsvm_sum(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                      tsvm_tensor **out);
tsvm_status *tsvm_mean(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
                       tsvm_tensor **out);
tsvm_status *tsvm_prod(tsvm_op_call *call, const tsvm_tensor *x, uint32_t dims, bool keep,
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
