/* The derivatives of the elementwise formulas. */
#pragma once

#include "ops/compute/primitives/formulas.h"

/* The symbols that are not formulas. */
enum {
    TSVM_SYMBOL_OPERAND = TSVM_FORMULA_COUNT, /* plus its position */
    TSVM_SYMBOL_RESULT = TSVM_SYMBOL_OPERAND + TSVM_MAX_OPERANDS,
    TSVM_SYMBOL_GRADIENT,
    TSVM_SYMBOL_NUMBER,
    TSVM_SYMBOL_END,
};

typedef struct {
    int kind;
    double number;
} tsvm_symbol;

/* The gradient of one operand, in postfix order; NULL where there is no rule. */
const tsvm_symbol *tsvm_derivative_of(tsvm_formula formula, int operand);
