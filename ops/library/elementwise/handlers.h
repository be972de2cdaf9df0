/* Handlers that this family's tables share. */
#pragma once

#include "ops/tensor/map.h"

/* For a row whose variant is a formula, and whose arguments are that formula's operands. */
tsvm_status *tsvm_op_formula(tsvm_op_call *call);
/* Such a row after its schema, for a formula that gives numbers and for one that gives bool. */
#define TSVM_FORMULA_ROW(name)                                                                     \
    tsvm_op_formula, TSVM_OP_FORMULA | TSVM_OP_HOST_NUMBERS, TSVM_MAP_##name, TSVM_ELEMENTWISE
#define TSVM_PREDICATE_ROW(name)                                                                   \
    tsvm_op_formula, TSVM_OP_FORMULA | TSVM_OP_HOST_NUMBERS, TSVM_MAP_##name,                      \
        .gives = TSVM_GIVES_PREDICATE, .layout = TSVM_LAYOUT_FOLLOWS

/* tsvm_op_formula for a row that is marked as writing its first argument. */
tsvm_status *tsvm_op_formula_in_place(tsvm_op_call *call);
