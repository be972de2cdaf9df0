/* The short-time Fourier transform and its inverse. Both also take the older form of a spectrum: a
 * real tensor with a last dimension of 2. */
#include "ops/library/spectral/spectral.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"

typedef struct {
    int64_t length, hop, window_length;
    tsvm_tensor *window; /* centred in `length` elements */
} framing;

static tsvm_status *pad_ends(tsvm_op_call *call, int64_t before, int64_t after, tsvm_pad_mode mode,
                             tsvm_tensor **x) {
    if (before == 0 && after == 0)
        return NULL;
    return tsvm_pad(call, *x, &(tsvm_ints){2, {before, after}}, mode, tsvm_of_int(0), x);
}

/* For the arguments (self, n_fft, hop_length, win_length, window). */
static tsvm_status *read_framing(tsvm_op_call *call, tsvm_dtype dtype, framing *f) {
    f->length = tsvm_arg_int(call, 1);
    f->hop = tsvm_arg_int_or(call, 2, f->length / 4);
    f->window_length = tsvm_arg_int_or(call, 3, f->length);
    f->window = tsvm_arg_optional_tensor(call, 4);
    if (f->hop <= 0 || f->window_length <= 0 || f->window_length > f->length)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a positive hop and a window of 1 to n_fft, but got hop %" PRId64
                          ", window %" PRId64 " and n_fft %" PRId64,
                          f->hop, f->window_length, f->length);
    if (f->window)
        TSVM_TRY(tsvm_expect_sizes(f->window, "window", 1, &f->window_length));
    else
        TSVM_TRY(tsvm_full(call, tsvm_dtype_to_real(dtype), 1, &f->window_length, tsvm_of_int(1),
                           &f->window));
    int64_t margin = f->length - f->window_length;
    return pad_ends(call, margin / 2, margin - margin / 2, TSVM_PAD_CONSTANT, &f->window);
}

/* For the arguments (center, pad_mode) at 5. */
static tsvm_status *centre(tsvm_op_call *call, const framing *f, tsvm_tensor **x) {
    tsvm_pad_mode mode;
    TSVM_TRY(tsvm_arg_pad_mode(call, 6, &mode));
    TSVM_TRY(tsvm_unsqueeze(call, *x, 0, x));
    TSVM_TRY(pad_ends(call, f->length / 2, f->length / 2, mode, x));
    return tsvm_squeeze(call, *x, 0, x);
}

/* The last four arguments are (normalized, onesided, return_complex, align_to_window). */
static tsvm_status *op_stft(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int at = call->arg_count - 4;
    bool centred = at > 5 && tsvm_arg_bool(call, 5);
    if (tsvm_dtype_category(x->dtype) <= 1)
        return tsvm_expect_floating(x, "input");
    if (centred && !tsvm_arg_is_none(call, at + 3))
        return tsvm_error(TSVM_ERR_VALUE, "align_to_window needs center to be false");
    framing f;
    TSVM_TRY(tsvm_expect_rank(x, "input", 1, 2));
    TSVM_TRY(read_framing(call, x->dtype, &f));
    int64_t margin = tsvm_arg_int_or(call, at + 3, false) ? f.length - f.window_length : 0;
    TSVM_TRY(centred ? centre(call, &f, &x)
                     : pad_ends(call, margin / 2, margin - margin / 2, TSVM_PAD_CONSTANT, &x));
    TSVM_TRY(tsvm_status_prefix(tsvm_unfold(call, x, -1, f.length, f.hop, &x),
                                "the signal is shorter than n_fft: "));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, x, f.window, &x));

    bool was_complex = tsvm_dtype_is_complex(x->dtype);
    tsvm_transform t = {
        .kind = tsvm_arg_int_or(call, at + 1, !was_complex) ? TSVM_FFT_FROM_REAL : TSVM_FFT_COMPLEX,
        .length = f.length,
        .scale = tsvm_arg_bool(call, at) ? 1 / sqrt((double)f.length) : 1,
    };
    TSVM_TRY(tsvm_fourier(call, x, -1, t, &x));
    TSVM_TRY(tsvm_transpose(call, x, -2, -1, &x));
    if (!tsvm_arg_int_or(call, at + 2, was_complex))
        TSVM_TRY(tsvm_view_as_real(call, x, &x));
    return tsvm_return_tensor(call, x);
}

/* Adds up frames[..., count, length], each a hop later than the one before. */
static tsvm_status *overlap_add(tsvm_op_call *call, const tsvm_tensor *frames, const framing *f,
                                tsvm_tensor **out) {
    int64_t size[] = {frames->size[0], 0};
    if (__builtin_mul_overflow(frames->size[frames->rank - 2] - 1, f->hop, &size[1]))
        return tsvm_error(TSVM_ERR_LIMIT, "the signal is too long");
    size[1] += f->length;
    tsvm_tensor *windows;
    tsvm_pairs selection;
    TSVM_TRY(tsvm_zeros(call, frames->dtype, frames->rank - 1, size + (frames->rank == 2), out));
    TSVM_TRY(tsvm_unfold(call, *out, -1, f->length, f->hop, &windows));
    tsvm_select_all(&selection, windows);
    return tsvm_scatter_from(call, &selection, frames, TSVM_COMBINE_ADD);
}

/* What the squares of the windows add up to, from `start` to `end`. It must not come near zero. */
static tsvm_status *find_envelope(tsvm_op_call *call, const framing *f, int64_t count,
                                  int64_t start, int64_t end, tsvm_tensor **out) {
    tsvm_tensor *squares, *lowest;
    tsvm_value least;
    TSVM_TRY(tsvm_cast(call, f->window, tsvm_compute_dtype(f->window->dtype), &squares));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, squares, squares, &squares));
    TSVM_TRY(tsvm_expand(call, squares, 2, (int64_t[]){count, f->length}, &squares));
    TSVM_TRY(overlap_add(call, squares, f, out));
    TSVM_TRY(tsvm_slice(call, *out, 0, start, end, 1, out));
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_ABS, *out, &lowest));
    TSVM_TRY(tsvm_amin(call, lowest, TSVM_ALL_DIMS, false, &lowest));
    TSVM_TRY(tsvm_item(call, lowest, &least));
    if (tsvm_number_to_float(least) < 1e-11)
        return tsvm_error(TSVM_ERR_VALUE, "the windows leave a gap, where they add up to %g",
                          tsvm_number_to_float(least));
    return NULL;
}

/* For the arguments (normalized, onesided) at 6 and return_complex at 9. */
static tsvm_status *invert_frames(tsvm_op_call *call, const framing *f, tsvm_tensor **x) {
    int64_t bins = (*x)->size[(*x)->rank - 2];
    bool one_sided = tsvm_arg_int_or(call, 7, bins != f->length);
    bool gives_complex = tsvm_arg_bool(call, 9);
    int64_t expected = one_sided ? f->length / 2 + 1 : f->length;
    if (bins != expected || tsvm_numel(*x) == 0)
        return tsvm_error(TSVM_ERR_SHAPE, "expected frames of %" PRId64 " bins, but got %s",
                          expected, tsvm_show_sizes(*x).text);
    if (gives_complex ? one_sided : tsvm_dtype_is_complex(f->window->dtype))
        return tsvm_error(
            TSVM_ERR_VALUE,
            "a one-sided spectrum gives a real signal, and a complex window does not");
    tsvm_transform t = {.kind = gives_complex ? TSVM_FFT_COMPLEX : TSVM_FFT_TO_REAL,
                        .inverse = true,
                        .length = f->length,
                        .scale = pow((double)f->length, tsvm_arg_bool(call, 6) ? -0.5 : -1)};
    TSVM_TRY(tsvm_transpose(call, *x, -2, -1, x));
    TSVM_TRY(tsvm_fourier(call, *x, -1, t, x));
    return tsvm_binary(call, TSVM_MAP_MUL, *x, f->window, x);
}

static tsvm_status *op_istft(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *envelope;
    if (!tsvm_dtype_is_complex(x->dtype)) {
        TSVM_TRY(tsvm_contiguous(call, x, &x));
        TSVM_TRY(tsvm_view_as_complex(call, x, &x));
    }
    framing f;
    TSVM_TRY(tsvm_expect_rank(x, "input", 2, 3));
    TSVM_TRY(read_framing(call, x->dtype, &f));
    if (f.hop > f.window_length)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a hop of at most the window's %" PRId64 ", but got %" PRId64,
                          f.window_length, f.hop);
    int64_t count = x->size[x->rank - 1], start = tsvm_arg_bool(call, 5) ? f.length / 2 : 0;
    TSVM_TRY(invert_frames(call, &f, &x));
    TSVM_TRY(overlap_add(call, x, &f, &x));
    int64_t length = tsvm_arg_int_or(call, 8, x->size[x->rank - 1] - 2 * start);
    TSVM_TRY(find_envelope(call, &f, count, start, start + length, &envelope));
    TSVM_TRY(tsvm_slice(call, x, -1, start, start + length, 1, &x));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_DIV, x, envelope, &x));
    TSVM_TRY(pad_ends(call, 0, tsvm_max(length - envelope->size[0], 0), TSVM_PAD_CONSTANT, &x));
    return tsvm_return_tensor(call, x);
}

const tsvm_op_def tsvm_stft_ops[] = {
    {"aten::stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool normalized=False, bool? onesided=None, bool? return_complex=None @complex, bool? align_to_window=None) -> Tensor",
     op_stft, .gives = TSVM_GIVES_COMPLEX},
    {"aten::stft.center(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool center=True, str pad_mode=\"reflect\", bool normalized=False, bool? onesided=None, bool? return_complex=None @complex, bool? align_to_window=None) -> Tensor",
     op_stft, .gives = TSVM_GIVES_COMPLEX},
    {"aten::istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool center=True, bool normalized=False, bool? onesided=None, int? length=None, bool return_complex=False) -> Tensor",
     op_istft, TSVM_OP_SYNCHRONISES | TSVM_OP_NO_DERIVATIVE},
    {0},
};
