/* softmax and log_softmax. */
#include "ops/library/nn/softmax.h"

#include "ops/compute/primitives/primitives.h"
#include "ops/library/elementwise/copy.h"

tsvm_status *tsvm_softmax_along(tsvm_op_call *call, tsvm_softmax_kind kind,
                                const tsvm_tensor *input, int64_t dim, tsvm_tensor **out) {
    int along;
    TSVM_TRY(tsvm_wrap_dim(dim, input->rank, &along));
    if (tsvm_numel(input) == 0)
        return tsvm_empty(call, input->dtype, input->rank, input->size, out);
    TSVM_TRY(tsvm_expect_floating(input, "input"));
    tsvm_softmax job = {tsvm_compute_dtype(input->dtype), kind, 1, 1, 1};
    for (int d = 0; d < input->rank; d++)
        *(d < along ? &job.outer : d == along ? &job.length : &job.inner) *= input->size[d];
    tsvm_tensor *source, *result;
    TSVM_TRY(tsvm_contiguous_as(call, input, job.dtype, &source));
    result = source;
    if (source == input)
        TSVM_TRY(tsvm_empty(call, job.dtype, input->rank, input->size, &result));
    job.input = tsvm_data(source);
    job.out = tsvm_data(result);
    TSVM_TRY(tsvm_run_softmax(call, &job));
    return tsvm_cast(call, result, input->dtype, out);
}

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
     TSVM_SOFTMAX_PLAIN},
    {"aten::_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_PLAIN},
    {"aten::special_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_PLAIN},
    {"aten::_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_SAFE},
    {"aten::log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_LOG},
    {"aten::_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", op_softmax, 0,
     TSVM_SOFTMAX_LOG},
    {"aten::special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
     op_softmax, 0, TSVM_SOFTMAX_LOG},
    {0},
};
