/* Copies, formulas and chains over random layouts, against one element at a time. */
#include "ops/compute/portable/formulas.h"
#include "ops/tensor/map.h"
#include "tests/ops/elementwise/strided_cases.h"

static void check_copy(strided_case *c) {
    tsvm_ints shape = pick_shape(c);
    tsvm_tensor *source = pick_operand(c, pick_dtype(c), &shape);
    tsvm_tensor *target = pick_tensor(c, pick_dtype(c), &shape);
    must(tsvm_copy_into(&c->call, target, source));
    for (int64_t i = 0; i < tsvm_numel(target); i++)
        expect_near(c, element_within(target, target, i),
                    rounded_to(target->dtype, element_within(source, target, i)), 0);
}

Test(maps, a_copy_broadcasts_and_casts) {
    for_strided_cases(300, check_copy);
}

static void check_shifted_copy(strided_case *c) {
    tsvm_tensor *all, *front, *back;
    must(tsvm_arange(&c->call, 0, 1, 40, &all));
    must(tsvm_as_strided(&c->call, all, 1, (int64_t[]){19}, (int64_t[]){2}, 0, &front));
    must(tsvm_as_strided(&c->call, all, 1, (int64_t[]){19}, (int64_t[]){2}, 2, &back));
    must(tsvm_copy_into(&c->call, back, front));
    for (int64_t i = 0; i < 19; i++)
        expect_near(c, element_within(back, back, i), 2 * (double)i, 0);
}

Test(maps, a_copy_onto_its_source_reads_the_old_elements) {
    for_strided_cases(1, check_shifted_copy);
}

static void check_layouts(strided_case *c) {
    tsvm_ints shape = pick_shape(c);
    tsvm_tensor *x[3] = {pick_operand(c, TSVM_BOOL8, &shape)}, *out;
    for (int k = 1; k < 3; k++)
        x[k] = pick_operand(c, pick_dtype(c), &shape);
    tsvm_value operands[] = {tsvm_of_tensor(x[0]), tsvm_of_tensor(x[1]), tsvm_of_tensor(x[2])};
    must(tsvm_elementwise(&c->call, TSVM_MAP_WHERE, operands, 3, &out));
    cr_assert(tsvm_is_dense(out));
    for (int64_t i = 0; i < tsvm_numel(out); i++) {
        const tsvm_tensor *chosen = element_within(x[0], out, i) != 0 ? x[1] : x[2];
        expect_near(c, element_within(out, out, i),
                    rounded_to(out->dtype, element_within(chosen, out, i)), 0);
    }
}

Test(maps, operands_may_have_any_layout_and_dtype) {
    for_strided_cases(300, check_layouts);
}

static tsvm_chain_program pick_program(strided_case *c, int inputs) {
    /* These are exact for the cases' elements. ISPOSINF has no vector form. */
    static const tsvm_formula exact[] = {TSVM_MAP_ADD,  TSVM_MAP_SUB,     TSVM_MAP_MAXIMUM,
                                         TSVM_MAP_LT,   TSVM_MAP_RELU,    TSVM_MAP_WHERE,
                                         TSVM_MAP_SIGN, TSVM_MAP_ISPOSINF};
    tsvm_chain_program program = {(int)pick(c, 1, TSVM_CHAIN_STEPS), .constant = {0.5f, -2},
                                  .in_float64 = pick(c, 0, 1), .wide_constant = {0.5, -2}};
    for (int s = 0; s < program.step_count; s++) {
        program.step[s].formula = exact[pick(c, 0, TSVM_COUNT_OF(exact) - 1)];
        for (int k = 0; k < TSVM_MAX_OPERANDS; k++)
            program.step[s].source[k] = s > 0 && pick(c, 0, 2) ? TSVM_FROM_STEP + pick(c, 0, s - 1)
                                        : pick(c, 0, 3) ? TSVM_FROM_INPUT + pick(c, 0, inputs - 1)
                                                        : TSVM_FROM_CONSTANT + pick(c, 0, 1);
    }
    return program;
}

static void check_chain(strided_case *c) {
    tsvm_ints shape = pick_shape(c);
    int count = (int)pick(c, 1, 4);
    tsvm_value inputs[4];
    for (int k = 0; k < count; k++)
        inputs[k] = tsvm_of_tensor(pick_operand(c, pick_dtype(c), &shape));
    tsvm_chain_program program = pick_program(c, count);
    tsvm_tensor *out;
    must(tsvm_apply_chain(&c->call, &program, inputs, count,
                          pick(c, 0, 3) ? TSVM_FLOAT32 : TSVM_FLOAT64, false, &out));
    float held[TSVM_CHAIN_SOURCES];
    memcpy(held + TSVM_FROM_CONSTANT, program.constant, sizeof program.constant);
    for (int64_t i = 0; i < tsvm_numel(out); i++) {
        for (int k = 0; k < count; k++)
            held[TSVM_FROM_INPUT + k] = (float)element_within(inputs[k].tensor, out, i);
        for (int s = 0; s < program.step_count; s++) {
            const uint8_t *from = program.step[s].source;
            held[TSVM_FROM_STEP + s] =
                tsvm_formula_f32(program.step[s].formula, held[from[0]], held[from[1]],
                                 held[from[2]], held[from[3]]);
        }
        expect_near(c, element_within(out, out, i), held[TSVM_FROM_STEP + program.step_count - 1],
                    0);
    }
}

Test(maps, a_chain_equals_its_steps) {
    for_strided_cases(120, check_chain);
}

static void check_reuse(strided_case *c) {
    tsvm_tensor *x, *view, *out;
    must(tsvm_full(&c->call, TSVM_FLOAT32, 1, (int64_t[]){9}, tsvm_of_int(3), &x));
    tsvm_value operands[] = {tsvm_of_tensor(x)};
    must(tsvm_apply_formula(&c->call, TSVM_MAP_NEG, operands, TSVM_NO_DTYPE, true, &out));
    cr_assert(out == x);
    must(tsvm_alias(&c->call, x, &view));
    must(tsvm_apply_formula(&c->call, TSVM_MAP_NEG, operands, TSVM_NO_DTYPE, true, &out));
    expect_near(c, element_within(view, view, 8), -3, 0);
    expect_near(c, element_within(out, out, 8), 3, 0);
}

Test(maps, only_an_input_that_nothing_else_sees_is_overwritten) {
    for_strided_cases(1, check_reuse);
}
