/* Arithmetic and rounding. */
#include "ops/library/elementwise/handlers.h"

static bool is_bool(tsvm_value value) {
    return value.kind == TSVM_TENSOR ? value.tensor->dtype == TSVM_BOOL8 : value.kind == TSVM_BOOL;
}

static tsvm_status *check_factor(tsvm_value factor, const tsvm_value *inputs, size_t count) {
    tsvm_dtype dtype = tsvm_result_dtype(inputs, count);
    int category = tsvm_dtype_category(dtype);
    if (factor.kind == TSVM_BOOL
            ? category > 0
            : tsvm_dtype_category(tsvm_dtype_of_number(factor)) > tsvm_max(category, 1))
        return tsvm_error(TSVM_ERR_TYPE, "alpha can't be a %s where the result is %s",
                          tsvm_kind_name(factor.kind), tsvm_dtype_name(dtype));
    return NULL;
}

/* `operands` are a, b and alpha, and `formula` is ADD or SUB. */
static tsvm_status *add_or_sub(tsvm_op_call *call, tsvm_formula formula,
                               const tsvm_value *operands) {
    if (formula == TSVM_MAP_SUB && (is_bool(operands[0]) || is_bool(operands[1])))
        return tsvm_error(TSVM_ERR_TYPE, "a bool can't take part in a subtraction; use ^ or ~");
    if (operands[2].kind == TSVM_INT && operands[2].i == 1)
        return tsvm_return_formula(call, formula, operands);
    TSVM_TRY(check_factor(operands[2], operands, 2));
    return tsvm_return_formula(
        call, formula == TSVM_MAP_ADD ? TSVM_MAP_ADD_SCALED : TSVM_MAP_SUB_SCALED, operands);
}

static tsvm_status *op_add_or_sub(tsvm_op_call *call) {
    return add_or_sub(call, call->op->variant, call->args);
}

static tsvm_status *op_rsub(tsvm_op_call *call) {
    return add_or_sub(call, TSVM_MAP_SUB,
                      (tsvm_value[]){call->args[1], call->args[0], call->args[2]});
}

static tsvm_status *op_add_relu(tsvm_op_call *call) {
    tsvm_tensor *sum;
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_ADD_SCALED, call->args, 3, &sum));
    return tsvm_return_formula(call, TSVM_MAP_RELU, (tsvm_value[]){tsvm_of_tensor(sum)});
}

static tsvm_status *op_div_rounding(tsvm_op_call *call) {
    int mode;
    if (tsvm_arg_is_none(call, 2))
        return tsvm_return_formula(call, TSVM_MAP_DIV, call->args);
    TSVM_TRY(tsvm_arg_choice(call, 2, (const char *const[]){"trunc", "floor", NULL}, &mode));
    return tsvm_return_formula(call, mode ? TSVM_MAP_FLOOR_DIVIDE : TSVM_MAP_TRUNC_DIVIDE,
                               call->args);
}

static tsvm_status *op_pow(tsvm_op_call *call) {
    tsvm_value exponent = call->args[1];
    if (exponent.kind == TSVM_INT && exponent.i < 0 &&
        tsvm_dtype_category(tsvm_arg_tensor(call, 0)->dtype) <= 1)
        return tsvm_error(TSVM_ERR_VALUE, "integers can't be raised to the negative power %" PRId64,
                          exponent.i);
    return tsvm_return_formula(call, TSVM_MAP_POW, call->args);
}

static tsvm_status *op_square(tsvm_op_call *call) {
    return tsvm_return_formula(call, TSVM_MAP_POW, (tsvm_value[]){call->args[0], tsvm_of_int(2)});
}

static tsvm_status *op_float_power(tsvm_op_call *call) {
    tsvm_dtype dtype = tsvm_promote(tsvm_result_dtype(call->args, 2), TSVM_FLOAT64);
    if (call->destination)
        TSVM_TRY(tsvm_expect_dtype(call->destination, "the base", dtype));
    tsvm_tensor *out;
    TSVM_TRY(tsvm_apply_formula(call, TSVM_MAP_POW, call->args, dtype, true, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_addcdiv(tsvm_op_call *call) {
    if (tsvm_dtype_category(tsvm_result_dtype(call->args + 1, 2)) <= 1)
        return tsvm_error(TSVM_ERR_TYPE, "tensor1 and tensor2 can't both be integers");
    return tsvm_op_formula(call);
}

/* For operators that promote nothing. */
static tsvm_status *op_of_one_dtype(tsvm_op_call *call) {
    tsvm_dtype dtype = tsvm_arg_tensor(call, 0)->dtype;
    TSVM_TRY(tsvm_expect_dtype(tsvm_arg_tensor(call, 1), "the second tensor", dtype));
    return tsvm_op_formula(call);
}

static tsvm_status *op_lerp(tsvm_op_call *call) {
    const tsvm_tensor *weight = tsvm_arg_optional_tensor(call, 2);
    if (weight && weight->rank > 0)
        TSVM_TRY(tsvm_expect_dtype(weight, "the weight", tsvm_arg_tensor(call, 0)->dtype));
    return op_of_one_dtype(call);
}

static tsvm_status *op_complex(tsvm_op_call *call) {
    tsvm_dtype dtype = tsvm_arg_tensor(call, 0)->dtype;
    if (tsvm_dtype_is_half(dtype))
        return tsvm_error(TSVM_ERR_TYPE, "expected float32 or float64 parts, but got %s",
                          tsvm_dtype_name(dtype));
    return op_of_one_dtype(call);
}

static tsvm_status *op_angle(tsvm_op_call *call) {
    if (tsvm_dtype_is_complex(tsvm_arg_tensor(call, 0)->dtype))
        return tsvm_return_contiguous_formula(call, TSVM_MAP_ANGLE, call->args, TSVM_NO_DTYPE);
    return tsvm_return_formula(call, TSVM_MAP_ANGLE, call->args);
}

/* There is no lazy conjugate, so a complex tensor gives a copy. */
static tsvm_status *op_conj(tsvm_op_call *call) {
    if (!tsvm_dtype_is_complex(tsvm_arg_tensor(call, 0)->dtype))
        return tsvm_return(call, call->args[0]);
    return tsvm_return_formula(call, TSVM_MAP_CONJ, call->args);
}

static tsvm_status *op_itself(tsvm_op_call *call) {
    return tsvm_return(call, call->args[0]);
}

static tsvm_status *op_positive(tsvm_op_call *call) {
    if (is_bool(call->args[0]))
        return tsvm_error(TSVM_ERR_TYPE, "expected a tensor of numbers, but got bool");
    return op_itself(call);
}

static tsvm_status *op_round_decimals(tsvm_op_call *call) {
    int64_t decimals = tsvm_arg_int(call, 1);
    tsvm_formula formula = decimals > 0   ? TSVM_MAP_ROUND_TO
                           : decimals < 0 ? TSVM_MAP_ROUND_BY
                                          : TSVM_MAP_ROUND;
    tsvm_value scale = tsvm_of_float(pow(10, fabs((double)decimals)));
    return tsvm_return_formula(call, formula, (tsvm_value[]){call->args[0], scale});
}

static tsvm_status *op_frexp(tsvm_op_call *call) {
    tsvm_tensor *mantissa, *exponent;
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_MANTISSA, tsvm_arg_tensor(call, 0), &mantissa));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_EXPONENT, tsvm_arg_tensor(call, 0), &exponent));
    TSVM_TRY(tsvm_cast(call, exponent, TSVM_INT32, &exponent));
    TSVM_TRY(tsvm_return_tensor(call, mantissa));
    return tsvm_return_tensor(call, exponent);
}

const tsvm_op_def tsvm_tensor_arithmetic_ops[] = {
    {"aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", op_add_or_sub,
     TSVM_OP_HOST_NUMBERS | TSVM_OP_FORMULA, TSVM_MAP_ADD, .role = TSVM_IS_ADD, TSVM_ELEMENTWISE,
     .autocast = TSVM_AUTOCAST_FLOAT32, .sparse = TSVM_SPARSE_ADDS},
    {"aten::add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor", op_add_or_sub,
     TSVM_OP_FORMULA, TSVM_MAP_ADD, .role = TSVM_IS_ADD, TSVM_ELEMENTWISE,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::sub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", op_add_or_sub,
     TSVM_OP_HOST_NUMBERS | TSVM_OP_FORMULA, TSVM_MAP_SUB, .role = TSVM_IS_SUB, TSVM_ELEMENTWISE,
     .autocast = TSVM_AUTOCAST_FLOAT32, .sparse = TSVM_SPARSE_ADDS},
    {"aten::sub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor", op_add_or_sub,
     TSVM_OP_FORMULA, TSVM_MAP_SUB, .role = TSVM_IS_SUB, TSVM_ELEMENTWISE,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::subtract.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", op_add_or_sub,
     TSVM_OP_HOST_NUMBERS | TSVM_OP_FORMULA, TSVM_MAP_SUB, .role = TSVM_IS_SUB, TSVM_ELEMENTWISE},
    {"aten::subtract.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor", op_add_or_sub,
     TSVM_OP_FORMULA, TSVM_MAP_SUB, .role = TSVM_IS_SUB, TSVM_ELEMENTWISE},
    {"aten::rsub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", op_rsub,
     TSVM_OP_HOST_NUMBERS | TSVM_OP_FORMULA, TSVM_MAP_SUB, .role = TSVM_IS_REVERSED_SUB,
     TSVM_ELEMENTWISE},
    {"aten::rsub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor", op_rsub,
     TSVM_OP_FORMULA, TSVM_MAP_SUB, .role = TSVM_IS_REVERSED_SUB, TSVM_ELEMENTWISE},
    {"aten::_add_relu.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", op_add_relu},
    {"aten::_add_relu.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor", op_add_relu},
    {"aten::mul.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(MUL),
     .role = TSVM_IS_MUL, .autocast = TSVM_AUTOCAST_FLOAT32, .sparse = TSVM_SPARSE_MULTIPLIES},
    {"aten::mul.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(MUL),
     .role = TSVM_IS_MUL, .autocast = TSVM_AUTOCAST_FLOAT32, .sparse = TSVM_SPARSE_MULTIPLIES},
    {"aten::multiply.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(MUL),
     .role = TSVM_IS_MUL},
    {"aten::multiply.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(MUL),
     .role = TSVM_IS_MUL},
    {"aten::div.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(DIV),
     .role = TSVM_IS_DIV, .autocast = TSVM_AUTOCAST_FLOAT32, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::div.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(DIV),
     .role = TSVM_IS_DIV, .autocast = TSVM_AUTOCAST_FLOAT32, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor",
     op_div_rounding, TSVM_OP_HOST_NUMBERS, .role = TSVM_IS_DIV, TSVM_ELEMENTWISE,
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor",
     op_div_rounding, .role = TSVM_IS_DIV, TSVM_ELEMENTWISE, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::divide.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(DIV),
     .role = TSVM_IS_DIV},
    {"aten::divide.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(DIV),
     .role = TSVM_IS_DIV},
    {"aten::divide.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor",
     op_div_rounding, TSVM_OP_HOST_NUMBERS, .role = TSVM_IS_DIV, TSVM_ELEMENTWISE},
    {"aten::divide.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor",
     op_div_rounding, .role = TSVM_IS_DIV, TSVM_ELEMENTWISE},
    {"aten::true_divide.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(DIV),
     .role = TSVM_IS_DIV, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::true_divide.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(DIV),
     .role = TSVM_IS_DIV, .sparse = TSVM_SPARSE_LINEAR},
    {"aten::floor_divide(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(FLOOR_DIVIDE),
     .role = TSVM_IS_FLOOR_DIV, .in_place_overload = ".Tensor"},
    {"aten::floor_divide.Scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(FLOOR_DIVIDE), .role = TSVM_IS_FLOOR_DIV},
    {"aten::remainder.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(REMAINDER)},
    {"aten::remainder.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(REMAINDER)},
    {"aten::remainder.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(REMAINDER)},
    {"aten::fmod.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(FMOD)},
    {"aten::fmod.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(FMOD)},
    {"aten::pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor", op_pow,
     TSVM_OP_HOST_NUMBERS, .role = TSVM_IS_POW, TSVM_ELEMENTWISE, .autocast = TSVM_AUTOCAST_FLOAT32,
     .in_place_overload = ".Tensor"},
    {"aten::pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor", op_pow, .role = TSVM_IS_POW,
     TSVM_ELEMENTWISE, .autocast = TSVM_AUTOCAST_FLOAT32, .in_place_overload = ".Scalar"},
    {"aten::pow.Scalar(Scalar self, Tensor exponent) -> Tensor", op_pow, .role = TSVM_IS_POW,
     TSVM_ELEMENTWISE, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::square(Tensor self) -> Tensor", op_square, TSVM_OP_FORMULA, TSVM_MAP_SQUARE,
     TSVM_ELEMENTWISE, .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::float_power.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor", op_float_power,
     .in_place_overload = ".Tensor"},
    {"aten::float_power.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor", op_float_power,
     .in_place_overload = ".Scalar"},
    {"aten::float_power.Scalar(Scalar self, Tensor exponent) -> Tensor", op_float_power},
    {"aten::neg(Tensor self) -> Tensor", TSVM_FORMULA_ROW(NEG), .sparse = TSVM_SPARSE_LINEAR},
    {"aten::negative(Tensor self) -> Tensor", TSVM_FORMULA_ROW(NEG), .sparse = TSVM_SPARSE_LINEAR},
    {"aten::positive(Tensor(a) self) -> Tensor(a)", op_positive},
    {"aten::abs(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ABS), .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::absolute(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ABS)},
    {"prim::abs(Tensor x) -> Tensor", TSVM_FORMULA_ROW(ABS)},
    {"aten::sign(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SIGN), .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::sgn(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SGN), .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::reciprocal(Tensor self) -> Tensor", TSVM_FORMULA_ROW(RECIPROCAL),
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
     TSVM_FORMULA_ROW(ADDCMUL), .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
     op_addcdiv, TSVM_OP_HOST_NUMBERS, TSVM_MAP_ADDCDIV, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor", op_lerp,
     TSVM_OP_HOST_NUMBERS, TSVM_MAP_LERP},
    {"aten::lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor", op_lerp,
     TSVM_OP_HOST_NUMBERS, TSVM_MAP_LERP},
    {"aten::hypot(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(HYPOT)},
    {"aten::copysign.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(COPYSIGN)},
    {"aten::copysign.Scalar(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(COPYSIGN)},
    {"aten::heaviside(Tensor self, Tensor values) -> Tensor", op_of_one_dtype, 0,
     TSVM_MAP_HEAVISIDE},
    {"aten::nextafter(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(NEXTAFTER)},
    {"aten::ldexp.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(LDEXP),
     .in_place_overload = ""},
    {"aten::frexp.Tensor(Tensor self) -> (Tensor mantissa, Tensor exponent)", op_frexp},
    {"aten::gcd(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(GCD)},
    {"aten::lcm(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(LCM)},

    {"aten::floor(Tensor self) -> Tensor", TSVM_FORMULA_ROW(FLOOR),
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::ceil(Tensor self) -> Tensor", TSVM_FORMULA_ROW(CEIL), .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::trunc(Tensor self) -> Tensor", TSVM_FORMULA_ROW(TRUNC),
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::fix(Tensor self) -> Tensor", TSVM_FORMULA_ROW(TRUNC)},
    {"aten::round(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ROUND),
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::round.decimals(Tensor self, *, int decimals) -> Tensor", op_round_decimals},
    {"aten::special_round(Tensor self, *, int decimals=0) -> Tensor", op_round_decimals},
    {"aten::frac(Tensor self) -> Tensor", TSVM_FORMULA_ROW(FRAC), .sparse = TSVM_SPARSE_KEEPS_ZERO},

    {"aten::complex(Tensor real, Tensor imag) -> Tensor", op_complex, 0, TSVM_MAP_COMPLEX,
     .dtypes = TSVM_ALL_DTYPES & ~(1 << TSVM_FLOAT16), .gives = TSVM_GIVES_COMPLEX},
    {"aten::polar(Tensor abs, Tensor angle) -> Tensor", op_complex, 0, TSVM_MAP_POLAR,
     .dtypes = TSVM_ALL_DTYPES & ~(1 << TSVM_FLOAT16), .gives = TSVM_GIVES_COMPLEX},
    {"aten::angle(Tensor self) -> Tensor", op_angle},
    {"aten::conj(Tensor(a) self) -> Tensor(a)", op_conj, .gives = TSVM_GIVES_SAME},
    {"aten::_conj(Tensor(a) self) -> Tensor(a)", op_conj, .gives = TSVM_GIVES_SAME},
    {"aten::_neg_view(Tensor(a) self) -> Tensor(a)", tsvm_op_formula, 0, TSVM_MAP_NEG},
    {"aten::conj_physical(Tensor self) -> Tensor", op_conj, TSVM_OP_MAY_ALIAS_SELF,
     .gives = TSVM_GIVES_SAME},
    {"aten::conj_physical_(Tensor(a!) self) -> Tensor(a!)", tsvm_op_formula_in_place, 0,
     TSVM_MAP_CONJ},
    {"aten::_conj_physical(Tensor self) -> Tensor", TSVM_FORMULA_ROW(CONJ)},
    {"aten::resolve_conj(Tensor(a) self) -> Tensor(a)", op_itself, .gives = TSVM_GIVES_SAME},
    {"aten::resolve_neg(Tensor(a) self) -> Tensor(a)", op_itself},
    {0},
};
