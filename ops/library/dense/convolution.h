/* Reading any convolution operator's arguments, for the optimiser. */
#pragma once

#include "ops/tensor/product/convolution.h"

/* For an operator whose role is TSVM_IS_CONVOLUTION. Its first arguments are the input, the weight
 * and the bias. Reads and checks all but the input, which may be anything. */
tsvm_status *tsvm_convolution_read(const tsvm_operator *op, const tsvm_value *args,
                                   tsvm_convolution *out);
