/* Every formula one element at a time, for those that have no vector form. */
#include "ops/compute/cpu/pointwise.h"
#include "ops/compute/portable/formulas.h"

/* Each of these runs one row, with any strides. There are always four operands. */
#define OPERAND(type, k) ((const type *)at[k])[i * step[k]]
#define EACH_ELEMENT(type, result)                                                                 \
    for (int64_t i = 0; i < count; i++) {                                                          \
        __attribute__((unused)) const type a = OPERAND(type, 1), b = OPERAND(type, 2),             \
                                           c = OPERAND(type, 3), d = OPERAND(type, 4);             \
        ((type *)at[0])[i * step[0]] = (result);                                                   \
    }
typedef void row_fn(tsvm_formula formula, void *const *at, const int64_t *restrict step,
                    int64_t count);

#define TSVM_TEMPLATE "ops/compute/cpu/pointwise_row.inc"
#include "ops/compute/portable/for_reals.h"

/* NOLINTNEXTLINE(readability-function-size): it expands the table. */
static void row_i64(tsvm_formula formula, void *const *at, const int64_t *restrict step,
                    int64_t count) {
    switch (formula) {
#define FORMULA(name, inputs, parameters, rules, of_reals, of_integers)                            \
    case TSVM_MAP_##name:                                                                          \
        if (TSVM_RULE_BITS & (rules))                                                              \
            EACH_ELEMENT(int64_t, of_integers)                                                     \
        break;
#include "ops/compute/primitives/formulas.def"
    default:
        break;
    }
}

/* What spectrograms and rotary embeddings use has a loop of its own. */
static void row_c128(tsvm_formula formula, void *const *at, const int64_t *restrict step,
                     int64_t count) {
    if (formula == TSVM_MAP_MUL)
        EACH_ELEMENT(tsvm_c128, tsvm_c128_mul(a, b))
    else if (formula == TSVM_MAP_ADD)
        EACH_ELEMENT(tsvm_c128, tsvm_c128_add(a, b))
    else if (formula == TSVM_MAP_ABS)
        EACH_ELEMENT(tsvm_c128, tsvm_c128_real(tsvm_c128_abs(a)))
    else
        EACH_ELEMENT(tsvm_c128, tsvm_formula_c128(formula, a, b, c, d))
}

void tsvm_apply_scalar_formula(tsvm_formula formula, const tsvm_loop_block *blocks, int64_t rows,
                               int64_t columns) {
    tsvm_dtype dtype = blocks[0].dtype;
    row_fn *run = dtype == TSVM_FLOAT32   ? row_f32
                  : dtype == TSVM_FLOAT64 ? row_f64
                  : dtype == TSVM_INT64   ? row_i64
                                          : row_c128;
    int last = tsvm_operand_count(formula);
    for (int64_t row = 0; row < rows; row++) {
        void *at[1 + TSVM_MAX_OPERANDS];
        int64_t step[1 + TSVM_MAX_OPERANDS];
        for (int k = 0; k <= TSVM_MAX_OPERANDS; k++) {
            const tsvm_loop_block *block = &blocks[k < last ? k : last];
            at[k] = tsvm_block_at(block, row, 0);
            step[k] = block->column_stride;
        }
        run(formula, at, step, columns);
    }
}
