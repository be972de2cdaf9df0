/* The facts about each formula, from the table. */
#include "ops/compute/primitives/formulas.h"

const tsvm_formula_facts tsvm_formulas[TSVM_FORMULA_COUNT] = {
#define FORMULA(name, inputs, parameters, rules, ...) {inputs, parameters, rules},
#include "ops/compute/primitives/formulas.def"
};
