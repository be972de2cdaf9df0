/* The operators of torch.fft. */
#include "ops/library/spectral/spectral.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/options.h"

/* Numbered as the _fft operators have them. */
typedef enum { UNSCALED, BY_ROOT, BY_LENGTH } scaling;

/* The kind is that of the last dimension's transform. The others are complex. */
typedef struct {
    tsvm_fft_kind kind;
    bool inverse;
    scaling scaled;
    tsvm_ints dims;
    tsvm_ints lengths; /* -1, or none at all, for those that the input implies */
} request;

static tsvm_status *transform_dim(tsvm_op_call *call, const request *r, int i, tsvm_tensor **x) {
    int dim;
    TSVM_TRY(tsvm_expect_rank(*x, "input", 1, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_wrap_dim(r->dims.at[i], (*x)->rank, &dim));
    tsvm_transform t = {.kind = i == r->dims.count - 1 ? r->kind : TSVM_FFT_COMPLEX,
                        .inverse = r->inverse,
                        .length = r->lengths.count ? r->lengths.at[i] : -1};
    if (t.length == -1)
        t.length = t.kind == TSVM_FFT_TO_REAL ? 2 * ((*x)->size[dim] - 1) : (*x)->size[dim];
    t.scale = r->scaled == UNSCALED ? 1 : pow((double)t.length, r->scaled == BY_ROOT ? -0.5 : -1);
    return tsvm_fourier(call, *x, dim, t, x);
}

/* Gives `*result` PyTorch's strides: the batch lies outside the transformed dimensions, each group
 * is in the order that it had in the input, and a one-sided dimension is innermost. */
static tsvm_status *restore_order(tsvm_op_call *call, const request *r, uint32_t transformed,
                                  tsvm_tensor **result) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int64_t order[TSVM_MAX_RANK], back[TSVM_MAX_RANK];
    int depth[TSVM_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        depth[d] = transformed >> d & 1;
    if (r->kind != TSVM_FFT_COMPLEX)
        depth[(r->dims.at[r->dims.count - 1] + x->rank) % x->rank]++;
    for (int d = 0; d < x->rank; d++) {
        back[d] = 0;
        for (int e = 0; e < x->rank; e++)
            back[d] += depth[e] != depth[d]           ? depth[e] < depth[d]
                       : x->stride[e] != x->stride[d] ? x->stride[e] > x->stride[d]
                                                      : e < d;
        order[back[d]] = d;
    }
    TSVM_TRY(tsvm_permute(call, *result, order, result));
    TSVM_TRY(tsvm_contiguous(call, *result, result));
    return tsvm_permute(call, *result, back, result);
}

static tsvm_status *return_transformed(tsvm_op_call *call, const request *r) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int count = r->dims.count;
    uint32_t mask;
    TSVM_TRY(tsvm_dim_mask(&r->dims, x->rank, &mask));
    if (count == 0 && r->kind != TSVM_FFT_COMPLEX)
        return tsvm_error(TSVM_ERR_VALUE, "expected at least one dimension to transform");
    if (count == 0) {
        TSVM_TRY(tsvm_cast(call, x, tsvm_promote(x->dtype, TSVM_COMPLEX64), &x));
        TSVM_TRY(tsvm_clone(call, x, &x));
    }
    /* The real side of a transform is its first or its last step. */
    for (int i = 0; i < count; i++)
        TSVM_TRY(transform_dim(call, r, r->kind == TSVM_FFT_FROM_REAL ? count - 1 - i : i, &x));
    TSVM_TRY(restore_order(call, r, mask, &x));
    return tsvm_return_tensor(call, x);
}

/* A variant is a tsvm_fft_kind, with this added for an inverse. */
enum { INVERSE = 4 };

/* For the arguments (self, n or s, dim, norm), where n and dim are numbers or lists. */
static tsvm_status *op_fft(tsvm_op_call *call) {
    static const char *const norms[] = {"backward", "ortho", "forward", NULL};
    request r = {.kind = call->op->variant & ~INVERSE, .inverse = call->op->variant & INVERSE};
    int norm, rank = tsvm_arg_tensor(call, 0)->rank;
    TSVM_TRY(tsvm_arg_choice(call, 3, norms, &norm));
    r.scaled = r.inverse ? BY_LENGTH - norm : norm;
    TSVM_TRY(tsvm_arg_ints(call, 1, &r.lengths));
    TSVM_TRY(tsvm_arg_ints(call, 2, &r.dims));
    if (tsvm_arg_is_none(call, 2)) {
        r.dims.count = tsvm_arg_is_none(call, 1) ? rank : r.lengths.count;
        for (int i = 0; i < r.dims.count; i++)
            r.dims.at[i] = i - r.dims.count;
    }
    if (!tsvm_arg_is_none(call, 1) && r.lengths.count != r.dims.count)
        return tsvm_error(TSVM_ERR_VALUE, "expected a length for each of %d dimensions, but got %d",
                          r.dims.count, r.lengths.count);
    if (call->args[1].kind == TSVM_INT && r.lengths.at[0] == -1)
        return tsvm_error(TSVM_ERR_VALUE, "expected at least one point, but got -1");
    return return_transformed(call, &r);
}

/* For the arguments (self, dim, normalization, ...), whose last depends on the kind. */
static tsvm_status *op_plain_fft(tsvm_op_call *call) {
    int64_t scaled = tsvm_arg_int(call, 2), last = tsvm_arg_int(call, 3);
    if (scaled < UNSCALED || scaled > BY_LENGTH)
        return tsvm_error(TSVM_ERR_VALUE, "expected a normalization of 0 to 2, but got %" PRId64,
                          scaled);
    request r = {.kind = call->op->variant, .scaled = scaled};
    TSVM_TRY(tsvm_arg_ints(call, 1, &r.dims));
    r.inverse = r.kind == TSVM_FFT_TO_REAL || (r.kind == TSVM_FFT_COMPLEX && !last);
    if (r.kind == TSVM_FFT_FROM_REAL && !last)
        r.kind = TSVM_FFT_COMPLEX;
    for (int i = 0; r.kind == TSVM_FFT_TO_REAL && i < r.dims.count; i++)
        r.lengths.at[r.lengths.count++] = i == r.dims.count - 1 ? last : -1;
    return return_transformed(call, &r);
}

/* The variant is the direction. */
static tsvm_status *op_fftshift(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int64_t shifts[TSVM_MAX_RANK] = {0};
    tsvm_ints dims;
    TSVM_TRY(tsvm_arg_ints(call, 1, &dims));
    for (int d = 0; tsvm_arg_is_none(call, 1) && d < x->rank; d++)
        dims.at[dims.count++] = d;
    TSVM_TRY(tsvm_expect_rank(x, "input", 1, TSVM_MAX_RANK));
    for (int i = 0; i < dims.count; i++) {
        int dim;
        TSVM_TRY(tsvm_wrap_dim(dims.at[i], x->rank, &dim));
        shifts[dim] += call->op->variant * (x->size[dim] / 2);
    }
    TSVM_TRY(tsvm_roll(call, x, shifts, &x));
    return tsvm_return_tensor(call, x);
}

/* The variant says whether the spectrum is one-sided. */
static tsvm_status *op_fftfreq(tsvm_op_call *call) {
    int64_t length = tsvm_arg_int(call, 0);
    tsvm_dtype dtype = TSVM_FLOAT32;
    tsvm_tensor *bins;
    TSVM_TRY(tsvm_arg_options(call, NULL, &dtype));
    if (length < 0 || tsvm_dtype_category(dtype) <= 1)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a floating dtype and a length of 0 or more, but got %" PRId64,
                          length);
    if (call->op->variant) {
        TSVM_TRY(tsvm_arange(call, 0, 1, length / 2 + 1, &bins));
    } else {
        TSVM_TRY(tsvm_arange(call, -(length / 2), 1, length, &bins));
        TSVM_TRY(tsvm_roll(call, bins, (int64_t[]){-(length / 2)}, &bins));
    }
    tsvm_value width = tsvm_of_float(1 / ((double)length * tsvm_arg_float(call, 1)));
    TSVM_TRY(tsvm_cast(call, bins, dtype, &bins));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_MUL, bins, width, &bins));
    return tsvm_return_tensor(call, bins);
}

const tsvm_op_def tsvm_fft_ops[] = {
    {"aten::fft_fft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor", op_fft, 0,
     TSVM_FFT_COMPLEX, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_fft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
     op_fft, 0, TSVM_FFT_COMPLEX, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_fftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     op_fft, 0, TSVM_FFT_COMPLEX, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_ifft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor", op_fft, 0,
     TSVM_FFT_COMPLEX | INVERSE, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_ifft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
     op_fft, 0, TSVM_FFT_COMPLEX | INVERSE, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_ifftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     op_fft, 0, TSVM_FFT_COMPLEX | INVERSE, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_rfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor", op_fft, 0,
     TSVM_FFT_FROM_REAL, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_rfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
     op_fft, 0, TSVM_FFT_FROM_REAL, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_rfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     op_fft, 0, TSVM_FFT_FROM_REAL, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_irfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor", op_fft,
     TSVM_OP_NO_DERIVATIVE, TSVM_FFT_TO_REAL | INVERSE},
    {"aten::fft_irfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
     op_fft, TSVM_OP_NO_DERIVATIVE, TSVM_FFT_TO_REAL | INVERSE},
    {"aten::fft_irfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     op_fft, TSVM_OP_NO_DERIVATIVE, TSVM_FFT_TO_REAL | INVERSE},
    {"aten::fft_hfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor", op_fft,
     TSVM_OP_NO_DERIVATIVE, TSVM_FFT_TO_REAL},
    {"aten::fft_hfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
     op_fft, TSVM_OP_NO_DERIVATIVE, TSVM_FFT_TO_REAL},
    {"aten::fft_hfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     op_fft, TSVM_OP_NO_DERIVATIVE, TSVM_FFT_TO_REAL},
    {"aten::fft_ihfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor", op_fft,
     0, TSVM_FFT_FROM_REAL | INVERSE, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_ihfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
     op_fft, 0, TSVM_FFT_FROM_REAL | INVERSE, .gives = TSVM_GIVES_COMPLEX},
    {"aten::fft_ihfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     op_fft, 0, TSVM_FFT_FROM_REAL | INVERSE, .gives = TSVM_GIVES_COMPLEX},
    {"aten::_fft_c2c(Tensor self, SymInt[] dim, int normalization, bool forward) -> Tensor",
     op_plain_fft, 0, TSVM_FFT_COMPLEX, .gives = TSVM_GIVES_COMPLEX},
    {"aten::_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided) -> Tensor",
     op_plain_fft, 0, TSVM_FFT_FROM_REAL, .gives = TSVM_GIVES_COMPLEX},
    {"aten::_fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size) -> Tensor",
     op_plain_fft, TSVM_OP_NO_DERIVATIVE, TSVM_FFT_TO_REAL},
    {"aten::fft_fftshift(Tensor self, int[1]? dim=None) -> Tensor", op_fftshift, 0, 1,
     .gives = TSVM_GIVES_SAME},
    {"aten::fft_ifftshift(Tensor self, int[1]? dim=None) -> Tensor", op_fftshift, 0, -1,
     .gives = TSVM_GIVES_SAME},
    {"aten::fft_fftfreq(int n, float d=1., *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_fftfreq, 0, false},
    {"aten::fft_rfftfreq(int n, float d=1., *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_fftfreq, 0, true},
    {0},
};
