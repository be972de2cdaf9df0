/* Handlers that this family's tables share. */
#pragma once

#include "ops/library/elementwise/elementwise.h"

/* For a row whose variant is a formula, and whose arguments are that formula's operands. */
tsvm_status *tsvm_op_formula(tsvm_op_call *call);
/* The same for a row that is marked as writing its first argument. */
tsvm_status *tsvm_op_formula_in_place(tsvm_op_call *call);

/* Ends a handler that writes its first argument: copies `result` there, unless it is there. */
tsvm_status *tsvm_return_in_self(tsvm_op_call *call, const tsvm_tensor *result);
