/* Views that read the same bytes as another dtype. */
#include "ops/library/views/forms.h"
#include "ops/tensor/map.h"

static tsvm_status *op_view_dtype(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_arg_dtype(call, 1, x->dtype, &dtype));
    TSVM_TRY(tsvm_reinterpret(call, x, dtype, &x));
    return tsvm_return_view(call, x);
}

static tsvm_status *op_view_as_real(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_view_as_real(call, tsvm_arg_tensor(call, 0), &view));
    return tsvm_return_view(call, view);
}

static tsvm_status *op_view_as_complex(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_view_as_complex(call, tsvm_arg_tensor(call, 0), &view));
    return tsvm_return_view(call, view);
}

static tsvm_status *op_complex_part(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_complex_part(call, tsvm_arg_tensor(call, 0), call->op->variant, &view));
    return tsvm_return_tensor(call, view);
}

const tsvm_op_def tsvm_retype_ops[] = {
    /* A dtype is an int, and TorchScript always reads view(x, 3) as a reshape. */
    {"aten::view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)", op_view_dtype,
     TSVM_OP_BY_FULL_NAME | TSVM_VIEW_ROW},
    {"aten::view_copy.dtype(Tensor self, ScalarType dtype) -> Tensor", op_view_dtype, TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::view_as_real(Tensor(a) self) -> Tensor(a)", op_view_as_real, TSVM_VIEW_ROW},
    {"aten::view_as_real_copy(Tensor self) -> Tensor", op_view_as_real, TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES},
    {"aten::view_as_complex(Tensor(a) self) -> Tensor(a)", op_view_as_complex, TSVM_VIEW_ROW,
     .dtypes = TSVM_ALL_DTYPES & ~TSVM_HALF_DTYPES, .gives = TSVM_GIVES_COMPLEX},
    {"aten::view_as_complex_copy(Tensor self) -> Tensor", op_view_as_complex, TSVM_COPY_ROW,
     .dtypes = TSVM_ALL_DTYPES & ~TSVM_HALF_DTYPES},
    {"aten::real(Tensor(a) self) -> Tensor(a)", op_complex_part, TSVM_OP_ANY_DEVICE, false},
    {"aten::imag(Tensor(a) self) -> Tensor(a)", op_complex_part, TSVM_OP_ANY_DEVICE, true},
    {0},
};
