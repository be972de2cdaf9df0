/* Applies a formula or a chain: promotes dtypes, turns numbers into constants, and runs the map. */
#include "ops/tensor/map.h"

#include <assert.h>

#include "ops/compute/primitives/iterator.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/record.h"

static tsvm_dtype promote_known(tsvm_dtype a, tsvm_dtype b) {
    return a == TSVM_NO_DTYPE || a == b ? b : tsvm_promote(a, b);
}

/* A weaker operand counts only where its category is higher. */
static tsvm_dtype combine(tsvm_dtype strong, tsvm_dtype weak) {
    if (strong == TSVM_NO_DTYPE || weak == TSVM_NO_DTYPE || strong == weak)
        return strong == TSVM_NO_DTYPE ? weak : strong;
    if (tsvm_dtype_category(weak) <= tsvm_dtype_category(strong))
        return strong;
    if (tsvm_dtype_is_floating(strong))
        return strong == TSVM_FLOAT64 ? TSVM_COMPLEX128 : TSVM_COMPLEX64;
    return weak;
}

tsvm_dtype tsvm_result_dtype(const tsvm_value *operands, size_t count) {
    tsvm_dtype ranked = TSVM_NO_DTYPE, rankless = TSVM_NO_DTYPE, numbers = TSVM_NO_DTYPE;
    for (size_t k = 0; k < count; k++) {
        const tsvm_tensor *tensor = operands[k].tensor;
        if (operands[k].kind != TSVM_TENSOR)
            numbers = promote_known(numbers, tsvm_dtype_of_number(operands[k]));
        else if (tensor->rank > 0)
            ranked = promote_known(ranked, tensor->dtype);
        else
            rankless = promote_known(rankless, tensor->dtype);
    }
    return combine(ranked, combine(rankless, numbers));
}

/* Turns the promoted dtype into the one that the formula works in, or says why there is none. */
static tsvm_status *admit_dtype(unsigned rules, tsvm_dtype *dtype) {
    if (rules & TSVM_RULE_TO_FLOAT && tsvm_dtype_category(*dtype) <= 1)
        *dtype = TSVM_FLOAT32;
    if (rules >> tsvm_dtype_category(*dtype) & 1)
        return NULL;
    const char *expected = tsvm_dtype_is_complex(*dtype) && rules & TSVM_RULE_FLOATS ? "real"
                           : !(rules & TSVM_RULE_FLOATS)                             ? "integer"
                           : !(rules & TSVM_RULE_INTEGERS) ? "floating-point"
                                                           : "integer or floating-point";
    return tsvm_error(TSVM_ERR_TYPE, "expected %s tensors, but got %s", expected,
                      tsvm_dtype_name(*dtype));
}

static tsvm_dtype result_of(unsigned rules, tsvm_dtype dtype) {
    if (rules & TSVM_RULE_GIVES_BOOL)
        return TSVM_BOOL8;
    if (rules & TSVM_RULE_GIVES_REAL)
        return tsvm_dtype_to_real(dtype);
    return rules & TSVM_RULE_GIVES_COMPLEX ? tsvm_dtype_to_complex(dtype) : dtype;
}

/* The formula for a power whose exponent is this number. */
static tsvm_formula power_formula(tsvm_value exponent, tsvm_dtype dtype) {
    static const struct {
        double exponent;
        tsvm_formula formula;
    } shortcuts[] = {{2, TSVM_MAP_SQUARE},   {3, TSVM_MAP_CUBE},        {0.5, TSVM_MAP_SQRT},
                     {-0.5, TSVM_MAP_RSQRT}, {-1, TSVM_MAP_RECIPROCAL}, {1, TSVM_MAP_IDENTITY}};
    if (tsvm_dtype_is_floating(dtype) && exponent.kind != TSVM_TENSOR)
        for (size_t i = 0; i < TSVM_COUNT_OF(shortcuts); i++)
            if (tsvm_number_to_float(exponent) == shortcuts[i].exponent)
                return shortcuts[i].formula;
    return TSVM_MAP_POW;
}

static tsvm_formula bool_formula(tsvm_formula formula) {
    switch (formula) {
    case TSVM_MAP_BITWISE_NOT:
        return TSVM_MAP_LOGICAL_NOT;
    case TSVM_MAP_BITWISE_AND:
        return TSVM_MAP_LOGICAL_AND;
    case TSVM_MAP_BITWISE_OR:
        return TSVM_MAP_LOGICAL_OR;
    case TSVM_MAP_BITWISE_XOR:
        return TSVM_MAP_LOGICAL_XOR;
    default:
        return formula;
    }
}

/* A lone element on the host is read at once, whatever device the work is on. */
static bool is_constant(tsvm_value value) {
    return value.kind != TSVM_TENSOR ||
           (value.tensor->rank == 0 && tsvm_device_of(value.tensor).kind == TSVM_CPU);
}

/* Rounds `value` to the dtype `through`, and holds it as `compute`. */
static void set_constant(tsvm_operand *operand, tsvm_value value, tsvm_dtype through,
                         tsvm_dtype compute) {
    operand->dtype = compute;
    if (through == TSVM_FLOAT32 && compute == through && value.kind <= TSVM_FLOAT) {
        operand->constant.f32 = value.kind == TSVM_FLOAT ? (float)value.f : (float)value.i;
        return;
    }
    tsvm_constant rounded, *first = through == compute ? &operand->constant : &rounded;
    if (value.kind == TSVM_TENSOR)
        tsvm_element_convert(through, first, value.tensor->dtype, tsvm_data(value.tensor));
    else
        tsvm_element_store(through, first, value);
    if (through != compute)
        tsvm_element_convert(compute, &operand->constant, through, &rounded);
}

tsvm_status *tsvm_apply_formula(tsvm_op_call *call, tsvm_formula formula,
                                const tsvm_value *operands, tsvm_dtype dtype, bool last,
                                tsvm_tensor **out) {
    if (tsvm_is_recording(call))
        return tsvm_record_formula(call, formula, operands, dtype, last, out);
    tsvm_formula_facts facts = tsvm_formulas[formula];
    int first = facts.rules & TSVM_RULE_CONDITION ? 1 : 0;
    if (dtype == TSVM_NO_DTYPE)
        dtype = tsvm_result_dtype(operands + first, facts.inputs - first);
    if (formula == TSVM_MAP_POW || dtype == TSVM_BOOL8) {
        formula = dtype == TSVM_BOOL8 ? bool_formula(formula) : power_formula(operands[1], dtype);
        facts = tsvm_formulas[formula];
    }
    tsvm_pointwise job;
    job.formula = formula;
    job.dtype = dtype;
    if (dtype != TSVM_FLOAT32 || !(facts.rules & TSVM_RULE_FLOATS)) {
        TSVM_TRY(admit_dtype(facts.rules, &dtype));
        /* Masks are large and common, and float32 has the vector kernels. */
        job.dtype = dtype == TSVM_BOOL8 ? TSVM_FLOAT32 : tsvm_compute_dtype(dtype);
    }
    if (tsvm_dtype_is_complex(dtype) || facts.rules & TSVM_RULE_GIVES_COMPLEX)
        job.dtype = TSVM_COMPLEX128;

    const tsvm_tensor *inputs[TSVM_MAX_OPERANDS];
    int count = facts.inputs + facts.parameters;
    for (int k = 0; k < count; k++) {
        bool promoted = k >= first && k < facts.inputs;
        tsvm_tensor *input = is_constant(operands[k]) ? NULL : operands[k].tensor;
        if (!input) {
            bool rounded = promoted && !(facts.rules & TSVM_RULE_WIDE_NUMBERS);
            set_constant(&job.loop.operand[1 + k], operands[k], rounded ? dtype : job.dtype,
                         job.dtype);
        } else if (promoted && dtype != job.dtype && input->dtype != dtype) {
            TSVM_TRY(tsvm_cast(call, input, dtype, &input));
        }
        inputs[k] = input;
    }
    TSVM_TRY(tsvm_loop_for_map(call, &job.loop, inputs, count, result_of(facts.rules, dtype), last,
                               out));
    return tsvm_loop_length(&job.loop) == 0 ? NULL : tsvm_run_pointwise(call, &job);
}

tsvm_status *tsvm_apply_chain(tsvm_op_call *call, const tsvm_chain_program *program,
                              const tsvm_value *inputs, int count, tsvm_dtype dtype, bool last,
                              tsvm_tensor **out) {
    assert(count < TSVM_LOOP_OPERANDS && program->step_count > 0);
    tsvm_chain job;
    job.program = *program;
    tsvm_dtype compute = program->in_float64 ? TSVM_FLOAT64 : TSVM_FLOAT32;
    const tsvm_tensor *tensors[TSVM_LOOP_OPERANDS] = {0};
    for (int k = 0; k < count; k++) {
        if (is_constant(inputs[k]))
            set_constant(&job.loop.operand[1 + k], inputs[k], compute, compute);
        else
            tensors[k] = inputs[k].tensor;
    }
    TSVM_TRY(tsvm_loop_for_map(call, &job.loop, tensors, count, dtype, last, out));
    return tsvm_loop_length(&job.loop) == 0 ? NULL : tsvm_run_chain(call, &job);
}

tsvm_status *tsvm_return_formula(tsvm_op_call *call, tsvm_formula formula,
                                 const tsvm_value *operands) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_apply_formula(call, formula, operands, TSVM_NO_DTYPE, true, &out));
    return tsvm_return_tensor(call, out);
}

tsvm_status *tsvm_return_contiguous_formula(tsvm_op_call *call, tsvm_formula formula,
                                            const tsvm_value *operands, tsvm_dtype dtype) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_apply_formula(call, formula, operands, dtype, true, &out));
    if (!call->destination)
        TSVM_TRY(tsvm_contiguous(call, out, &out));
    return tsvm_return_tensor(call, out);
}

tsvm_status *tsvm_elementwise(tsvm_op_call *call, tsvm_formula formula, const tsvm_value *operands,
                              int count, tsvm_tensor **out) {
    assert(count == tsvm_formulas[formula].inputs + tsvm_formulas[formula].parameters);
    (void)count;
    return tsvm_apply_formula(call, formula, operands, TSVM_NO_DTYPE, false, out);
}

tsvm_status *tsvm_unary(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *x,
                        tsvm_tensor **out) {
    return tsvm_elementwise(call, formula, (tsvm_value[]){tsvm_of_tensor(x)}, 1, out);
}

tsvm_status *tsvm_binary_number(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *a,
                                tsvm_value b, tsvm_tensor **out) {
    return tsvm_elementwise(call, formula, (tsvm_value[]){tsvm_of_tensor(a), b}, 2, out);
}

tsvm_status *tsvm_binary(tsvm_op_call *call, tsvm_formula formula, const tsvm_tensor *a,
                         const tsvm_tensor *b, tsvm_tensor **out) {
    return tsvm_binary_number(call, formula, a, tsvm_of_tensor(b), out);
}

tsvm_status *tsvm_isclose(tsvm_op_call *call, const tsvm_value *args, tsvm_tensor **out) {
    TSVM_TRY(tsvm_expect_dtype(args[1].tensor, "the second tensor", args[0].tensor->dtype));
    if (!(args[2].f >= 0 && args[3].f >= 0))
        return tsvm_error(TSVM_ERR_VALUE, "expected rtol and atol of at least 0, but got %g and %g",
                          args[2].f, args[3].f);
    return tsvm_elementwise(call, args[4].i ? TSVM_MAP_ISCLOSE_OR_NAN : TSVM_MAP_ISCLOSE, args, 4,
                            out);
}
