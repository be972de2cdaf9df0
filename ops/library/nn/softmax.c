/* softmax and log_softmax. */
#include "ops/tensor/nn/softmax.h"
#include "ops/tensor/copy.h"

/* The third argument is a dtype, or in the underscore forms whether to give float32. */
static tsvm_status *op_softmax(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_dtype dtype = x->dtype;
    if (call->args[2].kind != TSVM_BOOL)
        TSVM_TRY(tsvm_arg_dtype(call, 2, x->dtype, &dtype));
    else if (tsvm_arg_bool(call, 2))
        dtype = TSVM_FLOAT32;
    TSVM_TRY(tsvm_cast(call, x, dtype, &x));
    TSVM_TRY(tsvm_softmax_along(call, call->op->variant, x, tsvm_arg_int(call, 1), &x));
    return tsvm_return_tensor(call, x);
}

const tsvm_op_def tsvm_softmax_ops[] = {
    {"aten::softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_PLAIN, .role = TSVM_IS_SOFTMAX, .gives = TSVM_GIVES_SAME_RANK,
     .autocast = TSVM_AUTOCAST_FLOAT32_ON_CUDA},
    {"aten::_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_PLAIN, .canonical = "aten::softmax.int($0, $1)"},
    {"aten::special_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_PLAIN, .canonical = "aten::softmax.int($0, $1, $2)"},
    {"aten::_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_SAFE, .role = TSVM_IS_SAFE_SOFTMAX},
    {"aten::log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_LOG, .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_LOG, .canonical = "aten::log_softmax.int($0, $1)"},
    {"aten::special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
     op_softmax, 0, TSVM_SOFTMAX_LOG},
    {0},
};
