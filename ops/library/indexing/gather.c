/* Operators that read by index along one dimension. */
#include "ops/tensor/gather.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/map.h"
#include "ops/tensor/views.h"

static tsvm_status *op_index_select(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_index_select(call, x, tsvm_arg_int(call, 1), tsvm_arg_tensor(call, 2), &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_gather(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_gather_along(call, x, tsvm_arg_int(call, 1), tsvm_arg_tensor(call, 2), &x));
    return tsvm_return_tensor(call, x);
}

static tsvm_status *op_take(tsvm_op_call *call) {
    tsvm_tensor *taken;
    TSVM_TRY(tsvm_take(call, tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1), &taken));
    return tsvm_return_tensor(call, taken);
}

static tsvm_status *op_take_along_dim(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *index = tsvm_arg_tensor(call, 1);
    TSVM_TRY(tsvm_expect_dtype(index, "indices", TSVM_INT64));
    if (tsvm_arg_is_none(call, 2)) {
        TSVM_TRY(tsvm_flatten(call, x, 0, -1, &x));
        TSVM_TRY(tsvm_flatten(call, index, 0, -1, &index));
    }
    int dim;
    TSVM_TRY(tsvm_expect_rank(index, "indices", x->rank, x->rank));
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int_or(call, 2, 0), x->rank, &dim));
    /* Along a named dimension, PyTorch wraps any index into range. */
    if (!tsvm_arg_is_none(call, 2) && tsvm_size_along(x, dim) > 0)
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_REMAINDER, index,
                                    tsvm_of_int(tsvm_size_along(x, dim)), &index));
    /* The two broadcast in every other dimension. */
    int64_t size[TSVM_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        size[d] = d == dim ? -1 : x->size[d] == 1 ? index->size[d] : x->size[d];
    TSVM_TRY(tsvm_expand(call, x, x->rank, size, &x));
    TSVM_TRY(tsvm_expand(call, index, x->rank, size, &index));
    tsvm_pairs selection;
    TSVM_TRY(tsvm_select_elements(call, x, dim, index, TSVM_FROM_START, &selection));
    TSVM_TRY(tsvm_gather_new(call, &selection, &x));
    return tsvm_return_tensor(call, x);
}

const tsvm_op_def tsvm_gather_ops[] = {
    {"aten::index_select(Tensor self, int dim, Tensor index) -> Tensor", op_index_select,
     .gives = TSVM_GIVES_SAME_DTYPE, .dtypes = TSVM_ALL_DTYPES, .quantised = TSVM_MOVES_LEVELS},
    {"aten::gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
     op_gather, .gives = TSVM_GIVES_SAME_DTYPE, .dtypes = TSVM_ALL_DTYPES,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::take(Tensor self, Tensor index) -> Tensor", op_take, .dtypes = TSVM_ALL_DTYPES},
    {"aten::take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor",
     op_take_along_dim},
    {0},
};
