/* The names of the elementwise formulas, and the rules that give their dtypes. */
#pragma once

#include <stdint.h>

typedef enum {
#define FORMULA(name, ...) TSVM_MAP_##name,
#include "ops/compute/primitives/formulas.def"
    TSVM_FORMULA_COUNT
} tsvm_formula;

enum { TSVM_MAX_OPERANDS = 4 };

enum {
    /* What the promoted dtype may be: a bit for each of tsvm_dtype_category's answers. */
    TSVM_RULE_BOOLS = 1 << 0,
    TSVM_RULE_INTEGERS = 1 << 1,
    TSVM_RULE_FLOATS = 1 << 2,
    TSVM_RULE_COMPLEX = 1 << 3,
    /* Integers and bools are promoted to float32. */
    TSVM_RULE_TO_FLOAT = 1 << 4,
    /* The result has the promoted dtype, unless one of these says otherwise. */
    TSVM_RULE_GIVES_BOOL = 1 << 5,
    TSVM_RULE_GIVES_REAL = 1 << 6,
    TSVM_RULE_GIVES_COMPLEX = 1 << 7,
    /* The first input is a condition, and is left out of promotion. */
    TSVM_RULE_CONDITION = 1 << 8,
    /* A number is not rounded to a half type before it is used. */
    TSVM_RULE_WIDE_NUMBERS = 1 << 9,
    /* For integers, a zero in the second input is an error. */
    TSVM_RULE_DIVIDES = 1 << 10,

    TSVM_RULE_BITS = TSVM_RULE_BOOLS | TSVM_RULE_INTEGERS,
    TSVM_RULE_SIGNED = TSVM_RULE_INTEGERS | TSVM_RULE_FLOATS,
    TSVM_RULE_INEXACT = TSVM_RULE_FLOATS | TSVM_RULE_COMPLEX,
    TSVM_RULE_ORDERED = TSVM_RULE_BOOLS | TSVM_RULE_SIGNED,
    TSVM_RULE_NUMERIC = TSVM_RULE_SIGNED | TSVM_RULE_COMPLEX,
    TSVM_RULE_ANY = TSVM_RULE_BOOLS | TSVM_RULE_NUMERIC,
    TSVM_RULE_REAL = TSVM_RULE_FLOATS | TSVM_RULE_TO_FLOAT,
    TSVM_RULE_ANALYTIC = TSVM_RULE_INEXACT | TSVM_RULE_TO_FLOAT,
    TSVM_RULE_DIVISION = TSVM_RULE_SIGNED | TSVM_RULE_DIVIDES,
    TSVM_RULE_TEST = TSVM_RULE_ANY | TSVM_RULE_GIVES_BOOL,
    TSVM_RULE_ORDER_TEST = TSVM_RULE_ORDERED | TSVM_RULE_GIVES_BOOL,
};

typedef struct {
    uint8_t inputs, parameters;
    uint16_t rules;
} tsvm_formula_facts;

extern const tsvm_formula_facts tsvm_formulas[TSVM_FORMULA_COUNT];
