/* Building expressions, and working them out as a chain or step by step. */
#include "ops/autograd/expression.h"

#include <assert.h>

typedef tsvm_term_of_expression term;

static int operand_count(int formula) {
    if (formula == TSVM_GIVEN_TERM)
        return 0;
    return tsvm_formulas[formula].inputs + tsvm_formulas[formula].parameters;
}

tsvm_status *tsvm_expression_new(const tsvm_expression *start, tsvm_expression **out) {
    TSVM_TRY(tsvm_alloc(sizeof **out, out));
    (*out)->count = start ? start->count : 0;
    (*out)->result = start ? start->result : 0;
    for (int i = 0; start && i < start->count; i++) {
        (*out)->terms[i] = start->terms[i];
        tsvm_retain(start->terms[i].value);
    }
    return NULL;
}

void tsvm_expression_free(tsvm_expression *expression) {
    for (int i = 0; expression && i < expression->count; i++)
        tsvm_release(expression->terms[i].value);
    tsvm_free(expression);
}

static int add_term(tsvm_expression *e, term added) {
    for (e->result = 0; e->result < e->count; e->result++) {
        const term *other = &e->terms[e->result];
        if (other->formula == added.formula && other->value.kind == added.value.kind &&
            other->value.i == added.value.i &&
            memcmp(other->operands, added.operands, sizeof added.operands) == 0)
            return e->result;
    }
    assert(e->count < TSVM_MAX_TERMS);
    tsvm_retain(added.value);
    e->terms[e->count++] = added;
    return e->result;
}

int tsvm_expression_give(tsvm_expression *expression, tsvm_value value) {
    if (value.kind != TSVM_TENSOR)
        value = tsvm_of_float(tsvm_number_to_float(value));
    return add_term(expression, (term){value, TSVM_GIVEN_TERM});
}

/* Arithmetic on the parameters of a formula is done at once. */
static bool fold(tsvm_formula formula, double a, double b, double *out) {
    *out = formula == TSVM_MAP_SUB   ? a - b
           : formula == TSVM_MAP_MUL ? a * b
           : formula == TSVM_MAP_NEG ? -a
                                     : a == b;
    return formula == TSVM_MAP_SUB || formula == TSVM_MAP_MUL || formula == TSVM_MAP_NEG ||
           formula == TSVM_MAP_EQ;
}

int tsvm_expression_apply(tsvm_expression *e, tsvm_formula formula, const int *operands) {
    int count = operand_count(formula);
    tsvm_value a = e->terms[operands[0]].value, b = e->terms[operands[count > 1]].value;
    double folded;
    if (a.kind == TSVM_FLOAT && b.kind == TSVM_FLOAT && fold(formula, a.f, b.f, &folded))
        return tsvm_expression_give(e, tsvm_of_float(folded));
    if (formula == TSVM_MAP_WHERE && a.kind == TSVM_FLOAT)
        return e->result = operands[a.f != 0 ? 1 : 2];
    if ((formula == TSVM_MAP_MUL || formula == TSVM_MAP_POW) && b.kind == TSVM_FLOAT && b.f == 1)
        return e->result = operands[0];
    if (formula == TSVM_MAP_POW && b.kind == TSVM_FLOAT && (b.f == 2 || b.f == 3))
        return tsvm_expression_apply(e, b.f == 2 ? TSVM_MAP_SQUARE : TSVM_MAP_CUBE, operands);
    term added = {.formula = (int16_t)formula};
    for (int k = 0; k < count; k++)
        added.operands[k] = (uint8_t)operands[k];
    return add_term(e, added);
}

/* Which terms lead to the result. */
typedef struct {
    uint8_t last_reader[TSVM_MAX_TERMS]; /* 0 for one that does not */
    int steps, tensors, numbers;
} census;

static census take_census(const tsvm_expression *e) {
    census c = {0};
    c.last_reader[e->result] = TSVM_MAX_TERMS;
    for (int i = e->result; i >= 0; i--) {
        const term *t = &e->terms[i];
        if (!c.last_reader[i])
            continue;
        for (int k = 0; k < operand_count(t->formula); k++)
            if (!c.last_reader[t->operands[k]])
                c.last_reader[t->operands[k]] = (uint8_t)i;
        c.steps += t->formula != TSVM_GIVEN_TERM;
        c.tensors += t->value.kind == TSVM_TENSOR;
        c.numbers += t->value.kind == TSVM_FLOAT;
    }
    return c;
}

static bool fits_chain(const census *c, int steps, int tensors) {
    return c->steps + steps <= TSVM_CHAIN_STEPS && c->tensors + tensors < TSVM_LOOP_OPERANDS &&
           c->numbers <= TSVM_CHAIN_CONSTANTS;
}

bool tsvm_expression_has_space(const tsvm_expression *expression, int steps, int tensors) {
    census c = take_census(expression);
    /* A step brings at most one number with it. */
    return fits_chain(&c, steps, tensors) &&
           expression->count + 2 * steps + tensors <= TSVM_MAX_TERMS;
}

static tsvm_status *run_chain(tsvm_op_call *call, const tsvm_expression *e, const census *c,
                              tsvm_dtype dtype, tsvm_tensor **out) {
    tsvm_chain_program program = {.in_float64 = dtype == TSVM_FLOAT64};
    tsvm_value inputs[TSVM_LOOP_OPERANDS];
    uint8_t source[TSVM_MAX_TERMS];
    int tensors = 0, numbers = 0;
    for (int i = 0; i <= e->result; i++) {
        const term *t = &e->terms[i];
        if (!c->last_reader[i])
            continue;
        if (t->value.kind == TSVM_TENSOR) {
            tsvm_forget_if_private(t->value.tensor);
            inputs[tensors] = t->value;
            source[i] = (uint8_t)(TSVM_FROM_INPUT + tensors++);
        } else if (t->value.kind == TSVM_FLOAT) {
            program.constant[numbers] = (float)t->value.f;
            program.wide_constant[numbers] = t->value.f;
            source[i] = (uint8_t)(TSVM_FROM_CONSTANT + numbers++);
        } else {
            program.step[program.step_count].formula = (uint8_t)t->formula;
            for (int k = 0; k < operand_count(t->formula); k++)
                program.step[program.step_count].source[k] = source[t->operands[k]];
            source[i] = (uint8_t)(TSVM_FROM_STEP + program.step_count++);
        }
    }
    return tsvm_apply_chain(call, &program, inputs, tensors, dtype, true, out);
}

/* The step's term takes its value, and those that it was the last to read give theirs up. */
static tsvm_status *run_step(tsvm_op_call *call, tsvm_expression *e, const census *c, int at,
                             tsvm_dtype dtype) {
    term *step = &e->terms[at];
    tsvm_value operands[TSVM_MAX_OPERANDS];
    size_t mark = tsvm_exec_mark(call->exec);
    int count = operand_count(step->formula);
    for (int k = 0; k < count; k++) {
        operands[k] = e->terms[step->operands[k]].value;
        if (operands[k].kind != TSVM_TENSOR)
            continue;
        /* A second reference keeps the step from overwriting what a later one reads. */
        if (c->last_reader[step->operands[k]] > at)
            TSVM_TRY(tsvm_exec_hold(call->exec, tsvm_retain(operands[k]).ref));
        else if (!tsvm_is_recording(call))
            tsvm_forget_if_private(operands[k].tensor);
    }
    tsvm_tensor *made;
    TSVM_TRY(tsvm_apply_formula(call, step->formula, operands, dtype, true, &made));
    step->value = tsvm_retain(tsvm_of_tensor(made));
    tsvm_exec_release_to(call->exec, mark);
    for (int k = 0; k < count; k++)
        if (c->last_reader[step->operands[k]] == at)
            tsvm_assign(&e->terms[step->operands[k]].value, tsvm_none());
    return NULL;
}

static tsvm_status *evaluate(tsvm_op_call *call, tsvm_expression *e, tsvm_dtype dtype,
                             tsvm_tensor **out) {
    census c = take_census(e);
    bool has_chains = dtype == TSVM_FLOAT32 || call->device.kind == TSVM_CPU;
    if (has_chains && !tsvm_is_recording(call) && c.steps > 1 && c.tensors > 0 &&
        fits_chain(&c, 0, 0)) {
        TSVM_TRY(run_chain(call, e, &c, dtype, out));
    } else {
        for (int i = 0; i <= e->result; i++)
            if (c.last_reader[i] && e->terms[i].formula != TSVM_GIVEN_TERM)
                TSVM_TRY(run_step(call, e, &c, i, dtype));
        tsvm_value result = e->terms[e->result].value;
        if (result.kind != TSVM_TENSOR)
            return tsvm_full(call, dtype, 0, NULL, result, out);
        *out = result.tensor;
    }
    return tsvm_exec_hold(call->exec, tsvm_retain(tsvm_of_tensor(*out)).ref);
}

tsvm_status *tsvm_evaluate_expression(tsvm_op_call *call, tsvm_expression *expression,
                                      const tsvm_tape_node *like, tsvm_tensor **out) {
    tsvm_device device = call->device;
    call->device = like->device;
    tsvm_status *status = evaluate(call, expression, like->layout.dtype, out);
    call->device = device;
    tsvm_expression_free(expression);
    if (status || tsvm_same_sizes(*out, &like->layout))
        return status;
    return tsvm_expand(call, *out, like->layout.rank, like->layout.size, out);
}
