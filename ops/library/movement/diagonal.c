/* Operators that build matrices from diagonals and triangles. */
#include "ops/tensor/gather.h"
#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/options.h"

/* In these two, the variant says whether the triangle is the upper one. */
static tsvm_status *op_triangle(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_triangle(call, x, tsvm_arg_int(call, 1), call->op->variant, &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_triangle_indices(tsvm_op_call *call) {
    tsvm_dtype dtype = TSVM_INT64;
    tsvm_tensor *indices;
    TSVM_TRY(tsvm_arg_options(call, NULL, &dtype));
    int64_t size[] = {tsvm_arg_int(call, 0), tsvm_arg_int(call, 1)};
    TSVM_TRY(tsvm_triangle_mask(call, TSVM_BOOL8, size, tsvm_arg_int(call, 2), call->op->variant,
                                &indices));
    TSVM_TRY(tsvm_nonzero_columns(call, indices, &indices));
    TSVM_TRY(tsvm_cast(call, indices, dtype, &indices));
    return tsvm_return_tensor(call, indices);
}

/* Returns zeros, with the last dimension of `x` along a diagonal of dimensions `a` and `b`. The
 * second argument is the diagonal's offset. */
static tsvm_status *return_embedded(tsvm_op_call *call, const tsvm_tensor *x, int64_t a,
                                    int64_t b) {
    TSVM_TRY(tsvm_expect_rank(x, "input", 1, TSVM_MAX_RANK - 1));
    int64_t offset = tsvm_arg_int(call, 1), size[TSVM_MAX_RANK];
    int rank = x->rank + 1;
    uint32_t square;
    TSVM_TRY(tsvm_dim_mask(&(tsvm_ints){2, {a, b}}, rank, &square));
    int64_t side = x->size[x->rank - 1] + (offset < 0 ? -offset : offset);
    for (int d = 0, next = 0; d < rank; d++)
        size[d] = square >> d & 1 ? side : x->size[next++];
    tsvm_tensor *result, *diagonal;
    TSVM_TRY(tsvm_zeros(call, x->dtype, rank, size, &result));
    TSVM_TRY(tsvm_diagonal(call, result, offset, a, b, &diagonal));
    TSVM_TRY(tsvm_copy_into(call, diagonal, x));
    return tsvm_return_tensor(call, result);
}

static tsvm_status *op_diag_embed(tsvm_op_call *call) {
    return return_embedded(call, tsvm_arg_tensor(call, 0), tsvm_arg_int(call, 2),
                           tsvm_arg_int(call, 3));
}

static tsvm_status *op_diagflat(tsvm_op_call *call) {
    tsvm_tensor *flat;
    TSVM_TRY(tsvm_flatten(call, tsvm_arg_tensor(call, 0), 0, -1, &flat));
    return return_embedded(call, flat, 0, 1);
}

static tsvm_status *op_diag(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(x, "input", 1, 2));
    if (x->rank == 1)
        return return_embedded(call, x, 0, 1);
    TSVM_TRY(tsvm_diagonal(call, x, tsvm_arg_int(call, 1), 0, 1, &x));
    TSVM_TRY(tsvm_contiguous_copy(call, x, &x));
    return tsvm_return_tensor(call, x);
}

/* With `wrap`, the diagonal of a tall matrix starts again after each square and one more row. */
static tsvm_status *op_fill_diagonal(tsvm_op_call *call) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(x, "input", 2, TSVM_MAX_RANK));
    for (int d = 1; x->rank > 2 && d < x->rank; d++)
        if (x->size[d] != x->size[0])
            return tsvm_error(TSVM_ERR_SHAPE, "expected equal sizes, but got %s",
                              tsvm_show_sizes(x).text);
    size_t mark = tsvm_exec_mark(call->exec);
    for (int64_t row = 0; tsvm_numel(x) > 0 && row < x->size[0]; row += x->size[1] + 1) {
        tsvm_tensor *diagonal;
        TSVM_TRY(tsvm_exec_poll(call->exec));
        TSVM_TRY(tsvm_slice(call, x, 0, row, INT64_MAX, 1, &diagonal));
        while (diagonal->rank > 1)
            TSVM_TRY(tsvm_diagonal(call, diagonal, 0, 0, 1, &diagonal));
        TSVM_TRY(tsvm_fill_with(call, diagonal, call->args[1]));
        tsvm_exec_release_to(call->exec, mark);
        if (!tsvm_arg_bool(call, 2))
            break;
    }
    return tsvm_return_tensor(call, x);
}

const tsvm_op_def tsvm_diagonal_ops[] = {
    {"aten::tril(Tensor self, SymInt diagonal=0) -> Tensor", op_triangle, 0, false,
     .gives = TSVM_GIVES_SAME},
    {"aten::triu(Tensor self, SymInt diagonal=0) -> Tensor", op_triangle, 0, true,
     .gives = TSVM_GIVES_SAME},
    {"aten::tril_indices(int row, int col, int offset=0, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_triangle_indices, TSVM_OP_SYNCHRONISES, false},
    {"aten::triu_indices(int row, int col, int offset=0, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     op_triangle_indices, TSVM_OP_SYNCHRONISES, true},
    {"aten::diag(Tensor self, int diagonal=0) -> Tensor", op_diag},
    {"aten::diagflat(Tensor self, int offset=0) -> Tensor", op_diagflat},
    {"aten::diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor",
     op_diag_embed},
    {"aten::fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)",
     op_fill_diagonal},
    {0},
};
