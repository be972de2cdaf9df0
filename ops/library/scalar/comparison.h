/* Python's equality and order. */
#pragma once

#include "vm/operator/call.h"

/* Tensors are compared by element, and must then have just one. */
tsvm_status *tsvm_values_equal(tsvm_op_call *call, tsvm_value a, tsvm_value b, bool *out);
/* Lists and tuples go item by item, and objects by their __lt__. */
tsvm_status *tsvm_value_less(tsvm_op_call *call, tsvm_value a, tsvm_value b, bool *out);
