/* Operators that put the same elements in another order. */
#include "ops/tensor/copy.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/views.h"

static tsvm_status *op_flip(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_ints dims;
    uint32_t mask;
    TSVM_TRY(tsvm_arg_ints(call, 1, &dims));
    TSVM_TRY(tsvm_dim_mask(&dims, x->rank, &mask));
    TSVM_TRY(tsvm_flip(call, x, mask, &x));
    return tsvm_return_tensor(call, x);
}

/* The variant is the dimension. */
static tsvm_status *op_flip_one(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(x, "input", call->op->variant + 1, TSVM_MAX_RANK));
    TSVM_TRY(tsvm_flip(call, x, 1U << call->op->variant, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_rot90(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_ints dims;
    uint32_t both;
    TSVM_TRY(tsvm_arg_ints(call, 2, &dims));
    if (dims.count != 2)
        return tsvm_error(TSVM_ERR_VALUE, "expected 2 dimensions, but got %d", dims.count);
    TSVM_TRY(tsvm_dim_mask(&dims, x->rank, &both));
    int turns = tsvm_arg_int(call, 1) & 3, flipped;
    if (turns % 2 == 0) {
        TSVM_TRY(turns ? tsvm_flip(call, x, both, &x) : tsvm_contiguous_copy(call, x, &x));
        return tsvm_return_tensor(call, x);
    }
    TSVM_TRY(tsvm_wrap_dim(dims.at[turns == 1], x->rank, &flipped));
    TSVM_TRY(tsvm_flip(call, x, 1U << flipped, &x));
    TSVM_TRY(tsvm_transpose(call, x, dims.at[0], dims.at[1], &x));
    return tsvm_return_tensor(call, x);
}

/* PyTorch joins the two parts that a shift makes, and keeps a format only if both suggest it. */
static bool parts_suggest_channels_last(tsvm_tensor part, int dim, int64_t shift) {
    int64_t size = part.size[dim];
    part.size[dim] = (shift % size + size) % size;
    bool first = tsvm_suggests_channels_last(&part);
    part.size[dim] = size - part.size[dim];
    return first && tsvm_suggests_channels_last(&part);
}

static tsvm_status *op_roll(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *rolled;
    tsvm_ints shifts, dims;
    TSVM_TRY(tsvm_arg_ints(call, 1, &shifts));
    TSVM_TRY(tsvm_arg_ints(call, 2, &dims));
    if (shifts.count != tsvm_max(dims.count, 1))
        return tsvm_error(TSVM_ERR_VALUE, "expected a shift for each of dimensions %s, but got %s",
                          tsvm_show_ints(dims.at, dims.count).text,
                          tsvm_show_ints(shifts.at, shifts.count).text);
    if (dims.count == 0) {
        TSVM_TRY(tsvm_flatten(call, x, 0, -1, &rolled));
        TSVM_TRY(tsvm_roll(call, rolled, shifts.at, &rolled));
        TSVM_TRY(tsvm_reshape(call, rolled, x->rank, x->size, &rolled));
        return tsvm_return_tensor(call, rolled);
    }
    int64_t total[TSVM_MAX_RANK] = {0};
    bool keeps_format = true;
    for (int i = 0; i < dims.count && tsvm_numel(x) > 0; i++) {
        int dim;
        TSVM_TRY(tsvm_existing_dim(x, dims.at[i], &dim));
        total[dim] += shifts.at[i] % x->size[dim];
        keeps_format &= parts_suggest_channels_last(*x, dim, shifts.at[i]);
    }
    TSVM_TRY(tsvm_roll(call, x, total, &rolled));
    if (!keeps_format)
        TSVM_TRY(tsvm_contiguous(call, rolled, &rolled));
    return tsvm_return_tensor(call, rolled);
}

/* Views [..., c, h, w] as [..., c, h / factor, factor, w / factor, factor]. */
static tsvm_status *as_fine(tsvm_op_call *call, const tsvm_tensor *x, int64_t factor,
                            tsvm_tensor **out) {
    int64_t rows[] = {x->size[x->rank - 2] / factor, factor};
    int64_t columns[] = {x->size[x->rank - 1] / factor, factor};
    TSVM_TRY(tsvm_unflatten(call, x, -2, 2, rows, out));
    return tsvm_unflatten(call, *out, -1, 2, columns, out);
}

/* Views [..., c * factor * factor, h, w] as [..., c, h, factor, w, factor]. */
static tsvm_status *as_coarse(tsvm_op_call *call, const tsvm_tensor *x, int64_t factor,
                              tsvm_tensor **out) {
    int64_t channels[] = {x->size[x->rank - 3] / factor / factor, factor, factor};
    TSVM_TRY(tsvm_unflatten(call, x, -3, 3, channels, out));
    TSVM_TRY(tsvm_movedim(call, *out, -3, -1, out));
    return tsvm_transpose(call, *out, -4, -3, out);
}

/* The variant says whether channels become pixels, or the reverse. */
static tsvm_status *op_pixel_shuffle(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *result, *fine, *coarse;
    int64_t factor = tsvm_arg_int(call, 1), size[TSVM_MAX_RANK];
    bool spreads = call->op->variant, fits = factor > 0 && factor <= INT32_MAX;
    TSVM_TRY(tsvm_expect_rank(x, "input", 3, TSVM_MAX_RANK));
    memcpy(size, x->size, sizeof size);
    for (int d = x->rank - 3; fits && d < x->rank; d++) {
        bool is_channels = d == x->rank - 3;
        int64_t scale = is_channels ? factor * factor : factor;
        if (is_channels == spreads) {
            fits = size[d] % scale == 0;
            size[d] /= scale;
        } else {
            fits = !__builtin_mul_overflow(size[d], scale, &size[d]);
        }
    }
    if (!fits)
        return tsvm_error(TSVM_ERR_SHAPE, "a factor of %" PRId64 " does not suit sizes %s", factor,
                          tsvm_show_sizes(x).text);
    TSVM_TRY(tsvm_empty_in_format(call, x->dtype, x->rank, size, tsvm_suggests_channels_last(x),
                                  &result));
    TSVM_TRY(as_fine(call, spreads ? result : x, factor, &fine));
    TSVM_TRY(as_coarse(call, spreads ? x : result, factor, &coarse));
    TSVM_TRY(spreads ? tsvm_copy_into(call, fine, coarse) : tsvm_copy_into(call, coarse, fine));
    return tsvm_return_tensor(call, result);
}

static tsvm_status *op_channel_shuffle(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *result, *from, *to;
    int64_t groups = tsvm_arg_int(call, 1);
    TSVM_TRY(tsvm_expect_rank(x, "input", 3, TSVM_MAX_RANK));
    if (groups <= 0 || x->size[1] % groups != 0)
        return tsvm_error(TSVM_ERR_SHAPE, "%" PRId64 " channels do not make %" PRId64 " groups",
                          x->size[1], groups);
    TSVM_TRY(tsvm_empty_in_format(call, x->dtype, x->rank, x->size, tsvm_suggests_channels_last(x),
                                  &result));
    TSVM_TRY(tsvm_unflatten(call, x, 1, 2, (int64_t[]){groups, x->size[1] / groups}, &from));
    TSVM_TRY(tsvm_unflatten(call, result, 1, 2, (int64_t[]){x->size[1] / groups, groups}, &to));
    TSVM_TRY(tsvm_transpose(call, from, 1, 2, &from));
    TSVM_TRY(tsvm_copy_into(call, to, from));
    return tsvm_return_tensor(call, result);
}

const tsvm_op_def tsvm_rearrange_ops[] = {
    {"aten::flip(Tensor self, int[] dims) -> Tensor", op_flip, .gives = TSVM_GIVES_SAME,
     .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::flipud(Tensor self) -> Tensor", op_flip_one, 0, 0, .dtypes = TSVM_ALL_DTYPES},
    {"aten::fliplr(Tensor self) -> Tensor", op_flip_one, 0, 1, .dtypes = TSVM_ALL_DTYPES},
    {"aten::rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor", op_rot90,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor", op_roll,
     .gives = TSVM_GIVES_SAME, .dtypes = TSVM_ALL_DTYPES, .layout = TSVM_LAYOUT_PASSES_ON},
    {"aten::pixel_shuffle(Tensor self, int upscale_factor) -> Tensor", op_pixel_shuffle, 0, true,
     .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor", op_pixel_shuffle, 0,
     false, .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::channel_shuffle(Tensor self, SymInt groups) -> Tensor", op_channel_shuffle,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::native_channel_shuffle(Tensor self, SymInt groups) -> Tensor", op_channel_shuffle},
    {0},
};
