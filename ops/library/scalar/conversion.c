/* Between tensors, numbers and text. */
#include "ops/library/scalar/numbers.h"
#include "ops/tensor/copy.h"

tsvm_status *tsvm_return_truncated(tsvm_op_call *call, tsvm_value number) {
    if (number.kind <= TSVM_INT)
        return tsvm_return_int(call, number.i);
    double real = tsvm_number_to_float(number);
    if (!(real >= -0x1p63 && real < 0x1p63))
        return tsvm_error(TSVM_ERR_VALUE, "the float %g can't be converted to an int", real);
    return tsvm_return_int(call, (int64_t)real);
}

/* Gives a number as the kind in the row's variant; None keeps its own. */
static tsvm_status *return_as_kind(tsvm_op_call *call, tsvm_value number) {
    tsvm_kind kind = call->op->variant;
    double real = tsvm_number_to_float(number);
    double imaginary = number.kind == TSVM_COMPLEX ? number.z->imaginary : 0;
    if (imaginary != 0 && (kind == TSVM_INT || kind == TSVM_FLOAT))
        return tsvm_error(TSVM_ERR_VALUE, "a complex number can't be converted to a real one");
    switch (kind) {
    case TSVM_BOOL:
        return tsvm_return_bool(call, real != 0 || imaginary != 0);
    case TSVM_INT:
        return tsvm_return_truncated(call, number);
    case TSVM_FLOAT:
        return tsvm_return_float(call, real);
    case TSVM_COMPLEX:
        return tsvm_complex_new(real, imaginary, tsvm_next_result(call));
    default:
        return tsvm_return(call, number);
    }
}

static tsvm_status *op_from_number(tsvm_op_call *call) {
    return return_as_kind(call, call->args[0]);
}

static tsvm_status *op_from_tensor(tsvm_op_call *call) {
    tsvm_value number;
    TSVM_TRY(tsvm_item(call, tsvm_arg_tensor(call, 0), &number));
    tsvm_status *status = return_as_kind(call, number);
    tsvm_release(number);
    return status;
}

/* For a tensor that is passed where a number is wanted. */
static tsvm_status *op_implicit(tsvm_op_call *call) {
    const tsvm_tensor *tensor = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(tensor, "a tensor that stands for a number", 0, 0));
    if (call->op->variant == TSVM_INT && !tsvm_dtype_is_integer(tensor->dtype))
        return tsvm_error(TSVM_ERR_TYPE, "a %s tensor can't stand for an int",
                          tsvm_dtype_name(tensor->dtype));
    return op_from_tensor(call);
}

static tsvm_status *op_complex_from_parts(tsvm_op_call *call) {
    double parts[2];
    for (int i = 0; i < 2; i++) {
        tsvm_value part = call->args[i];
        if (part.kind == TSVM_TENSOR)
            TSVM_TRY(tsvm_item(call, part.tensor, &part));
        parts[i] = tsvm_number_to_float(part);
        if (call->args[i].kind == TSVM_TENSOR)
            tsvm_release(part);
    }
    return tsvm_complex_new(parts[0], parts[1], tsvm_next_result(call));
}

static tsvm_status *op_int_from_text(tsvm_op_call *call) {
    const tsvm_string *text = tsvm_arg_string(call, 0);
    const char *at = text->bytes + strspn(text->bytes, " \t\n\v\f\r");
    int sign = *at == '-' ? -1 : 1;
    at += *at == '-' || *at == '+';
    const char *digits = at;
    int64_t number = 0;
    bool overflow = false;
    for (; *at >= '0' && *at <= '9'; at++)
        overflow |= __builtin_mul_overflow(number, 10, &number) ||
                    __builtin_add_overflow(number, sign * (*at - '0'), &number);
    if (at == digits || at != text->bytes + text->length || overflow)
        return tsvm_error(TSVM_ERR_VALUE, "invalid literal for int() with base 10: '%s'",
                          text->bytes);
    return tsvm_return_int(call, number);
}

static tsvm_status *op_float_from_text(tsvm_op_call *call) {
    const tsvm_string *text = tsvm_arg_string(call, 0);
    char *end;
    double number = tsvm_parse_float(text->bytes, &end);
    if (end == text->bytes || end != text->bytes + text->length)
        return tsvm_error(TSVM_ERR_VALUE, "could not convert string to float: '%s'", text->bytes);
    return tsvm_return_float(call, number);
}

/* bin, oct and hex; the variant is the bits in a digit. */
static tsvm_status *op_digits(tsvm_op_call *call) {
    int64_t number = tsvm_arg_int(call, 0);
    int bits = call->op->variant;
    char digits[sizeof "-0b" + 64], *end = digits + sizeof digits, *at = end;
    uint64_t rest = (uint64_t)(number < 0 ? -number : number);
    do
        *--at = "0123456789abcdef"[rest & ((1U << bits) - 1)];
    while (rest >>= bits);
    *--at = " b ox"[bits];
    *--at = '0';
    if (number < 0)
        *--at = '-';
    return tsvm_return_string(call, at, (size_t)(end - at));
}

/* On failure `out` may hold a part of the list. */
static tsvm_status *read_nested(const tsvm_tensor *tensor, int dim, const char *at,
                                tsvm_value *out) {
    if (dim == tensor->rank)
        return tsvm_element_load(tensor->dtype, at, out);
    TSVM_TRY(tsvm_list_new((size_t)tensor->size[dim], out));
    size_t step = (size_t)tensor->stride[dim] * tsvm_element_size(tensor->dtype);
    for (size_t i = 0; i < out->list->count; i++)
        TSVM_TRY(read_nested(tensor, dim + 1, at + i * step, &out->list->items[i]));
    return NULL;
}

static tsvm_status *op_tolist(tsvm_op_call *call) {
    static const tsvm_kind kinds[] = {TSVM_BOOL, TSVM_INT, TSVM_FLOAT, TSVM_COMPLEX};
    tsvm_tensor *tensor = tsvm_arg_tensor(call, 0);
    int64_t depth = tsvm_arg_int(call, 1), kind = tsvm_arg_int(call, 2);
    if (depth != tensor->rank || kind != kinds[tsvm_dtype_category(tensor->dtype)])
        return tsvm_error(TSVM_ERR_TYPE,
                          "tolist() is annotated as lists %" PRId64
                          " deep of %s, but the tensor is %s",
                          depth, tsvm_kind_name((tsvm_kind)kind), tsvm_show_tensor(tensor).text);
    TSVM_TRY(tsvm_to_device(call, tensor, (tsvm_device){0}, &tensor));
    return read_nested(tensor, 0, tsvm_data(tensor), tsvm_next_result(call));
}

enum { READS = TSVM_OP_SYNCHRONISES | TSVM_OP_ANY_DEVICE };

const tsvm_op_def tsvm_conversion_ops[] = {
    {"aten::item(Tensor self) -> Scalar", op_from_tensor, READS, TSVM_NONE,
     .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_READS_VALUES},
    {"aten::_local_scalar_dense(Tensor self) -> Scalar", op_from_tensor, READS, TSVM_NONE,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::is_nonzero(Tensor self) -> bool", op_from_tensor, READS, TSVM_BOOL},
    {"aten::Bool.Tensor(Tensor a) -> bool", op_from_tensor, READS, TSVM_BOOL},
    {"aten::Bool.int(int a) -> bool", op_from_number, 0, TSVM_BOOL},
    {"aten::Bool.float(float a) -> bool", op_from_number, 0, TSVM_BOOL},
    {"aten::Int.Tensor(Tensor a) -> int", op_from_tensor, READS, TSVM_INT,
     .role = TSVM_IS_TENSOR_TO_NUMBER},
    {"aten::Int.bool(bool a) -> int", op_from_number, 0, TSVM_INT},
    {"aten::Int.float(float a) -> int", op_from_number, 0, TSVM_INT},
    {"aten::Int.Scalar(Scalar a) -> int", op_from_number, 0, TSVM_INT},
    {"aten::Int.str(str a) -> int", op_int_from_text},
    {"aten::Float.Tensor(Tensor a) -> float", op_from_tensor, READS, TSVM_FLOAT,
     .quantised = TSVM_READS_VALUES},
    {"aten::Float.Scalar(Scalar a) -> float", op_from_number, 0, TSVM_FLOAT},
    {"aten::Float.int(int a) -> float", op_from_number, 0, TSVM_FLOAT},
    {"aten::Float.bool(bool a) -> float", op_from_number, 0, TSVM_FLOAT},
    {"aten::Float.str(str a) -> float", op_float_from_text},
    {"aten::Complex.Scalar(Scalar a) -> complex", op_from_number, 0, TSVM_COMPLEX},
    {"aten::Complex.parts(Union(bool, Scalar, Tensor) x, Union(bool, Scalar, Tensor) y) -> complex",
     op_complex_from_parts, TSVM_OP_ANY_DEVICE},
    {"aten::IntImplicit(Tensor a) -> int", op_implicit, READS, TSVM_INT,
     .role = TSVM_IS_TENSOR_TO_NUMBER},
    {"aten::FloatImplicit(Tensor a) -> float", op_implicit, READS, TSVM_FLOAT},
    {"aten::ComplexImplicit(Tensor a) -> complex", op_implicit, READS, TSVM_COMPLEX},
    {"aten::ScalarImplicit(Tensor a) -> Scalar", op_implicit, READS, TSVM_NONE,
     .role = TSVM_IS_TENSOR_TO_NUMBER},
    {"aten::bin(int i) -> str", op_digits, 0, 1},
    {"aten::oct(int i) -> str", op_digits, 0, 3},
    {"aten::hex(int i) -> str", op_digits, 0, 4},
    {"tsvm::tolist(Tensor self, int depth, int kind) -> Any", op_tolist, READS,
     .shown_name = "tolist"},
    {0},
};
