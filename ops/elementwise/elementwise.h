/* Elementwise operators, for composites. Results are fresh temporaries, with PyTorch's
 * broadcasting, type promotion and strides. An operand is a tensor or a number. */
#pragma once

#include "ops/elementwise/copy.h"
#include "ops/primitives/formulas.h"

/* A formula is TSVM_MAP_ and its operator's name in capitals: TSVM_MAP_EXP, TSVM_MAP_LOGICAL_AND.
 * ADD and SUB take no alpha, DIV is true division, and WHERE and CLAMP take three operands. */
tsvm_status *tsvm_unary(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *x,
                        tsvm_tensor **out);
tsvm_status *tsvm_binary(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *a,
                         const tsvm_tensor *b, tsvm_tensor **out);
tsvm_status *tsvm_binary_number(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *a,
                                tsvm_value b, tsvm_tensor **out);
tsvm_status *tsvm_elementwise(tsvm_op_call *call, tsvm_formula formula, const tsvm_value *operands,
                              int count, tsvm_tensor **out);

/* torch.result_type, over any number of tensors and numbers. */
tsvm_dtype tsvm_result_dtype(const tsvm_value *operands, size_t count);
