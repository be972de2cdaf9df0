/* The text that a model sees of its values. */
#pragma once

#include "vm/operator/operator.h"

/* Exactly as TorchScript's str() does, with the elements of tensors on any device. */
void tsvm_text_add_str(tsvm_op_call *call, tsvm_text *text, tsvm_value value);
