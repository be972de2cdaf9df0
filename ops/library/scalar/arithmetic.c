/* Arithmetic on Python's numbers. Ints wrap, and division rounds as in Python. */
#include "ops/library/scalar/numbers.h"

typedef enum {
    ADD,
    SUB,
    MUL,
    FLOORDIV,
    REMAINDER,
    MIN,
    MAX, /* these keep ints as ints */
    DIV,
    POW,
    FMOD,
    IEEE_REMAINDER,
    ATAN2,
    COPYSIGN,
    LOG,
    AND,
    OR,
    XOR,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    GCD,
    TRUNCATED_DIV,
    INT_POW, /* only for ints */
} operation;

static int64_t gcd(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = b == -1 ? 0 : a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

static int64_t power(int64_t base, int64_t exponent) {
    int64_t result = 1;
    for (; exponent > 0; exponent /= 2, base *= base)
        result *= exponent % 2 ? base : 1;
    return result;
}

/* For b other than 0. Dividing the least int by -1 wraps, where the processor would trap. */
static int64_t divide(operation op, int64_t a, int64_t b) {
    int64_t quotient = b == -1 ? -a : a / b, rest = b == -1 ? 0 : a % b;
    bool inexact_and_negative = rest != 0 && (rest < 0) != (b < 0);
    if (op == REMAINDER)
        return rest + (inexact_and_negative ? b : 0);
    return quotient - (op == FLOORDIV && inexact_and_negative);
}

static tsvm_status *on_ints(tsvm_op_call *call, operation op, int64_t a, int64_t b) {
    switch (op) {
    case ADD:
        return tsvm_return_int(call, a + b);
    case SUB:
        return tsvm_return_int(call, a - b);
    case MUL:
        return tsvm_return_int(call, a * b);
    case MIN:
        return tsvm_return_int(call, tsvm_min(a, b));
    case MAX:
        return tsvm_return_int(call, tsvm_max(a, b));
    case AND:
        return tsvm_return_owned(call, (tsvm_value){call->args[0].kind, .i = a & b});
    case OR:
        return tsvm_return_owned(call, (tsvm_value){call->args[0].kind, .i = a | b});
    case XOR:
        return tsvm_return_owned(call, (tsvm_value){call->args[0].kind, .i = a ^ b});
    case SHIFT_LEFT:
        return tsvm_return_int(call, (int64_t)((uint64_t)a << (b & 63)));
    case SHIFT_RIGHT:
        return tsvm_return_int(call, a >> (b & 63));
    case GCD:
        return tsvm_return_int(call, gcd(a, b));
    case INT_POW:
        if (b < 0)
            return tsvm_error(TSVM_ERR_VALUE, "an int can't be raised to the power %" PRId64, b);
        return tsvm_return_int(call, power(a, b));
    default:
        if (b == 0)
            return tsvm_error(TSVM_ERR_VALUE,
                              "ZeroDivisionError: integer division or modulo by zero");
        return tsvm_return_int(call, divide(op, a, b));
    }
}

static double on_floats(operation op, double a, double b) {
    switch (op) {
    case ADD:
        return a + b;
    case SUB:
        return a - b;
    case MUL:
        return a * b;
    case FLOORDIV:
        return floor(a / b);
    case REMAINDER:
        return fmod(b + fmod(a, b), b);
    case MIN:
        return a < b ? a : b;
    case MAX:
        return a > b ? a : b;
    case DIV:
        return a / b;
    case POW:
        return pow(a, b);
    case FMOD:
        return fmod(a, b);
    case IEEE_REMAINDER:
        return remainder(a, b);
    case ATAN2:
        return atan2(a, b);
    case COPYSIGN:
        return copysign(a, b);
    default:
        return log(a) / log(b);
    }
}

static tsvm_status *on_complex(tsvm_op_call *call, operation op, double complex a,
                               double complex b) {
    /* A row that promises a float has no form for complex numbers. */
    switch (call->op->schema.results[0].type->kind == TSVM_TYPE_FLOAT ? FMOD : op) {
    case ADD:
        return tsvm_return_complex(call, a + b);
    case SUB:
        return tsvm_return_complex(call, a - b);
    case MUL:
        return tsvm_return_complex(call, a * b);
    case DIV:
        return tsvm_return_complex(call, a / b);
    case POW:
        return tsvm_return_complex(call, cpow(a, b));
    case LOG:
        return tsvm_return_complex(call, clog(a) / clog(b));
    default:
        return tsvm_error(TSVM_ERR_TYPE, "expected real numbers, got a complex one");
    }
}

static tsvm_status *apply(tsvm_op_call *call, operation op) {
    tsvm_value a = call->args[0], b = call->args[1];
    if (a.kind == TSVM_COMPLEX || b.kind == TSVM_COMPLEX)
        return on_complex(call, op, tsvm_arg_complex(call, 0), tsvm_arg_complex(call, 1));
    if (a.kind != TSVM_FLOAT && b.kind != TSVM_FLOAT && (op <= MAX || op >= AND))
        return on_ints(call, op, a.i, b.i);
    return tsvm_return_float(call, on_floats(op, tsvm_number_to_float(a), tsvm_number_to_float(b)));
}

static tsvm_status *op_binary(tsvm_op_call *call) {
    return apply(call, (operation)call->op->variant);
}

static tsvm_status *op_divmod(tsvm_op_call *call) {
    if (tsvm_arg_float(call, 1) == 0)
        return tsvm_error(TSVM_ERR_VALUE, "ZeroDivisionError: divmod by zero");
    double a = tsvm_arg_float(call, 0), b = tsvm_arg_float(call, 1);
    bool floats = call->args[0].kind == TSVM_FLOAT && call->args[1].kind == TSVM_FLOAT;
    TSVM_TRY(floats ? tsvm_return_float(call, (a - on_floats(REMAINDER, a, b)) / b)
                    : apply(call, FLOORDIV));
    return apply(call, REMAINDER);
}

static tsvm_status *op_neg(tsvm_op_call *call) {
    tsvm_value a = call->args[0];
    if (a.kind == TSVM_COMPLEX)
        return tsvm_return_complex(call, -tsvm_arg_complex(call, 0));
    return a.kind == TSVM_FLOAT ? tsvm_return_float(call, -a.f) : tsvm_return_int(call, -a.i);
}

static tsvm_status *op_abs(tsvm_op_call *call) {
    tsvm_value a = call->args[0];
    if (a.kind == TSVM_FLOAT || a.kind == TSVM_COMPLEX)
        return tsvm_return_float(call, cabs(tsvm_arg_complex(call, 0)));
    return tsvm_return_int(call, a.i < 0 ? -a.i : a.i);
}

static tsvm_status *op_not(tsvm_op_call *call) {
    return tsvm_return_bool(call, !tsvm_arg_bool(call, 0));
}

static tsvm_status *op_range_length(tsvm_op_call *call) {
    int64_t low = tsvm_arg_int(call, 0), high = tsvm_arg_int(call, 1), step = tsvm_arg_int(call, 2);
    if (step == 0)
        return tsvm_error(TSVM_ERR_VALUE, "range() arg 3 must not be zero");
    if (step > 0 ? low >= high : low <= high)
        return tsvm_return_int(call, 0);
    uint64_t span = (uint64_t)(step > 0 ? high - low : low - high);
    return tsvm_return_int(call, (int64_t)((span - 1) / (uint64_t)(step > 0 ? step : -step) + 1));
}

static tsvm_status *op_derive_index(tsvm_op_call *call) {
    return tsvm_return_int(call,
                           tsvm_arg_int(call, 1) + tsvm_arg_int(call, 0) * tsvm_arg_int(call, 2));
}

#define CLOSED_ROWS(name, op)                                                                      \
    REAL_PAIR_ROWS(name, "int", "float", op_binary, op), ANY_PAIR_ROW(name, "Scalar", op_binary, op)
#define FLOAT_ROWS(name, op)                                                                       \
    REAL_PAIR_ROWS(name, "float", "float", op_binary, op),                                         \
        ANY_PAIR_ROW(name, "float", op_binary, op)
#define COMPLEX_ROWS(name, op) COMPLEX_PAIR_ROWS(name, "complex", op_binary, op)

const tsvm_op_def tsvm_arithmetic_ops[] = {
    REAL_PAIR_ROWS("aten::add", "int", "float", op_binary, ADD),
    COMPLEX_ROWS("aten::add", ADD),
    ANY_PAIR_ROW("aten::add", "Scalar", op_binary, ADD),
    REAL_PAIR_ROWS("aten::sub", "int", "float", op_binary, SUB),
    COMPLEX_ROWS("aten::sub", SUB),
    ANY_PAIR_ROW("aten::sub", "Scalar", op_binary, SUB),
    REAL_PAIR_ROWS("aten::mul", "int", "float", op_binary, MUL),
    COMPLEX_ROWS("aten::mul", MUL),
    ANY_PAIR_ROW("aten::mul", "Scalar", op_binary, MUL),
    CLOSED_ROWS("aten::floordiv", FLOORDIV),
    CLOSED_ROWS("aten::remainder", REMAINDER),
    CLOSED_ROWS("prim::min", MIN),
    CLOSED_ROWS("prim::max", MAX),
    REAL_PAIR_ROWS("aten::div", "float", "float", op_binary, DIV),
    {"aten::div.complex(complex a, complex b) -> complex", op_binary, 0, DIV},
    ANY_PAIR_ROW("aten::div", "float", op_binary, DIV),
    REAL_PAIR_ROWS("aten::pow", "float", "float", op_binary, POW),
    {"aten::pow.complex(complex a, complex b) -> complex", op_binary, 0, POW},
    {"aten::pow.float_complex(float a, complex b) -> complex", op_binary, 0, POW},
    {"aten::pow.complex_float(complex a, float b) -> complex", op_binary, 0, POW},
    ANY_PAIR_ROW("aten::pow.Scalar_Scalar", "float", op_binary, POW),
    FLOAT_ROWS("aten::fmod", FMOD),
    FLOAT_ROWS("aten::mathremainder", IEEE_REMAINDER),
    REAL_PAIR_ROWS("aten::atan2", "float", "float", op_binary, ATAN2),
    ANY_PAIR_ROW("aten::atan2.Scalar_Scalar", "float", op_binary, ATAN2),
    FLOAT_ROWS("aten::copysign", COPYSIGN),
    {"aten::log.int_int(int a, int b) -> float", op_binary, 0, LOG},
    {"aten::log.float_float(float a, float b) -> float", op_binary, 0, LOG},
    {"aten::log.complex_complex(complex a, complex b) -> complex", op_binary, 0, LOG},
    {"aten::log.int_complex(int a, complex b) -> complex", op_binary, 0, LOG},
    {"aten::log.complex_int(complex a, int b) -> complex", op_binary, 0, LOG},
    {"aten::log.float_complex(float a, complex b) -> complex", op_binary, 0, LOG},
    {"aten::log.complex_float(complex a, float b) -> complex", op_binary, 0, LOG},
    {"aten::log.Scalar_Scalar(Scalar a, Scalar b) -> float", op_binary, 0, LOG},
    {"aten::pow.int_to_int(int a, int b) -> int", op_binary, 0, INT_POW},
    {"aten::__and__.bool(bool a, bool b) -> bool", op_binary, 0, AND},
    {"aten::__and__.int(int a, int b) -> int", op_binary, 0, AND},
    {"aten::__or__.bool(bool a, bool b) -> bool", op_binary, 0, OR},
    {"aten::__or__.int(int a, int b) -> int", op_binary, 0, OR},
    {"aten::__xor__.bool(bool a, bool b) -> bool", op_binary, 0, XOR},
    {"aten::__xor__.int(int a, int b) -> int", op_binary, 0, XOR},
    {"aten::__lshift__.int(int a, int b) -> int", op_binary, 0, SHIFT_LEFT},
    {"aten::__rshift__.int(int a, int b) -> int", op_binary, 0, SHIFT_RIGHT},
    {"aten::gcd.int(int a, int b) -> int", op_binary, 0, GCD},
    {"aten::__round_to_zero_floordiv.int(int a, int b) -> int", op_binary, 0, TRUNCATED_DIV},
    {"aten::divmod.int(int x, int y) -> (int, int)", op_divmod},
    {"aten::divmod.float(float x, float y) -> (float, float)", op_divmod},
    {"aten::divmod.int_float(int x, float y) -> (float, float)", op_divmod},
    {"aten::divmod.float_int(float x, int y) -> (float, float)", op_divmod},
    {"aten::neg.int(int a) -> int", op_neg},
    {"aten::neg.float(float a) -> float", op_neg},
    {"aten::neg.complex(complex a) -> complex", op_neg},
    {"aten::neg.Scalar(Scalar a) -> Scalar", op_neg},
    {"prim::abs.int(int a) -> int", op_abs},
    {"prim::abs.float(float a) -> float", op_abs},
    {"prim::abs.complex(complex a) -> float", op_abs},
    {"prim::abs.Scalar(Scalar a) -> Scalar", op_abs},
    {"aten::__not__(bool self) -> bool", op_not, .role = TSVM_IS_NOT},
    {"aten::__range_length(int lo, int hi, int step) -> int", op_range_length},
    {"aten::__derive_index(int index, int start, int step) -> int", op_derive_index},
    {0},
};
