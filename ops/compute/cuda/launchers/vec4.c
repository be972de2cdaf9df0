/* See vec4.h. */
#include "ops/compute/cuda/launchers/vec4.h"

#include <stdlib.h>

#include "ops/compute/portable/element.h"

/* Float32 may mix with one half type. */
static bool take_dtype(tsvm_dtype dtype, int operand, tsvm_vec4_chain *out) {
    if (dtype == TSVM_FLOAT32) {
        out->float32_operands |= 1U << operand;
        return true;
    }
    if (out->dtype == TSVM_FLOAT32 && tsvm_dtype_is_half(dtype))
        out->dtype = dtype;
    return dtype == out->dtype;
}

static bool take_loop(const tsvm_loop *loop, tsvm_vec4_chain *out) {
    if (loop->rank > TSVM_VEC4_RANK || loop->size[0] < 4 || tsvm_loop_length(loop) > INT32_MAX)
        return false;
    out->dtype = TSVM_FLOAT32;
    out->row_length = (uint32_t)loop->size[0];
    out->vec4s = 1;
    for (int d = 0; d < TSVM_VEC4_RANK; d++) {
        int64_t size = d >= loop->rank ? 1 : tsvm_ceil_div(loop->size[d], d == 0 ? 4 : 1);
        out->vec4s *= size;
        if (d < TSVM_VEC4_RANK - 1)
            out->size[d] = tsvm_divisor_of(size);
    }
    for (int i = 0; i < loop->count; i++) {
        const tsvm_operand *operand = &loop->operand[i];
        int64_t reach = 0;
        out->operand[i].data = operand->data;
        for (int d = 0; d < loop->rank && operand->data; d++) {
            reach += (loop->size[d] - 1) * llabs(operand->stride[d]);
            out->operand[i].stride[d] = (int32_t)operand->stride[d];
        }
        if (reach > INT32_MAX || (operand->data && !take_dtype(operand->dtype, i, out)))
            return false;
    }
    return true;
}

typedef struct {
    const tsvm_chain_program *program;
    const tsvm_loop *loop;
    tsvm_vec4_chain *out;
    int constants, kept;
} translation;

/* These give a source of the vec4 kernel, or 0 where it has run out of room. */
static int add_constant(translation *state, float number) {
    if (state->constants == TSVM_CHAIN_CONSTANTS)
        return 0;
    state->out->constant[state->constants] = number;
    return TSVM_FROM_CONSTANT + state->constants++;
}

static int translate_source(translation *state, int step, int source) {
    if (source < TSVM_FROM_CONSTANT) {
        const tsvm_operand *input = &state->loop->operand[source];
        return input->data ? source
                           : add_constant(state, tsvm_load_f32(input->dtype, &input->constant, 0));
    }
    if (source < TSVM_FROM_STEP)
        return add_constant(state, state->program->constant[source - TSVM_FROM_CONSTANT]);
    if (source - TSVM_FROM_STEP == step - 1)
        return TSVM_FROM_PREVIOUS;
    uint8_t *kept_as = &state->out->step[source - TSVM_FROM_STEP].kept_as;
    if (!*kept_as && state->kept < TSVM_KEPT_STEPS)
        *kept_as = TSVM_FROM_KEPT + state->kept++;
    return *kept_as;
}

bool tsvm_vec4s_of_chain(const tsvm_chain_program *program, const tsvm_loop *loop,
                         tsvm_vec4_chain *out) {
    memset(out, 0, sizeof *out);
    translation state = {program, loop, out};
    out->step_count = program->step_count;
    for (int step = 0; step < program->step_count; step++) {
        uint8_t formula = out->step[step].formula = program->step[step].formula;
        if (!tsvm_is_vec4_formula(formula))
            return false;
        for (int i = 0; i < tsvm_formulas[formula].inputs + tsvm_formulas[formula].parameters;
             i++) {
            out->step[step].source[i] =
                translate_source(&state, step, program->step[step].source[i]);
            if (!out->step[step].source[i])
                return false;
        }
    }
    return take_loop(loop, out);
}

bool tsvm_vec4s_of_formula(tsvm_formula formula, const tsvm_loop *loop, tsvm_vec4_chain *out) {
    tsvm_chain_program program = {1, {{formula, {1, 2, 3, 4}}}};
    return tsvm_vec4s_of_chain(&program, loop, out);
}
