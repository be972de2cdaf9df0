/* Small steps that the indexing composites share. Results are temporaries. */
#pragma once

#include "vm/operator/tensors.h"

/* A tensor with no dimensions on call->device. */
tsvm_status *tsvm_one_number(tsvm_op_call *call, tsvm_dtype dtype, tsvm_value number,
                             tsvm_tensor **out);
/* A tensor argument as it is, or a number as a tensor of the dtype that it would be promoted to
 * beside `other`. */
tsvm_status *tsvm_arg_as_tensor(tsvm_op_call *call, int at, const tsvm_tensor *other,
                                tsvm_tensor **out);
/* `x`, or a copy of it, with the strides that tsvm_empty_like gives for `like`. */
tsvm_status *tsvm_laid_out_like(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_tensor *like,
                                tsvm_tensor **out);
/* A contiguous tensor of a dtype that sort and search take, with the order that `x` has. */
tsvm_status *tsvm_comparable(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out);
/* torch.where, of tensors or numbers. */
tsvm_status *tsvm_where(tsvm_op_call *call, const tsvm_tensor *condition, tsvm_value yes,
                        tsvm_value no, tsvm_tensor **out);
