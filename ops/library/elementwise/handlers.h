/* Handlers that this family's tables share. */
#pragma once

#include "ops/tensor/map.h"

/* For a row whose variant is a formula, and whose arguments are that formula's operands. */
tsvm_status *tsvm_op_formula(tsvm_op_call *call);
/* The same for a row that is marked as writing its first argument. */
tsvm_status *tsvm_op_formula_in_place(tsvm_op_call *call);
