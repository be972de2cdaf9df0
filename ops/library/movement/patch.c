/* im2col and col2im: images to columns of sliding patches, and back. */
#include "ops/tensor/copy.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/movement.h"

/* Each holds a height and a width. */
typedef struct {
    tsvm_ints kernel, dilation, padding, stride;
} sliding;

static tsvm_status *read_pair(const tsvm_op_call *call, int at, int64_t least, tsvm_ints *out) {
    TSVM_TRY(tsvm_arg_ints(call, at, out));
    if (out->count != 2 || tsvm_min(out->at[0], out->at[1]) < least ||
        tsvm_max(out->at[0], out->at[1]) > INT32_MAX)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected %s to be two numbers from %" PRId64 " to %d, but got %s",
                          call->op->schema.arguments[at].name, least, INT32_MAX,
                          tsvm_show_ints(out->at, out->count).text);
    return NULL;
}

static tsvm_status *read_sliding(const tsvm_op_call *call, int at, sliding *s) {
    TSVM_TRY(read_pair(call, at, 1, &s->kernel));
    TSVM_TRY(read_pair(call, at + 1, 1, &s->dilation));
    TSVM_TRY(read_pair(call, at + 2, 0, &s->padding));
    return read_pair(call, at + 3, 1, &s->stride);
}

/* Views padded images [..., h, w] as [..., kernel h, kernel w, patches down, patches across]. */
static tsvm_status *view_patches(tsvm_op_call *call, const tsvm_tensor *images, const sliding *s,
                                 tsvm_tensor **out) {
    int height = images->rank - 2;
    *out = (tsvm_tensor *)images;
    for (int i = 0; i < 2; i++) {
        int64_t reach = (s->kernel.at[i] - 1) * s->dilation.at[i] + 1;
        TSVM_TRY(tsvm_unfold(call, *out, height + i, reach, s->stride.at[i], out));
        TSVM_TRY(tsvm_slice(call, *out, -1, 0, reach, s->dilation.at[i], out));
        TSVM_TRY(tsvm_transpose(call, *out, height + i, -1, out));
    }
    return NULL;
}

/* Only a batch may be empty. `rank` is that of a tensor without one. */
static tsvm_status *expect_items(const tsvm_tensor *x, int rank) {
    TSVM_TRY(tsvm_expect_rank(x, "input", rank, rank + 1));
    for (int d = x->rank - rank; d < x->rank; d++)
        if (x->size[d] == 0)
            return tsvm_error(TSVM_ERR_SHAPE, "expected only the batch to be empty, but got %s",
                              tsvm_show_sizes(x).text);
    return NULL;
}

static tsvm_status *op_im2col(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    sliding s;
    TSVM_TRY(read_sliding(call, 1, &s));
    TSVM_TRY(expect_items(x, 3));
    tsvm_ints pad = {4, {s.padding.at[1], s.padding.at[1], s.padding.at[0], s.padding.at[0]}};
    if (pad.at[0] || pad.at[2])
        TSVM_TRY(tsvm_pad(call, x, &pad, TSVM_PAD_CONSTANT, tsvm_of_int(0), &x));
    TSVM_TRY(view_patches(call, x, &s, &x));
    TSVM_TRY(tsvm_contiguous_copy(call, x, &x));
    TSVM_TRY(tsvm_flatten(call, x, -2, -1, &x));
    TSVM_TRY(tsvm_flatten(call, x, -4, -2, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_col2im(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *images, *patches, *columns;
    tsvm_ints image;
    sliding s;
    TSVM_TRY(read_pair(call, 1, 0, &image));
    TSVM_TRY(read_sliding(call, 2, &s));
    TSVM_TRY(expect_items(x, 2));
    int64_t area = s.kernel.at[0] * s.kernel.at[1];
    int64_t size[] = {x->size[0], x->size[x->rank - 2] / area, image.at[0] + 2 * s.padding.at[0],
                      image.at[1] + 2 * s.padding.at[1]};
    tsvm_dtype dtype = tsvm_compute_dtype(x->dtype);
    TSVM_TRY(tsvm_zeros(call, dtype, x->rank + 1, size + (x->rank == 2), &images));
    TSVM_TRY(view_patches(call, images, &s, &patches));
    int64_t count = patches->size[patches->rank - 2] * patches->size[patches->rank - 1];
    if (x->size[x->rank - 2] % area != 0 || x->size[x->rank - 1] != count)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "expected %" PRId64 " patches of a multiple of %" PRId64
                          " elements, but got %s",
                          count, area, tsvm_show_sizes(x).text);
    tsvm_pairs selection;
    tsvm_select_all(&selection, patches);
    TSVM_TRY(tsvm_cast(call, x, dtype, &columns));
    TSVM_TRY(tsvm_reshape(call, columns, patches->rank, patches->size, &columns));
    TSVM_TRY(tsvm_scatter_from(call, &selection, columns, TSVM_COMBINE_ADD));
    for (int i = 0; i < 2; i++)
        TSVM_TRY(tsvm_narrow(call, images, i - 2, s.padding.at[i], image.at[i], &images));
    TSVM_TRY(tsvm_contiguous_as(call, images, x->dtype, &images));
    return tsvm_return_tensor(call, images);
}

const tsvm_op_def tsvm_patch_ops[] = {
    {"aten::im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor",
     op_im2col},
    {"aten::col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor",
     op_col2im},
    {0},
};
