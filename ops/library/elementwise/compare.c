/* Comparisons, logic, bits, and the operators that choose among their operands. */
#include "ops/library/elementwise/handlers.h"
#include "ops/tensor/record.h"

#include <math.h>

static tsvm_status *op_isclose(tsvm_op_call *call) {
    tsvm_tensor *out;
    TSVM_TRY(tsvm_isclose(call, call->args, &out));
    return tsvm_return_tensor(call, out);
}

/* Numbers that would wrap around in the result's dtype are an error. */
static tsvm_status *return_unless_wrapping(tsvm_op_call *call, tsvm_formula formula,
                                           const tsvm_value *operands) {
    int count = tsvm_formulas[formula].inputs;
    tsvm_dtype dtype = tsvm_result_dtype(operands, count);
    for (int k = 1; k < count && tsvm_dtype_is_integer(dtype); k++)
        if (tsvm_is_number(operands[k]))
            TSVM_TRY(tsvm_expect_number_fits(operands[k], dtype));
    /* At a tie, a clamp passes the whole gradient on, and a maximum or a minimum only half. */
    if (formula == TSVM_MAP_CLAMP || !tsvm_is_recording(call))
        return tsvm_return_formula(call, formula, operands);
    tsvm_value bounded[] = {operands[0], tsvm_of_float(-INFINITY), tsvm_of_float(INFINITY)};
    bounded[formula == TSVM_MAP_MAXIMUM ? 1 : 2] = operands[1];
    return tsvm_return_formula(call, TSVM_MAP_CLAMP, bounded);
}

static bool is_given(tsvm_value bound) {
    return bound.kind == TSVM_TENSOR ? !bound.tensor->undefined : bound.kind != TSVM_NONE;
}

static tsvm_status *op_clamp(tsvm_op_call *call) {
    tsvm_value x = call->args[0], low = call->args[1], high = call->args[2];
    if (is_given(low))
        return return_unless_wrapping(call, is_given(high) ? TSVM_MAP_CLAMP : TSVM_MAP_MAXIMUM,
                                      call->args);
    if (!is_given(high))
        return tsvm_error(TSVM_ERR_VALUE, "expected min or max, but both are None");
    return return_unless_wrapping(call, TSVM_MAP_MINIMUM, (tsvm_value[]){x, high});
}

static tsvm_status *op_clamp_one_side(tsvm_op_call *call) {
    return return_unless_wrapping(call, call->op->variant, call->args);
}

static tsvm_status *op_where(tsvm_op_call *call) {
    const tsvm_tensor *condition = tsvm_arg_tensor(call, 0);
    if (condition->dtype != TSVM_UINT8)
        TSVM_TRY(tsvm_expect_dtype(condition, "the condition", TSVM_BOOL8));
    return tsvm_return_formula(call, TSVM_MAP_WHERE, call->args);
}

/* A value of the same dtype fits, so a device need not be waited for. */
static tsvm_status *check_filling(tsvm_op_call *call, tsvm_value value, tsvm_dtype dtype) {
    if (value.kind != TSVM_TENSOR)
        return tsvm_expect_number_fits(value, dtype);
    TSVM_TRY(tsvm_expect_rank(value.tensor, "the value", 0, 0));
    if (value.tensor->dtype == dtype)
        return NULL;
    TSVM_TRY(tsvm_item(call, value.tensor, &value));
    tsvm_status *status = tsvm_expect_number_fits(value, dtype);
    tsvm_release(value);
    return status;
}

static tsvm_status *op_masked_fill(tsvm_op_call *call) {
    tsvm_value value = call->args[2], operands[] = {call->args[1], value, call->args[0]};
    tsvm_dtype dtype = tsvm_arg_tensor(call, 0)->dtype;
    TSVM_TRY(tsvm_expect_dtype(tsvm_arg_tensor(call, 1), "the mask", TSVM_BOOL8));
    TSVM_TRY(check_filling(call, value, dtype));
    return tsvm_return_contiguous_formula(call, TSVM_MAP_WHERE, operands, dtype);
}

static tsvm_status *op_nan_to_num(tsvm_op_call *call) {
    double largest = tsvm_largest_finite(tsvm_arg_tensor(call, 0)->dtype);
    tsvm_value operands[] = {call->args[0], tsvm_of_float(tsvm_arg_float_or(call, 1, 0)),
                             tsvm_of_float(tsvm_arg_float_or(call, 2, largest)),
                             tsvm_of_float(tsvm_arg_float_or(call, 3, -largest))};
    return tsvm_return_formula(call, TSVM_MAP_NAN_TO_NUM, operands);
}

const tsvm_op_def tsvm_compare_ops[] = {
    {"aten::eq.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(EQ),
     .quantised = TSVM_READS_VALUES},
    {"aten::eq.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(EQ),
     .quantised = TSVM_READS_VALUES},
    {"aten::ne.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(NE),
     .quantised = TSVM_READS_VALUES},
    {"aten::ne.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(NE),
     .quantised = TSVM_READS_VALUES},
    {"aten::not_equal.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(NE)},
    {"aten::not_equal.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(NE)},
    {"aten::lt.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(LT),
     .quantised = TSVM_READS_VALUES},
    {"aten::lt.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(LT),
     .quantised = TSVM_READS_VALUES},
    {"aten::less.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(LT)},
    {"aten::less.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(LT)},
    {"aten::le.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(LE),
     .quantised = TSVM_READS_VALUES},
    {"aten::le.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(LE),
     .quantised = TSVM_READS_VALUES},
    {"aten::less_equal.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(LE)},
    {"aten::less_equal.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(LE)},
    {"aten::gt.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(GT),
     .quantised = TSVM_READS_VALUES},
    {"aten::gt.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(GT),
     .quantised = TSVM_READS_VALUES},
    {"aten::greater.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(GT)},
    {"aten::greater.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(GT)},
    {"aten::ge.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(GE),
     .quantised = TSVM_READS_VALUES},
    {"aten::ge.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(GE),
     .quantised = TSVM_READS_VALUES},
    {"aten::greater_equal.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(GE)},
    {"aten::greater_equal.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_PREDICATE_ROW(GE)},
    {"aten::isclose(Tensor self, Tensor other, float rtol=1.0000000000000001e-05, float atol=1e-08, bool equal_nan=False) -> Tensor",
     op_isclose},
    {"aten::isnan(Tensor self) -> Tensor", TSVM_PREDICATE_ROW(ISNAN),
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::isinf(Tensor self) -> Tensor", TSVM_PREDICATE_ROW(ISINF),
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::isfinite(Tensor self) -> Tensor", TSVM_PREDICATE_ROW(ISFINITE)},
    {"aten::isposinf(Tensor self) -> Tensor", TSVM_PREDICATE_ROW(ISPOSINF)},
    {"aten::isneginf(Tensor self) -> Tensor", TSVM_PREDICATE_ROW(ISNEGINF)},
    {"aten::isreal(Tensor self) -> Tensor", TSVM_PREDICATE_ROW(ISREAL)},
    {"aten::signbit(Tensor self) -> Tensor", TSVM_PREDICATE_ROW(SIGNBIT)},

    {"aten::logical_not(Tensor self) -> Tensor", TSVM_PREDICATE_ROW(LOGICAL_NOT)},
    {"aten::logical_and(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(LOGICAL_AND)},
    {"aten::logical_or(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(LOGICAL_OR)},
    {"aten::logical_xor(Tensor self, Tensor other) -> Tensor", TSVM_PREDICATE_ROW(LOGICAL_XOR)},
    {"aten::bitwise_not(Tensor self) -> Tensor", TSVM_FORMULA_ROW(BITWISE_NOT)},
    {"aten::bitwise_and.Tensor(Tensor self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_AND)},
    {"aten::bitwise_and.Scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_AND)},
    {"aten::bitwise_and.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_AND)},
    {"aten::__and__.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(BITWISE_AND)},
    {"aten::__and__.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(BITWISE_AND)},
    {"aten::bitwise_or.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(BITWISE_OR)},
    {"aten::bitwise_or.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(BITWISE_OR)},
    {"aten::bitwise_or.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_OR)},
    {"aten::__or__.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(BITWISE_OR)},
    {"aten::__or__.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(BITWISE_OR)},
    {"aten::bitwise_xor.Tensor(Tensor self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_XOR)},
    {"aten::bitwise_xor.Scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_XOR)},
    {"aten::bitwise_xor.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_XOR)},
    {"aten::__xor__.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(BITWISE_XOR)},
    {"aten::__xor__.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(BITWISE_XOR)},
    {"aten::bitwise_left_shift.Tensor(Tensor self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_LEFT_SHIFT)},
    {"aten::bitwise_left_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_LEFT_SHIFT)},
    {"aten::bitwise_left_shift.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_LEFT_SHIFT)},
    {"aten::__lshift__.Tensor(Tensor self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_LEFT_SHIFT)},
    {"aten::__lshift__.Scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_LEFT_SHIFT)},
    {"aten::bitwise_right_shift.Tensor(Tensor self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_RIGHT_SHIFT)},
    {"aten::bitwise_right_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_RIGHT_SHIFT)},
    {"aten::bitwise_right_shift.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_RIGHT_SHIFT)},
    {"aten::__rshift__.Tensor(Tensor self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_RIGHT_SHIFT)},
    {"aten::__rshift__.Scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(BITWISE_RIGHT_SHIFT)},
    {"aten::__iand__.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", tsvm_op_formula_in_place,
     0, TSVM_MAP_BITWISE_AND},
    {"aten::__iand__.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)", tsvm_op_formula_in_place,
     0, TSVM_MAP_BITWISE_AND},
    {"aten::__ior__.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", tsvm_op_formula_in_place,
     0, TSVM_MAP_BITWISE_OR},
    {"aten::__ior__.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)", tsvm_op_formula_in_place,
     0, TSVM_MAP_BITWISE_OR},
    {"aten::__ixor__.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", tsvm_op_formula_in_place,
     0, TSVM_MAP_BITWISE_XOR},
    {"aten::__ixor__.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)", tsvm_op_formula_in_place,
     0, TSVM_MAP_BITWISE_XOR},
    {"aten::__ilshift__.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)",
     tsvm_op_formula_in_place, 0, TSVM_MAP_BITWISE_LEFT_SHIFT},
    {"aten::__ilshift__.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)",
     tsvm_op_formula_in_place, 0, TSVM_MAP_BITWISE_LEFT_SHIFT},
    {"aten::__irshift__.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)",
     tsvm_op_formula_in_place, 0, TSVM_MAP_BITWISE_RIGHT_SHIFT},
    {"aten::__irshift__.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)",
     tsvm_op_formula_in_place, 0, TSVM_MAP_BITWISE_RIGHT_SHIFT},

    {"aten::maximum(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(MAXIMUM)},
    {"aten::max.other(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(MAXIMUM)},
    {"aten::minimum(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(MINIMUM)},
    {"aten::min.other(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(MINIMUM)},
    {"aten::fmax(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(FMAX)},
    {"aten::fmin(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(FMIN)},
    {"aten::clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor", op_clamp,
     TSVM_OP_FORMULA, TSVM_MAP_CLAMP, TSVM_ELEMENTWISE, .quantised = TSVM_MAPS_VALUES},
    {"aten::clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor", op_clamp,
     TSVM_OP_HOST_NUMBERS | TSVM_OP_FORMULA, TSVM_MAP_CLAMP, TSVM_ELEMENTWISE},
    {"aten::clip(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor", op_clamp,
     TSVM_OP_FORMULA, TSVM_MAP_CLAMP, TSVM_ELEMENTWISE, .quantised = TSVM_MAPS_VALUES},
    {"aten::clip.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor", op_clamp,
     TSVM_OP_HOST_NUMBERS | TSVM_OP_FORMULA, TSVM_MAP_CLAMP, TSVM_ELEMENTWISE},
    {"aten::clamp_min(Tensor self, Scalar min) -> Tensor", op_clamp_one_side, 0, TSVM_MAP_MAXIMUM,
     TSVM_ELEMENTWISE, .quantised = TSVM_MAPS_VALUES},
    {"aten::clamp_min.Tensor(Tensor self, Tensor min) -> Tensor", op_clamp_one_side,
     TSVM_OP_HOST_NUMBERS, TSVM_MAP_MAXIMUM, TSVM_ELEMENTWISE},
    {"aten::clamp_max(Tensor self, Scalar max) -> Tensor", op_clamp_one_side, 0, TSVM_MAP_MINIMUM,
     TSVM_ELEMENTWISE, .quantised = TSVM_MAPS_VALUES},
    {"aten::clamp_max.Tensor(Tensor self, Tensor max) -> Tensor", op_clamp_one_side,
     TSVM_OP_HOST_NUMBERS, TSVM_MAP_MINIMUM, TSVM_ELEMENTWISE},
    {"aten::where.self(Tensor condition, Tensor self, Tensor other) -> Tensor", op_where,
     TSVM_OP_HOST_NUMBERS, .role = TSVM_IS_WHERE, .gives = TSVM_GIVES_PROMOTED},
    {"aten::where.ScalarOther(Tensor condition, Tensor self, Scalar other) -> Tensor", op_where,
     TSVM_OP_HOST_NUMBERS, .gives = TSVM_GIVES_PROMOTED},
    {"aten::where.ScalarSelf(Tensor condition, Scalar self, Tensor other) -> Tensor", op_where,
     TSVM_OP_HOST_NUMBERS, .gives = TSVM_GIVES_PROMOTED},
    {"aten::where.Scalar(Tensor condition, Scalar self, Scalar other) -> Tensor", op_where,
     .gives = TSVM_GIVES_PROMOTED},
    {"aten::masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor", op_masked_fill,
     TSVM_OP_HOST_NUMBERS, .role = TSVM_IS_MASKED_FILL, .quantised = TSVM_MAPS_VALUES},
    {"aten::masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor", op_masked_fill,
     TSVM_OP_HOST_NUMBERS, .role = TSVM_IS_MASKED_FILL, .quantised = TSVM_MAPS_VALUES},
    {"aten::nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor",
     op_nan_to_num},
    {0},
};
