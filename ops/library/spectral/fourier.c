/* One Fourier transform along one dimension, from the primitive's transforms of smooth lengths. */
#include "ops/compute/primitives/primitives.h"
#include "ops/library/spectral/spectral.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"

static bool is_smooth(int64_t length) {
    for (int factor = 2; factor <= TSVM_FFT_LARGEST_FACTOR && length > 1; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

/* Cuts or pads the last dimension. */
static tsvm_status *fit_rows(tsvm_op_call *call, int64_t length, tsvm_tensor **rows) {
    int64_t missing = length - (*rows)->size[(*rows)->rank - 1];
    if (missing <= 0)
        return tsvm_narrow(call, *rows, -1, 0, length, rows);
    return tsvm_pad(call, *rows, &(tsvm_ints){2, {0, missing}}, TSVM_PAD_CONSTANT, tsvm_of_int(0),
                    rows);
}

static int64_t input_length(tsvm_transform t) {
    return t.kind == TSVM_FFT_TO_REAL ? t.length / 2 + 1 : t.length;
}

/* Replaces `*rows`, of float32, float64 or a complex dtype, by their transforms. */
static tsvm_status *transform_directly(tsvm_op_call *call, tsvm_transform t, tsvm_tensor **rows) {
    tsvm_dtype real = tsvm_dtype_to_real((*rows)->dtype), complex = tsvm_dtype_to_complex(real);
    tsvm_tensor *input;
    TSVM_TRY(fit_rows(call, input_length(t), rows));
    TSVM_TRY(
        tsvm_contiguous_as(call, *rows, t.kind == TSVM_FFT_FROM_REAL ? real : complex, &input));
    int64_t size[TSVM_MAX_RANK];
    memcpy(size, input->size, sizeof size);
    size[input->rank - 1] = t.kind == TSVM_FFT_FROM_REAL ? t.length / 2 + 1 : t.length;
    TSVM_TRY(
        tsvm_empty(call, t.kind == TSVM_FFT_TO_REAL ? real : complex, input->rank, size, rows));
    tsvm_fft job = {.dtype = real,
                    .kind = t.kind,
                    .inverse = t.inverse,
                    .input = tsvm_data(input),
                    .out = tsvm_data(*rows),
                    .rows = tsvm_numel(input) / input_length(t),
                    .length = t.length,
                    .scale = t.scale};
    return job.rows ? tsvm_run_fft(call, &job) : NULL;
}

/* Appends the conjugates that a one-sided spectrum leaves out. */
static tsvm_status *mirror(tsvm_op_call *call, int64_t length, tsvm_tensor **rows) {
    tsvm_tensor *rest;
    TSVM_TRY(tsvm_narrow(call, *rows, -1, 1, (length - 1) / 2, &rest));
    TSVM_TRY(tsvm_flip(call, rest, 1U << (rest->rank - 1), &rest));
    TSVM_TRY(tsvm_conjugate(call, rest, &rest));
    return tsvm_cat(call, (tsvm_value[]){tsvm_of_tensor(*rows), tsvm_of_tensor(rest)}, 2, -1, rows);
}

/* exp(-pi i k^2 / length) for k from 1 - length to length - 1, or its conjugate for an inverse.
 * The squares are reduced as integers, which keeps the angles exact. */
static tsvm_status *make_chirp(tsvm_op_call *call, tsvm_transform t, tsvm_dtype dtype,
                               tsvm_tensor **out) {
    tsvm_tensor *angles;
    TSVM_TRY(tsvm_arange(call, 1 - t.length, 1, 2 * t.length - 1, &angles));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, angles, angles, &angles));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_FMOD, angles, tsvm_of_int(2 * t.length), &angles));
    TSVM_TRY(tsvm_cast(call, angles, TSVM_FLOAT64, &angles));
    tsvm_value step = tsvm_of_float((t.inverse ? M_PI : -M_PI) / (double)t.length);
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, angles, step, &angles));
    tsvm_value operands[] = {tsvm_of_float(1), tsvm_of_tensor(angles)};
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_POLAR, operands, 2, out));
    return tsvm_cast(call, *out, dtype, out);
}

/* Bluestein's method: since 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with a
 * chirp, and that can be done by transforms of any greater length. */
static tsvm_status *transform_by_chirp(tsvm_op_call *call, tsvm_transform t, tsvm_tensor **rows) {
    if (t.length > INT32_MAX)
        return tsvm_error(TSVM_ERR_LIMIT, "a transform of length %" PRId64 " is too long",
                          t.length);
    TSVM_TRY(fit_rows(call, input_length(t), rows));
    if (t.kind == TSVM_FFT_TO_REAL)
        TSVM_TRY(mirror(call, t.length, rows));
    tsvm_transform forward = {.kind = TSVM_FFT_COMPLEX, .length = 1, .scale = 1};
    while (forward.length < 2 * t.length - 1)
        forward.length *= 2;
    tsvm_transform back = {TSVM_FFT_COMPLEX, true, forward.length,
                           t.scale / (double)forward.length};

    tsvm_tensor *chirp, *filter;
    TSVM_TRY(make_chirp(call, t, tsvm_dtype_to_complex((*rows)->dtype), &chirp));
    TSVM_TRY(tsvm_conjugate(call, chirp, &filter));
    TSVM_TRY(tsvm_narrow(call, chirp, 0, t.length - 1, t.length, &chirp));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, *rows, chirp, rows));
    TSVM_TRY(transform_directly(call, forward, rows));
    TSVM_TRY(transform_directly(call, forward, &filter));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, *rows, filter, rows));
    TSVM_TRY(transform_directly(call, back, rows));
    TSVM_TRY(tsvm_narrow(call, *rows, -1, t.length - 1, t.length, rows));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, *rows, chirp, rows));

    if (t.kind == TSVM_FFT_FROM_REAL)
        TSVM_TRY(fit_rows(call, t.length / 2 + 1, rows));
    if (t.kind == TSVM_FFT_TO_REAL)
        TSVM_TRY(tsvm_complex_part(call, *rows, false, rows));
    return tsvm_contiguous(call, *rows, rows);
}

tsvm_status *tsvm_fourier(tsvm_op_call *call, const tsvm_tensor *x, int64_t dim,
                          tsvm_transform transform, tsvm_tensor **out) {
    bool is_complex = tsvm_dtype_is_complex(x->dtype);
    if (tsvm_dtype_is_half(x->dtype) || (is_complex && transform.kind == TSVM_FFT_FROM_REAL))
        return tsvm_error(TSVM_ERR_TYPE, "expected %s of full precision, but got %s",
                          is_complex ? "real numbers" : "numbers", tsvm_show_tensor(x).text);
    if (transform.length < 1)
        return tsvm_error(TSVM_ERR_VALUE, "expected at least one point, but got %" PRId64,
                          transform.length);
    TSVM_TRY(tsvm_expect_rank(x, "input", 1, TSVM_MAX_RANK));
    tsvm_tensor *rows;
    TSVM_TRY(tsvm_movedim(call, x, dim, -1, &rows));
    if (tsvm_dtype_category(x->dtype) <= 1)
        TSVM_TRY(tsvm_cast(call, rows, TSVM_FLOAT32, &rows));
    TSVM_TRY(is_smooth(transform.length) ? transform_directly(call, transform, &rows)
                                         : transform_by_chirp(call, transform, &rows));
    return tsvm_movedim(call, rows, -1, dim, out);
}
