/* A loop for each formula over one `real` type: see pointwise_scalar.c. */

/* NOLINTNEXTLINE(readability-function-size): it expands the table. */
static void REAL(row)(tsvm_formula formula, void *const *at, const int64_t *restrict step,
                      int64_t count) {
    switch (formula) {
#define FORMULA(name, inputs, parameters, rules, of_reals, of_integers)                            \
    case TSVM_MAP_##name:                                                                          \
        if (TSVM_RULE_FLOATS & (rules))                                                            \
            EACH_ELEMENT(real, (real)(of_reals))                                                   \
        break;
#include "ops/compute/primitives/formulas.def"
    default:
        break;
    }
}
