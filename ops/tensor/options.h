/* The arguments that every creating operator shares: dtype, layout, device and pin_memory. */
#pragma once

#include "ops/tensor/copy.h"

/* Reads the four, which stand around the Layout argument. Sets call->device, and changes
 * *dtype, which starts as the default. `like`, unless NULL, gives the default device. */
tsvm_status *tsvm_arg_options(tsvm_op_call *call, const tsvm_tensor *like, tsvm_dtype *dtype);

/* The operator's result, not initialised: with the sizes of the list at `at`, or like the first
 * argument. */
tsvm_status *tsvm_create_sized(tsvm_op_call *call, int at, const tsvm_tensor *like,
                               tsvm_dtype otherwise, tsvm_tensor **out);
tsvm_status *tsvm_create_like(tsvm_op_call *call, tsvm_tensor **out);
