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

/* Fills a vector with exp(sign pi i k^2 / length), for k from `first` on. The squares are reduced
 * as integers, which keeps the angles exact. It goes piece by piece, since they are made in
 * float64. */
static tsvm_status *fill_chirp(tsvm_op_call *call, const tsvm_tensor *target, int64_t first,
                               int64_t length, double sign) {
    enum { PIECE = 1 << 14 };
    size_t mark = tsvm_exec_mark(call->exec);
    for (int64_t at = 0; at < target->size[0]; at += PIECE) {
        tsvm_tensor *part, *angles;
        TSVM_TRY(tsvm_narrow(call, target, 0, at, tsvm_min(PIECE, target->size[0] - at), &part));
        TSVM_TRY(tsvm_arange(call, first + at, 1, part->size[0], &angles));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, angles, angles, &angles));
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_FMOD, angles, tsvm_of_int(2 * length), &angles));
        TSVM_TRY(tsvm_cast(call, angles, TSVM_FLOAT64, &angles));
        tsvm_value step = tsvm_of_float(sign * M_PI / (double)length);
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, angles, step, &angles));
        tsvm_value operands[] = {tsvm_of_float(1), tsvm_of_tensor(angles)};
        TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_POLAR, operands, 2, &angles));
        TSVM_TRY(tsvm_copy_into(call, part, angles));
        tsvm_exec_release_to(call->exec, mark);
    }
    return NULL;
}

/* The shortest length from `least` on whose factors the primitive is fastest for. */
static int64_t fast_length(int64_t least) {
    static const int64_t odd_parts[] = {1, 3, 5, 15, 25};
    int64_t best = INT64_MAX;
    for (size_t i = 0; i < TSVM_COUNT_OF(odd_parts); i++) {
        int64_t length = odd_parts[i];
        while (length < least)
            length *= 2;
        best = tsvm_min(best, length);
    }
    return best;
}

/* Between contiguous complex tensors of the same sizes. */
static tsvm_status *transform_into(tsvm_op_call *call, const tsvm_tensor *target,
                                   const tsvm_tensor *rows, bool inverse, double scale) {
    int64_t length = rows->size[rows->rank - 1];
    tsvm_fft job = {.dtype = tsvm_dtype_to_real(rows->dtype),
                    .kind = TSVM_FFT_COMPLEX,
                    .inverse = inverse,
                    .input = tsvm_data(rows),
                    .out = tsvm_data(target),
                    .rows = tsvm_numel(rows) / length,
                    .length = length,
                    .scale = scale};
    return job.rows ? tsvm_run_fft(call, &job) : NULL;
}

/* target[..., :count] = a[..., :count] * b[..., :count], with zeros after that. Each piece's
 * product is freed before the next is made. `a` may be `target`. */
static tsvm_status *multiply_into(tsvm_op_call *call, const tsvm_tensor *target,
                                  const tsvm_tensor *a, const tsvm_tensor *b, int64_t count) {
    enum { PIECE = 1 << 16 };
    size_t mark = tsvm_exec_mark(call->exec);
    tsvm_tensor *part, *left, *right;
    for (int64_t at = 0; at < count; at += PIECE) {
        int64_t length = tsvm_min(PIECE, count - at);
        TSVM_TRY(tsvm_narrow(call, target, -1, at, length, &part));
        TSVM_TRY(tsvm_narrow(call, a, -1, at, length, &left));
        TSVM_TRY(tsvm_narrow(call, b, -1, at, length, &right));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, left, right, &left));
        TSVM_TRY(tsvm_copy_into(call, part, left));
        tsvm_exec_release_to(call->exec, mark);
    }
    TSVM_TRY(tsvm_narrow(call, target, -1, count, target->size[target->rank - 1] - count, &part));
    return tsvm_fill_with(call, part, tsvm_of_int(0));
}

/* A one-sided spectrum leaves out the conjugates of its inner elements. They would add as much
 * again to the real part of each sum. */
static tsvm_status *double_inner_elements(tsvm_op_call *call, const tsvm_tensor *rows,
                                          int64_t length) {
    size_t mark = tsvm_exec_mark(call->exec);
    tsvm_tensor *inner, *doubled;
    TSVM_TRY(tsvm_narrow(call, rows, -1, 1, (length - 1) / 2, &inner));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, inner, inner, &doubled));
    TSVM_TRY(tsvm_copy_into(call, inner, doubled));
    tsvm_exec_release_to(call->exec, mark);
    return NULL;
}

/* The spectrum of the chirp's conjugate at each distance from an input to an output. It borrows the
 * first row of `spare`. */
static tsvm_status *make_filter(tsvm_op_call *call, tsvm_transform t, const tsvm_tensor *spare,
                                int64_t inputs, int64_t outputs, tsvm_tensor **out) {
    int64_t padded = spare->size[spare->rank - 1], taps = inputs + outputs - 1;
    tsvm_tensor *row, *part;
    TSVM_TRY(tsvm_as_strided(call, spare, 1, &padded, (int64_t[]){1}, spare->offset, &row));
    TSVM_TRY(tsvm_narrow(call, row, 0, 0, taps, &part));
    TSVM_TRY(fill_chirp(call, part, 1 - inputs, t.length, t.inverse ? -1 : 1));
    TSVM_TRY(tsvm_narrow(call, row, 0, taps, padded - taps, &part));
    TSVM_TRY(tsvm_fill_with(call, part, tsvm_of_int(0)));
    TSVM_TRY(tsvm_empty(call, row->dtype, 1, &padded, out));
    return transform_into(call, *out, row, false, 1);
}

/* Bluestein's method: since 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with a
 * chirp, and that can be done by transforms of a greater length. */
static tsvm_status *transform_by_chirp(tsvm_op_call *call, tsvm_transform t, tsvm_tensor **rows) {
    if (t.length > INT32_MAX)
        return tsvm_error(TSVM_ERR_LIMIT, "a transform of length %" PRId64 " is too long",
                          t.length);
    tsvm_dtype complex = tsvm_dtype_to_complex((*rows)->dtype);
    int rank = (*rows)->rank;
    int64_t inputs = tsvm_min(input_length(t), (*rows)->size[rank - 1]), size[TSVM_MAX_RANK];
    int64_t outputs = t.kind == TSVM_FFT_FROM_REAL ? t.length / 2 + 1 : t.length;
    memcpy(size, (*rows)->size, sizeof size);
    size[rank - 1] = outputs;
    if (tsvm_numel(*rows) == 0)
        return tsvm_zeros(call, t.kind == TSVM_FFT_TO_REAL ? tsvm_dtype_to_real(complex) : complex,
                          rank, size, rows);

    tsvm_tensor *signal, *spectrum, *filter, *chirp;
    int64_t padded = size[rank - 1] = fast_length(input_length(t) + outputs - 1);
    TSVM_TRY(tsvm_empty(call, complex, rank, size, &signal));
    TSVM_TRY(tsvm_empty(call, complex, rank, size, &spectrum));
    TSVM_TRY(make_filter(call, t, signal, inputs, outputs, &filter));
    TSVM_TRY(tsvm_empty(call, complex, 1, &t.length, &chirp));
    TSVM_TRY(fill_chirp(call, chirp, 0, t.length, t.inverse ? 1 : -1));

    TSVM_TRY(multiply_into(call, signal, *rows, chirp, inputs));
    if (t.kind == TSVM_FFT_TO_REAL)
        TSVM_TRY(double_inner_elements(call, signal, t.length));
    TSVM_TRY(transform_into(call, spectrum, signal, false, 1));
    TSVM_TRY(multiply_into(call, spectrum, spectrum, filter, padded));
    TSVM_TRY(transform_into(call, signal, spectrum, true, t.scale / (double)padded));
    TSVM_TRY(tsvm_narrow(call, signal, -1, inputs - 1, outputs, rows));
    TSVM_TRY(multiply_into(call, *rows, *rows, chirp, outputs));
    if (t.kind == TSVM_FFT_TO_REAL)
        TSVM_TRY(tsvm_complex_part(call, *rows, false, rows));
    return tsvm_contiguous_copy(call, *rows, rows);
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
