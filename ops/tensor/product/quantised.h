/* Quantised arithmetic on plain tensors of levels, for composites and fused operators. Results are
 * fresh temporaries. */
#pragma once

#include "ops/compute/primitives/quantised.h"
#include "ops/tensor/product/convolution.h"

/* With the whole range of an integer dtype of up to 32 bits. */
tsvm_levels tsvm_levels_of(tsvm_dtype dtype, double scale, int64_t zero);

/* These keep the order of the input's strides. `formula` is one of the two TSVM_LEVELS_QUANTISE.
 * `x` is floating, and `levels` and `dtype` are integers. */
tsvm_status *tsvm_to_levels(tsvm_op_call *call, const tsvm_tensor *x, tsvm_level_formula formula,
                            const tsvm_levels *levels, tsvm_dtype dtype, tsvm_tensor **out);
tsvm_status *tsvm_from_levels(tsvm_op_call *call, const tsvm_tensor *x, const tsvm_levels *levels,
                              tsvm_tensor **out);
/* Any formula, over inputs of the dtypes that it takes, which broadcast. `b` may be NULL. */
tsvm_status *tsvm_map_levels(tsvm_op_call *call, const tsvm_level_program *program,
                             const tsvm_tensor *a, const tsvm_tensor *b, tsvm_dtype dtype,
                             tsvm_tensor **out);

/* What an integer product has besides its input, its int8 weight and its geometry. */
typedef struct {
    /* One element, or one for each output channel. They are fastest as contiguous float32 and
     * int32, and fastest of all with no `weight_zero`, which means 0. */
    const tsvm_tensor *weight_scale, *weight_zero;
    const tsvm_tensor *bias; /* floating, with one for each output channel; may be NULL */
    tsvm_product_levels levels;
    tsvm_dtype dtype; /* the result's: uint8, int8 or float32 */
    /* NULL, or a tensor with the result's dtype and sizes. */
    const tsvm_tensor *residual;
    tsvm_activation activation; /* only for float32 */
} tsvm_quantised_product;

/* For a floating input, whose levels each call chooses, and a float32 result. */
static inline tsvm_quantised_product tsvm_dynamic_product(const tsvm_tensor *weight_scale,
                                                          const tsvm_tensor *weight_zero,
                                                          const tsvm_tensor *bias,
                                                          bool reduce_range) {
    return (tsvm_quantised_product){weight_scale, weight_zero, bias,
                                    .levels.input.high = reduce_range ? 127 : 255,
                                    .dtype = TSVM_FLOAT32};
}

/* These check the input's sizes, and give the result's. */
tsvm_status *tsvm_quantised_linear_shape(const tsvm_tensor *input, const tsvm_tensor *weight,
                                         tsvm_ints *shape);
tsvm_status *tsvm_quantised_convolution_shape(const tsvm_convolution *conv,
                                              const tsvm_tensor *input, tsvm_ints *shape);

/* The input is uint8 or int8 levels, or is floating and dynamic. These check all the tensors. */
tsvm_status *tsvm_quantised_linear(tsvm_op_call *call, const tsvm_tensor *input,
                                   const tsvm_tensor *weight, const tsvm_quantised_product *product,
                                   tsvm_tensor **out);
/* `conv` comes from tsvm_convolution_init, with the int8 weight and no bias. The result's channels
 * are innermost. */
tsvm_status *tsvm_quantised_convolve(tsvm_op_call *call, const tsvm_tensor *input,
                                     const tsvm_convolution *conv,
                                     const tsvm_quantised_product *product, tsvm_tensor **out);
