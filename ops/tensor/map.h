/* Elementwise operators, for composites. Results are fresh temporaries, with PyTorch's
 * broadcasting, type promotion and strides. An operand is a tensor or a number. */
#pragma once

#include "ops/compute/primitives/pointwise.h"
#include "ops/tensor/copy.h"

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

/* The general form: `operands` are the formula's inputs and then its parameters, and the inputs are
 * promoted to `dtype`, or as PyTorch would for TSVM_NO_DTYPE. With `last`, the handler will return
 * the result and read no operand again, so it may be call->destination or overwrite a dying one. */
tsvm_status *tsvm_apply_formula(tsvm_op_call *call, tsvm_formula formula,
                                const tsvm_value *operands, tsvm_dtype dtype, bool last,
                                tsvm_tensor **out);
/* Ends a handler with the formula's result. */
tsvm_status *tsvm_return_formula(tsvm_op_call *call, tsvm_formula formula,
                                 const tsvm_value *operands);

/* The same for the few operators whose new result PyTorch always makes contiguous. */
tsvm_status *tsvm_return_contiguous_formula(tsvm_op_call *call, tsvm_formula formula,
                                            const tsvm_value *operands, tsvm_dtype dtype);

/* Runs a chain in one pass, over at most TSVM_LOOP_OPERANDS - 1 real tensors of any dtype, which
 * broadcast together. The result has `dtype`, and the strides that one operator over all the inputs
 * would give it. `last` is as above. */
tsvm_status *tsvm_apply_chain(tsvm_op_call *call, const tsvm_chain_program *program,
                              const tsvm_value *inputs, int count, tsvm_dtype dtype, bool last,
                              tsvm_tensor **out);

/* `args` are those of aten::isclose. */
tsvm_status *tsvm_isclose(tsvm_op_call *call, const tsvm_value *args, tsvm_tensor **out);

#define TSVM_SELU_ALPHA 1.6732632423543772848
#define TSVM_SELU_SCALE 1.0507009873554804934

/* torch.result_type, over any number of tensors and numbers. */
tsvm_dtype tsvm_result_dtype(const tsvm_value *operands, size_t count);

/* Makes the finished loop of a map, and its output, with PyTorch's sizes and strides. Input k is
 * operand k + 1; where it is NULL, the caller has set that operand's dtype and constant. With
 * `last`, the handler will return the output and read the inputs no more, so the output may be
 * call->destination or a dying input. */
tsvm_status *tsvm_loop_for_map(tsvm_op_call *call, tsvm_loop *loop,
                               const tsvm_tensor *const *inputs, int count, tsvm_dtype dtype,
                               bool last, tsvm_tensor **out);
