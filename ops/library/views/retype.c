/* Views that read the same bytes as another dtype. */
#include "ops/library/elementwise/elementwise.h"
#include "ops/library/views/forms.h"

/* Where the element sizes differ, the last dimension grows or shrinks to match. */
static tsvm_status *reinterpret(tsvm_op_call *call, const tsvm_tensor *x, tsvm_dtype dtype,
                                tsvm_tensor **out) {
    int64_t from = tsvm_element_size(x->dtype), to = tsvm_element_size(dtype);
    tsvm_tensor *view;
    TSVM_TRY(tsvm_alias(call, x, &view));
    view->dtype = dtype;
    *out = view;
    if (from == to)
        return NULL;
    bool fits = x->rank > 0 && x->stride[x->rank - 1] == 1 && x->offset * from % to == 0;
    for (int d = 0; d < x->rank; d++) {
        int64_t *scaled = d == x->rank - 1 ? &view->size[d] : &view->stride[d];
        fits &= !__builtin_mul_overflow(*scaled, from, scaled) && *scaled % to == 0;
        *scaled /= to;
    }
    if (!fits)
        return tsvm_error(TSVM_ERR_SHAPE,
                          "%s with strides %s and offset %" PRId64
                          " can't be viewed as elements of %" PRId64 " bytes",
                          tsvm_show_tensor(x).text, tsvm_show_ints(x->stride, x->rank).text,
                          x->offset, to);
    view->offset = x->offset * from / to;
    int64_t count;
    return tsvm_check_sizes(view->rank, view->size, &count);
}

static tsvm_status *op_view_dtype(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0);
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_arg_dtype(call, 1, x->dtype, &dtype));
    TSVM_TRY(reinterpret(call, x, dtype, &x));
    return tsvm_return_view(call, x);
}

tsvm_status *tsvm_view_as_real(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    if (!tsvm_dtype_is_complex(x->dtype))
        return tsvm_error(TSVM_ERR_TYPE, "expected a complex tensor, but got %s",
                          tsvm_show_tensor(x).text);
    tsvm_tensor *view;
    TSVM_TRY(tsvm_unsqueeze(call, x, -1, &view));
    return reinterpret(call, view, tsvm_dtype_to_real(x->dtype), out);
}

tsvm_status *tsvm_view_as_complex(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    if (tsvm_dtype_is_half(x->dtype))
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "there is no complex dtype of half precision");
    TSVM_TRY(tsvm_expect_floating(x, "input"));
    if (x->rank == 0 || x->size[x->rank - 1] != 2)
        return tsvm_error(TSVM_ERR_SHAPE, "expected a last dimension of size 2, but got %s",
                          tsvm_show_sizes(x).text);
    tsvm_tensor *pairs;
    TSVM_TRY(tsvm_alias(call, x, &pairs));
    for (int d = 0; d < x->rank - 1; d++)
        if (x->size[d] == 1)
            pairs->stride[d] &= ~(int64_t)1;
    TSVM_TRY(reinterpret(call, pairs, tsvm_dtype_to_complex(x->dtype), out));
    (*out)->rank--;
    return NULL;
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

tsvm_status *tsvm_complex_part(tsvm_op_call *call, const tsvm_tensor *x, bool imaginary,
                               tsvm_tensor **out) {
    if (!imaginary && !tsvm_dtype_is_complex(x->dtype)) {
        *out = (tsvm_tensor *)x;
        return NULL;
    }
    TSVM_TRY(tsvm_view_as_real(call, x, out));
    return tsvm_select(call, *out, -1, imaginary, out);
}

tsvm_status *tsvm_conjugate(tsvm_op_call *call, const tsvm_tensor *x, tsvm_tensor **out) {
    if (tsvm_dtype_is_complex(x->dtype))
        return tsvm_unary(call, TSVM_MAP_CONJ, x, out);
    *out = (tsvm_tensor *)x;
    return NULL;
}

static tsvm_status *op_complex_part(tsvm_op_call *call) {
    tsvm_tensor *view;
    TSVM_TRY(tsvm_complex_part(call, tsvm_arg_tensor(call, 0), call->op->variant, &view));
    return tsvm_return_tensor(call, view);
}

const tsvm_op_def tsvm_retype_ops[] = {
    {"aten::view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)", op_view_dtype,
     TSVM_VIEW_ROW},
    {"aten::view_copy.dtype(Tensor self, ScalarType dtype) -> Tensor", op_view_dtype,
     TSVM_OP_SEES_LAYOUT | TSVM_COPY_ROW},
    {"aten::view_as_real(Tensor(a) self) -> Tensor(a)", op_view_as_real, TSVM_VIEW_ROW},
    {"aten::view_as_real_copy(Tensor self) -> Tensor", op_view_as_real, TSVM_COPY_ROW},
    {"aten::view_as_complex(Tensor(a) self) -> Tensor(a)", op_view_as_complex, TSVM_VIEW_ROW},
    {"aten::view_as_complex_copy(Tensor self) -> Tensor", op_view_as_complex,
     TSVM_OP_SEES_LAYOUT | TSVM_COPY_ROW},
    {"aten::real(Tensor(a) self) -> Tensor(a)", op_complex_part, TSVM_OP_ANY_DEVICE, false},
    {"aten::imag(Tensor(a) self) -> Tensor(a)", op_complex_part, TSVM_OP_ANY_DEVICE, true},
    {0},
};
