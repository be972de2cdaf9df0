/* What the operators on Python's numbers share. */
#pragma once

#include <complex.h>

#include "vm/operator/call.h"

static inline double complex tsvm_arg_complex(const tsvm_op_call *call, int at) {
    tsvm_value number = call->args[at];
    double parts[] = {tsvm_number_to_float(number),
                      number.kind == TSVM_COMPLEX ? number.z->imaginary : 0};
    double complex result;
    memcpy(&result, parts, sizeof result);
    return result;
}

static inline tsvm_status *tsvm_return_complex(tsvm_op_call *call, double complex number) {
    return tsvm_complex_new(creal(number), cimag(number), tsvm_next_result(call));
}

/* A number as an int, truncated; NaN, and what is out of range, is an error. */
tsvm_status *tsvm_return_truncated(tsvm_op_call *call, tsvm_value number);

/* Rows for two numbers, in PyTorch's order, ending with the one for any two. The last
 * arguments are the variant and any further columns. */
/* clang-format off */
#define REAL_PAIR_ROWS(name, of_ints, of_floats, handler, ...)                                     \
    {name ".int(int a, int b) -> " of_ints, handler, 0, __VA_ARGS__},                              \
    {name ".float(float a, float b) -> " of_floats, handler, 0, __VA_ARGS__},                      \
    {name ".int_float(int a, float b) -> " of_floats, handler, 0, __VA_ARGS__},                    \
    {name ".float_int(float a, int b) -> " of_floats, handler, 0, __VA_ARGS__}
#define COMPLEX_PAIR_ROWS(name, result, handler, ...)                                              \
    {name ".complex(complex a, complex b) -> " result, handler, 0, __VA_ARGS__},                   \
    {name ".int_complex(int a, complex b) -> " result, handler, 0, __VA_ARGS__},                   \
    {name ".complex_int(complex a, int b) -> " result, handler, 0, __VA_ARGS__},                   \
    {name ".float_complex(float a, complex b) -> " result, handler, 0, __VA_ARGS__},               \
    {name ".complex_float(complex a, float b) -> " result, handler, 0, __VA_ARGS__}
#define ANY_PAIR_ROW(name, result, handler, ...)                                                   \
    {name "(Scalar a, Scalar b) -> " result, handler, 0, __VA_ARGS__}
/* clang-format on */
