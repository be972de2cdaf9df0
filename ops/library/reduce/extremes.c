/* The largest and the smallest elements, and their indices. Variants are MAX or MIN. */
#include "ops/tensor/reduce.h"
#include "ops/tensor/views.h"

/* Reads (self) or (self, dim, keepdim). */
static tsvm_status *return_extreme(tsvm_op_call *call, tsvm_reduction kind) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *out;
    uint32_t dims = TSVM_ALL_DIMS;
    if (call->arg_count > 1)
        TSVM_TRY(tsvm_arg_dims(call, 1, x, &dims));
    bool keep = call->arg_count > 1 && tsvm_arg_bool(call, 2);
    TSVM_TRY((kind == TSVM_REDUCE_MAX ? tsvm_amax : tsvm_amin)(call, x, dims, keep, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_extreme(tsvm_op_call *call) {
    return return_extreme(call, call->op->variant);
}

static tsvm_status *op_aminmax(tsvm_op_call *call) {
    TSVM_TRY(return_extreme(call, TSVM_REDUCE_MIN));
    return return_extreme(call, TSVM_REDUCE_MAX);
}

static tsvm_status *find_along(tsvm_op_call *call, tsvm_tensor **values, tsvm_tensor **indices) {
    const tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    int dim;
    TSVM_TRY(tsvm_wrap_dim(tsvm_arg_int(call, 1), x->rank, &dim));
    return tsvm_extremes(call, call->op->variant, x, dim, tsvm_arg_bool(call, 2), values, indices);
}

static tsvm_status *op_extreme_and_place(tsvm_op_call *call) {
    tsvm_tensor *values, *indices;
    TSVM_TRY(find_along(call, &values, &indices));
    TSVM_TRY(tsvm_return_tensor(call, values));
    return tsvm_return_tensor(call, indices);
}

static tsvm_status *op_place(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *values, *indices;
    if (x->dtype == TSVM_BOOL8)
        return tsvm_error(TSVM_ERR_TYPE, "expected a tensor of numbers, but got bool");
    if (!tsvm_arg_is_none(call, 1)) {
        TSVM_TRY(find_along(call, &values, &indices));
        return tsvm_return_tensor(call, indices);
    }
    TSVM_TRY(tsvm_flatten(call, x, 0, -1, &values));
    TSVM_TRY(tsvm_extremes(call, call->op->variant, values, 0, false, &values, &indices));
    while (tsvm_arg_bool(call, 2) && indices->rank < x->rank)
        TSVM_TRY(tsvm_unsqueeze(call, indices, 0, &indices));
    return tsvm_return_tensor(call, indices);
}

const tsvm_op_def tsvm_extreme_ops[] = {
    {"aten::max(Tensor self) -> Tensor", op_extreme, 0, TSVM_REDUCE_MAX,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
     op_extreme_and_place, 0, TSVM_REDUCE_MAX, .quantised = TSVM_MOVES_LEVELS},
    {"aten::min(Tensor self) -> Tensor", op_extreme, 0, TSVM_REDUCE_MIN,
     .quantised = TSVM_MOVES_LEVELS},
    {"aten::min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
     op_extreme_and_place, 0, TSVM_REDUCE_MIN, .quantised = TSVM_MOVES_LEVELS},
    {"aten::amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor", op_extreme, 0,
     TSVM_REDUCE_MAX},
    {"aten::amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor", op_extreme, 0,
     TSVM_REDUCE_MIN},
    {"aten::aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)",
     op_aminmax},
    {"aten::_aminmax(Tensor self) -> (Tensor, Tensor)", op_aminmax},
    {"aten::_aminmax.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor, Tensor)",
     op_aminmax},
    {"aten::argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", op_place, 0,
     TSVM_REDUCE_MAX},
    {"aten::argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", op_place, 0,
     TSVM_REDUCE_MIN},
    {0},
};
