/* Evenly spaced numbers, and the window functions that are made from them. */
#include "ops/compute/primitives/generate.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/map.h"
#include "ops/tensor/options.h"

enum { OPTION_COUNT = 4 };

static tsvm_status *make_sequence(tsvm_op_call *call, tsvm_sequence job, tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty(call, job.dtype, 1, &job.count, out));
    job.out = tsvm_data(*out);
    return job.count == 0 ? NULL : tsvm_run_sequence(call, &job);
}

static tsvm_status *arg_range_options(tsvm_op_call *call, tsvm_dtype *dtype) {
    TSVM_TRY(tsvm_arg_options(call, NULL, dtype));
    if (*dtype == TSVM_BOOL8)
        return tsvm_error(TSVM_ERR_TYPE, "expected a dtype for numbers, but got bool");
    return NULL;
}

static int64_t truncated(tsvm_value number) {
    return number.kind <= TSVM_INT ? number.i : tsvm_float_to_int(tsvm_number_to_float(number));
}

/* Exact, where doubles would not be. Negative if the step leads nowhere. */
static int64_t count_whole_steps(int64_t start, int64_t end, int64_t step) {
    if (step == 0 || (step > 0 ? end < start : end > start))
        return -1;
    uint64_t span = step > 0 ? end - start : start - end, stride = step > 0 ? step : -step;
    return (int64_t)(span / stride + (span % stride != 0));
}

/* The variant says whether the end is included, as in aten::range. */
static tsvm_status *op_arange(tsvm_op_call *call) {
    int given = (int)call->arg_count - OPTION_COUNT;
    bool closed = call->op->variant;
    tsvm_value start = given > 1 ? call->args[0] : tsvm_of_int(0), end = call->args[given > 1];
    tsvm_value step = given > 2 ? call->args[2] : tsvm_of_int(1);
    bool all_ints = start.kind <= TSVM_INT && end.kind <= TSVM_INT && step.kind <= TSVM_INT;
    tsvm_sequence job = {.dtype = all_ints && !closed ? TSVM_INT64 : TSVM_FLOAT32,
                         .first = truncated(start),
                         .stride = truncated(step),
                         .start = tsvm_number_to_float(start),
                         .step = tsvm_number_to_float(step),
                         .end = tsvm_number_to_float(end),
                         .backwards_from = INT64_MAX};
    TSVM_TRY(arg_range_options(call, &job.dtype));
    job.whole = tsvm_dtype_is_integer(job.dtype);

    double steps = (job.end - job.start) / job.step;
    if (job.dtype == TSVM_INT64 && !closed)
        job.count = count_whole_steps(job.first, truncated(end), job.stride);
    else
        job.count = steps < 0 ? -1 : tsvm_float_to_int(closed ? floor(steps) + 1 : ceil(steps));
    if (!isfinite(steps) || job.count < 0)
        return tsvm_error(TSVM_ERR_VALUE, "can't count from %g to %g in steps of %g", job.start,
                          job.end, job.step);
    tsvm_tensor *out;
    TSVM_TRY(make_sequence(call, job, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *linspace(tsvm_op_call *call, tsvm_dtype dtype, double start, double end,
                             int64_t count, tsvm_tensor **out) {
    double step = count > 1 ? (end - start) / (double)(count - 1) : 0;
    return make_sequence(call,
                         (tsvm_sequence){.dtype = dtype,
                                         .count = count,
                                         .start = start,
                                         .step = step,
                                         .end = end,
                                         .backwards_from = tsvm_max(1, count / 2)},
                         out);
}

/* An end of a range, as its real and imaginary parts. It is cut to a whole number where the dtype
 * is an integer. */
static tsvm_status *arg_end(tsvm_op_call *call, int at, tsvm_dtype dtype, double parts[2]) {
    tsvm_value number = tsvm_retain(call->args[at]);
    if (number.kind == TSVM_TENSOR) {
        tsvm_release(number);
        TSVM_TRY(tsvm_expect_rank(number.tensor, "an end of the range", 0, 0));
        TSVM_TRY(tsvm_item(call, number.tensor, &number));
    }
    tsvm_element_store(TSVM_COMPLEX128, parts, number);
    tsvm_release(number);
    parts[0] = tsvm_dtype_is_integer(dtype) ? trunc(parts[0]) : parts[0];
    return NULL;
}

/* The variant says whether the numbers are exponents, as in logspace. */
static tsvm_status *op_linspace(tsvm_op_call *call) {
    bool exponents = call->op->variant,
         is_complex = tsvm_dtype_is_complex(tsvm_result_dtype(call->args, 2));
    tsvm_dtype dtype = is_complex ? TSVM_COMPLEX64 : TSVM_FLOAT32;
    int64_t count = tsvm_arg_int(call, 2);
    double start[2], end[2];
    tsvm_tensor *out, *imaginary;
    TSVM_TRY(arg_range_options(call, &dtype));
    TSVM_TRY(arg_end(call, 0, dtype, start));
    TSVM_TRY(arg_end(call, 1, dtype, end));
    if (is_complex && !tsvm_dtype_is_complex(dtype))
        return tsvm_error(TSVM_ERR_TYPE, "complex ends need a complex dtype, but got %s",
                          tsvm_dtype_name(dtype));
    TSVM_TRY(linspace(call, exponents || is_complex ? TSVM_FLOAT64 : dtype, start[0], end[0], count,
                      &out));
    if (is_complex) {
        TSVM_TRY(linspace(call, TSVM_FLOAT64, start[1], end[1], count, &imaginary));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_COMPLEX, out, imaginary, &out));
    }
    if (exponents) {
        tsvm_value operands[] = {call->args[3], tsvm_of_tensor(out)};
        TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_POW, operands, 2, &out));
    }
    TSVM_TRY(tsvm_cast(call, out, dtype, &out));
    return tsvm_return_tensor(call, out);
}

enum { HANN, HAMMING, BLACKMAN, BARTLETT, KAISER };

/* Makes *x into scale * *x + shift. */
static tsvm_status *rescale(tsvm_op_call *call, double scale, double shift, tsvm_tensor **x) {
    tsvm_value operands[] = {tsvm_of_float(shift), tsvm_of_tensor(*x), tsvm_of_float(scale)};
    return tsvm_elementwise(call, TSVM_MAP_ADD_SCALED, operands, 3, x);
}

static double window_parameter(const tsvm_op_call *call, int at, double otherwise) {
    return at < (int)call->arg_count - OPTION_COUNT ? tsvm_arg_float(call, at) : otherwise;
}

static tsvm_status *shape_kaiser(tsvm_op_call *call, tsvm_tensor **x) {
    double beta = window_parameter(call, 2, 12);
    tsvm_tensor *peak;
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_SQUARE, *x, x));
    TSVM_TRY(rescale(call, -1, 1, x));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_SQRT, *x, x));
    TSVM_TRY(rescale(call, beta, 0, x));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_I0, *x, x));
    TSVM_TRY(tsvm_full(call, TSVM_FLOAT64, 0, NULL, tsvm_of_float(beta), &peak));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_I0, peak, &peak));
    return tsvm_binary(call, TSVM_MAP_DIV, *x, peak, x);
}

/* Turns positions from -1 to 1 into the window's values there. */
static tsvm_status *shape_window(tsvm_op_call *call, tsvm_tensor **x) {
    int kind = call->op->variant;
    if (kind == KAISER)
        return shape_kaiser(call, x);
    if (kind == BARTLETT) {
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_ABS, *x, x));
        return rescale(call, -1, 1, x);
    }
    TSVM_TRY(rescale(call, M_PI, 0, x));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_COS, *x, x));
    if (kind == HANN)
        return rescale(call, 0.5, 0.5, x);
    if (kind == HAMMING)
        return rescale(call, window_parameter(call, 3, 0.46), window_parameter(call, 2, 0.54), x);
    /* 0.42 + 0.5 cos(t) + 0.08 cos(2t), as a polynomial in cos(t). */
    tsvm_tensor *cosine = *x;
    TSVM_TRY(rescale(call, 0.16, 0.5, x));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, *x, cosine, x));
    return rescale(call, 1, 0.34, x);
}

static tsvm_status *op_window(tsvm_op_call *call) {
    int64_t length = tsvm_arg_int(call, 0);
    bool periodic = window_parameter(call, 1, true) != 0;
    tsvm_dtype dtype = TSVM_FLOAT32;
    tsvm_tensor *out;
    TSVM_TRY(tsvm_arg_options(call, NULL, &dtype));
    if (tsvm_dtype_category(dtype) <= 1)
        return tsvm_error(TSVM_ERR_TYPE, "expected a floating-point dtype, but got %s",
                          tsvm_dtype_name(dtype));
    if (length <= 1) {
        TSVM_TRY(tsvm_full(call, dtype, 1, &length, tsvm_of_int(1), &out));
        return tsvm_return_tensor(call, out);
    }
    TSVM_TRY(linspace(call, TSVM_FLOAT64, -1, periodic ? 1 - 2 / (double)length : 1, length, &out));
    TSVM_TRY(shape_window(call, &out));
    TSVM_TRY(tsvm_cast(call, out, dtype, &out));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_range_ops[] = {
    {"aten::arange(Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_arange},
    {"aten::arange.start(Scalar start, Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_arange},
    {"aten::arange.start_step(Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_arange},
    {"aten::range.step(Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_arange, 0, true},
    {"aten::range(Scalar start, Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_arange, 0, true},
    {"aten::linspace.Tensor_Tensor(Tensor start, Tensor end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_linspace, TSVM_OP_SYNCHRONISES},
    {"aten::linspace.Tensor_Scalar(Tensor start, Scalar end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_linspace, TSVM_OP_SYNCHRONISES},
    {"aten::linspace.Scalar_Tensor(Scalar start, Tensor end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_linspace, TSVM_OP_SYNCHRONISES},
    {"aten::linspace(Scalar start, Scalar end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_linspace},
    {"aten::logspace.Tensor_Tensor(Tensor start, Tensor end, int steps, float base=10., *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_linspace, TSVM_OP_SYNCHRONISES, true},
    {"aten::logspace.Tensor_Scalar(Tensor start, Scalar end, int steps, float base=10., *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_linspace, TSVM_OP_SYNCHRONISES, true},
    {"aten::logspace.Scalar_Tensor(Scalar start, Tensor end, int steps, float base=10., *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_linspace, TSVM_OP_SYNCHRONISES, true},
    {"aten::logspace(Scalar start, Scalar end, int steps, float base=10., *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_linspace, 0, true},
    {"aten::hann_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, HANN},
    {"aten::hann_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, HANN},
    {"aten::hamming_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, HAMMING},
    {"aten::hamming_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, HAMMING},
    {"aten::hamming_window.periodic_alpha(int window_length, bool periodic, float alpha, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, HAMMING},
    {"aten::hamming_window.periodic_alpha_beta(int window_length, bool periodic, float alpha, float beta, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, HAMMING},
    {"aten::blackman_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, BLACKMAN},
    {"aten::blackman_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, BLACKMAN},
    {"aten::bartlett_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, BARTLETT},
    {"aten::bartlett_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, BARTLETT},
    {"aten::kaiser_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, KAISER},
    {"aten::kaiser_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, KAISER},
    {"aten::kaiser_window.beta(int window_length, bool periodic, float beta, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_window, 0, KAISER},
    {0},
};
